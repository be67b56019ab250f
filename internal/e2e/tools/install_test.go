package tools

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/testenv/mysqld"
)

// cacheName changes with the packages, so that a new version is installed anew.
func cacheName(name string, packages []string) string {
	sum := sha256.Sum256([]byte(strings.Join(packages, " ")))
	return fmt.Sprintf("tools-%s-%x", name, sum[:4])
}

// conda gives the folder with the programs of some packages of conda-forge.
func conda(t *testing.T, name string, packages ...string) string {
	dir, err := mysqld.InstallConda(t.Context(), cacheName(name, packages), packages...)
	require.NoError(t, err)
	return filepath.Join(dir, "bin")
}

// need puts a program on PATH, from conda-forge if the machine has none.
func need(t *testing.T, program, condaPackage string) {
	if _, err := exec.LookPath(program); err != nil {
		t.Setenv("PATH", conda(t, program, condaPackage)+":"+os.Getenv("PATH"))
	}
}

// npm gives the node_modules of some packages.
func npm(t *testing.T, name string, packages ...string) string {
	need(t, "npm", "nodejs=26")
	dir, err := mysqld.InstallNode(t.Context(), cacheName(name, packages), packages...)
	require.NoError(t, err)
	return filepath.Join(dir, "node_modules")
}

// debian gives the folder that one of Debian's packages is unpacked in.
func debian(t *testing.T, name string) string {
	dir, err := mysqld.UnpackDebian(t.Context(), name)
	require.NoError(t, err)
	return dir
}

// findDependency finds a file that was unpacked with a package, unless the system had it already.
func findDependency(t *testing.T, root, pattern string) string {
	for _, root := range []string{root, "/"} {
		found, err := filepath.Glob(filepath.Join(root, pattern))
		require.NoError(t, err)
		if len(found) > 0 {
			return found[0]
		}
	}
	t.Fatalf("neither %s nor the system has %s; delete that folder to unpack it again", root, pattern)
	return ""
}

// libraryPath is the variable by which a program from debian finds the libraries unpacked with it.
func libraryPath(t *testing.T, root string) string {
	var folders []string
	for _, pattern := range []string{"usr/lib/*-linux-*", "lib/*-linux-*"} {
		found, err := filepath.Glob(filepath.Join(root, pattern))
		require.NoError(t, err)
		folders = append(folders, found...)
	}
	return "LD_LIBRARY_PATH=" + strings.Join(folders, ":")
}

// python gives the folder with the programs of all the trials in Python.
func python(t *testing.T) string {
	return conda(t, "python", "django=6.0.3", "mysqlclient=2.2.8", "pymysql=1.2.0", "sqlalchemy=2.1.4", "alembic=1.18.4",
		"cryptography") // PyMySQL needs it for caching_sha2_password without TLS.
}
