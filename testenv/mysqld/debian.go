package mysqld

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

const mariaDBProgram = "usr/sbin/mariadbd"

// aptConfig keeps apt inside a folder of ours, so that it needs no root, works
// when the system's lists are empty, and runs none of the system's hooks.
const aptConfig = `Dir::State::Lists "%[1]s/lists";
Dir::State::extended_states "%[1]s/extended_states";
Dir::Cache "%[1]s";
Dir::Cache::Archives "%[1]s/archives";
Debug::NoLocking "true";
Acquire::Languages "none";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
`

// mariaDBWrapper runs the server with the libraries unpacked beside it.
const mariaDBWrapper = `#!/bin/sh
for dir in "${0%/*}"/../lib/*-linux-* "${0%/*}"/../../lib/*-linux-*; do
	LD_LIBRARY_PATH="$dir${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
done
export LD_LIBRARY_PATH
exec "${0%/*}/../libexec/mariadbd" "$@"
`

func installMariaDB(ctx context.Context, dir, log string, progress io.Writer) error {
	if onPath("apt-get") == "" || onPath("dpkg-deb") == "" {
		return fmt.Errorf("there is no apt-get to fetch MariaDB with; to get a server, run:\n\n\t%s\n\n"+
			"and if that leaves no mysqld or mariadbd on PATH, set LOCKSTEP_MYSQLD to it", installCommand())
	}
	fmt.Fprintf(progress, "Unpacking the system's MariaDB packages into %s (first time only)\n", dir)
	if err := unpack(ctx, dir, log, "mariadb-server-core", "mariadb-client-core"); err != nil {
		return err
	}
	return wrapMariaDB(dir)
}

// download fetches some packages, and those they need that the system lacks.
func download(ctx context.Context, work, log string, names []string) (packages []string, err error) {
	for _, name := range []string{"lists/partial", "archives/partial"} {
		if err := os.MkdirAll(filepath.Join(work, name), 0o755); err != nil {
			return nil, err
		}
	}
	config := filepath.Join(work, "apt.conf")
	if err := os.WriteFile(config, fmt.Appendf(nil, aptConfig, work), 0o644); err != nil {
		return nil, err
	}
	// One unreachable source fails the update, and need not be the one with the packages.
	updateErr := run(ctx, log, "apt-get", "-c", config, "update")
	err = run(ctx, log, "apt-get", append([]string{"-c", config, "install", "--yes", "--download-only", "--reinstall", "--no-install-recommends"}, names...)...)
	if err != nil {
		return nil, errors.Join(updateErr, err)
	}
	return filepath.Glob(filepath.Join(work, "archives", "*.deb"))
}

func wrapMariaDB(dir string) error {
	program, libexec := filepath.Join(dir, mariaDBProgram), filepath.Join(dir, "usr", "libexec")
	if err := os.MkdirAll(libexec, 0o755); err != nil {
		return err
	}
	if err := os.Rename(program, filepath.Join(libexec, "mariadbd")); err != nil {
		return err
	}
	return os.WriteFile(program, []byte(mariaDBWrapper), 0o755)
}
