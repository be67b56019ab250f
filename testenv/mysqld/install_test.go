package mysqld_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/testenv/mysqld"
)

// bareMachine empties the cache and PATH, and returns the one folder on PATH.
func bareMachine(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "PATH"} {
		t.Setenv(name, dir)
	}
	return dir
}

func TestInstallSaysWhatToDo(t *testing.T) {
	bareMachine(t)
	for version, want := range map[string]string{
		"5.7": "may be 8.0, 8.4, 9 or mariadb",
		"9":   "none of micromamba, mamba and conda",
		"":    "to get a server, run:",
	} {
		_, err := mysqld.Install(t.Context(), version, nil)
		assert.ErrorContains(t, err, want)
	}
}

func TestInstallRunsOnceAndRetriesAfterFailure(t *testing.T) {
	dir := bareMachine(t)
	conda, calls := filepath.Join(dir, "conda"), filepath.Join(dir, "calls")
	require.NoError(t, os.WriteFile(conda, []byte("#!/bin/sh\necho no network; exit 1"), 0o755))
	_, err := mysqld.Install(t.Context(), "", nil)
	require.ErrorContains(t, err, "no network")

	require.NoError(t, os.WriteFile(conda, []byte("#!/bin/sh\n/bin/mkdir \"$4\" && echo \"$@\" >>\"$HOME/calls\""), 0o755))
	var group errgroup.Group
	for range 8 {
		group.Go(func() error {
			_, err := mysqld.Install(t.Context(), "", nil)
			return err
		})
	}
	require.NoError(t, group.Wait())
	text, err := os.ReadFile(calls)
	require.NoError(t, err)
	assert.Equal(t, 1, strings.Count(string(text), "\n"))
	assert.Contains(t, string(text), "--override-channels --channel conda-forge mysql-server=8.4")
}
