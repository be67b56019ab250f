package mysqld

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"slices"
)

const (
	defaultVersion = "8.4"
	mariaDBVersion = "mariadb"
)

var mySQLVersions = []string{"8.0", defaultVersion, "9"}

// Install puts a server into the user's cache folder unless it is there
// already, and returns the path of its program. It needs no root, and is safe
// to interrupt and to run in several processes at once. progress may be nil.
//
// Versions "8.0", "8.4" and "9" are MySQL from conda-forge, through micromamba,
// mamba or conda. Version "mariadb" is the system's Debian package, unpacked.
// The empty version is 8.4 where that can be had, and otherwise MariaDB.
func Install(ctx context.Context, version string, progress io.Writer) (binary string, err error) {
	if progress == nil {
		progress = io.Discard
	}
	if version == "" {
		version = availableVersion()
	}
	if version != mariaDBVersion && !slices.Contains(mySQLVersions, version) {
		return "", fmt.Errorf("unknown server version %q; LOCKSTEP_MYSQL_VERSION may be 8.0, 8.4, 9 or mariadb", version)
	}
	dir, err := installPath(version)
	if err != nil {
		return "", err
	}
	binary, install := filepath.Join(dir, "bin", "mysqld"), func(log string) error {
		return installMySQL(ctx, version, dir, log, progress)
	}
	if version == mariaDBVersion {
		binary, install = filepath.Join(dir, mariaDBProgram), func(log string) error {
			return installMariaDB(ctx, dir, log, progress)
		}
	}
	if err := ensureCached(ctx, dir, install); err != nil {
		return "", fmt.Errorf("install a server: %w", err)
	}
	return binary, nil
}

func installPath(version string) (string, error) { return cachePath("server-" + version) }

func availableVersion() string {
	dir, err := installPath(defaultVersion)
	if (err == nil && isComplete(dir)) || condaProgram() != "" {
		return defaultVersion
	}
	return mariaDBVersion
}

func condaProgram() string { return onPath("micromamba", "mamba", "conda") }

func installMySQL(ctx context.Context, version, dir, log string, progress io.Writer) error {
	conda := condaProgram()
	if conda == "" {
		return fmt.Errorf("MySQL %s comes from conda-forge, and none of micromamba, mamba and conda is on PATH; "+
			"install one, or set LOCKSTEP_MYSQLD to a mysqld of that version", version)
	}
	fmt.Fprintf(progress, "Installing MySQL %s from conda-forge into %s (first time only)\n", version, dir)
	return run(ctx, log, conda, "create", "--yes", "--prefix", dir,
		"--override-channels", "--channel", "conda-forge", "mysql-server="+version)
}

// installCommand is what a user runs where we cannot install a server ourselves.
func installCommand() string {
	switch {
	case runtime.GOOS == "darwin":
		return "brew install mysql"
	case onPath("pacman") != "":
		return "sudo pacman -S mariadb"
	case onPath("apk") != "":
		return "sudo apk add mariadb"
	case onPath("zypper") != "":
		return "sudo zypper install mariadb"
	case onPath("dnf") != "":
		return "sudo dnf install mariadb-server"
	}
	return "sudo apt-get install mariadb-server"
}
