package mysqld

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

// LowerCaseNames is the flag for a server that ignores the case of schemas and tables.
const LowerCaseNames = "--lower-case-table-names=1"

// build is one server program.
type build struct {
	binary      string
	mariaDB     bool
	fingerprint string
	// lowerCase says that its data is made for lower_case_table_names=1, which MySQL cannot change later.
	lowerCase bool
}

func findBuild(ctx context.Context, binary string, progress io.Writer) (build, error) {
	binary, err := findBinary(ctx, binary, progress)
	if err != nil {
		return build{}, err
	}
	if binary, err = filepath.Abs(binary); err != nil {
		return build{}, err
	}
	if binary, err = filepath.EvalSymlinks(binary); err != nil {
		return build{}, err
	}
	version, err := exec.CommandContext(ctx, binary, "--no-defaults", "--version").CombinedOutput()
	if err != nil {
		return build{}, fmt.Errorf("run %s --version: %w\n%s", binary, cmp.Or(ctx.Err(), err), version)
	}
	if !bytes.Contains(version, []byte(" Ver ")) {
		return build{}, fmt.Errorf("%s is neither mysqld nor mariadbd", binary)
	}
	sum := sha256.Sum256(append(version, binary...))
	return build{
		binary:      binary,
		mariaDB:     bytes.Contains(version, []byte("MariaDB")),
		fingerprint: fmt.Sprintf("%x", sum[:8]),
	}, nil
}

func findBinary(ctx context.Context, chosen string, progress io.Writer) (string, error) {
	if chosen = cmp.Or(chosen, os.Getenv("LOCKSTEP_MYSQLD")); chosen != "" {
		path, err := exec.LookPath(chosen)
		if err != nil {
			return "", fmt.Errorf("%w; Options.Binary or LOCKSTEP_MYSQLD must name a mysqld or mariadbd", err)
		}
		return path, nil
	}
	version := os.Getenv("LOCKSTEP_MYSQL_VERSION")
	if version == "" {
		if path := onPath("mysqld", "mariadbd"); path != "" {
			return path, nil
		}
	}
	return Install(ctx, version, progress)
}

// onPath returns the first of the programs that is on PATH, or "".
func onPath(programs ...string) string {
	for _, program := range programs {
		if path, err := exec.LookPath(program); err == nil {
			return path
		}
	}
	return ""
}

// base is the folder that the program was installed under.
func (b build) base() string { return filepath.Dir(filepath.Dir(b.binary)) }

// arguments returns what every run of the program on a data directory starts with.
func (b build) arguments(data string) []string {
	args := []string{"--no-defaults", "--datadir=" + data}
	if b.mariaDB {
		args = append(args, "--basedir="+b.base())
	}
	if b.lowerCase {
		args = append(args, LowerCaseNames)
	}
	if os.Geteuid() == 0 {
		args = append(args, "--user=root")
	}
	return args
}
