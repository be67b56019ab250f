package mysqld

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// template returns a fresh data directory to copy, which is several times
// quicker than making one.
func (b build) template(ctx context.Context, progress io.Writer) (string, error) {
	name := "template-" + b.fingerprint
	if b.lowerCase {
		name += "-lower"
	}
	dir, err := cachePath(name)
	if err != nil {
		return "", err
	}
	data := filepath.Join(dir, dataDir)
	return data, ensureCached(ctx, dir, func(log string) error {
		fmt.Fprintf(progress, "Preparing a data directory for %s (first time only)\n", b.binary)
		if err := os.Mkdir(dir, 0o700); err != nil {
			return err
		}
		if b.mariaDB {
			return b.initializeMariaDB(ctx, log, data)
		}
		return b.initializeMySQL(ctx, log, data)
	})
}

func (b build) initializeMySQL(ctx context.Context, log, data string) error {
	args := append(b.arguments(data), "--initialize-insecure", "--skip-log-bin",
		"--innodb-doublewrite=OFF", "--loose-innodb-redo-log-capacity=8M")
	if err := run(ctx, log, b.binary, args...); err != nil {
		return err
	}
	// Without this file each copy makes up a server_uuid of its own.
	return os.Remove(filepath.Join(data, "auto.cnf"))
}

func (b build) initializeMariaDB(ctx context.Context, log, data string) error {
	for _, name := range []string{"bin/mariadb-install-db", "scripts/mariadb-install-db"} {
		if script := filepath.Join(b.base(), name); exists(script) {
			return run(ctx, log, script, "--no-defaults", "--basedir="+b.base(), "--datadir="+data,
				"--force", "--skip-name-resolve", "--skip-test-db", "--innodb-log-file-size=8M")
		}
	}
	return fmt.Errorf("%s has no bin/mariadb-install-db; install MariaDB's whole server package", b.base())
}

// runningFiles describe a running process, and would mislead one started on a copy.
var runningFiles = []string{"mysqld.pid", "mysqld.sock", "mysqld.sock.lock"}

func copyData(from, to string) error {
	return fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("copy %s: %w", from, err)
		case entry.IsDir():
			return os.Mkdir(filepath.Join(to, name), 0o700)
		case slices.Contains(runningFiles, name):
			return nil
		}
		return copyFile(filepath.Join(from, name), filepath.Join(to, name))
	})
}

func copyFile(from, to string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.Create(to)
	if err != nil {
		return err
	}
	defer out.Close()
	if _, err := io.Copy(out, in); err != nil {
		return err
	}
	return out.Close()
}
