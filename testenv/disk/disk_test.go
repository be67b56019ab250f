//go:build disks

package disk

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func mounted(t *testing.T) *Disk {
	d, err := Mount(filepath.Join(t.TempDir(), "disk"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, d.Unmount()) })
	return d
}

func TestAPowerCutKeepsJustWhatWasSynced(t *testing.T) {
	d := mounted(t)
	name := filepath.Join(d.Dir, "file")
	file, err := os.Create(name)
	require.NoError(t, err)
	_, err = file.WriteString("synced")
	require.NoError(t, err)
	require.NoError(t, file.Sync())
	_, err = file.WriteString(", and not")
	require.NoError(t, err)
	require.NoError(t, file.Close())

	require.NoError(t, d.CutPower())
	left, err := os.ReadFile(name)
	require.NoError(t, err)
	assert.Equal(t, "synced", string(left))
}

func TestAFullDiskRefusesUntilItIsFreed(t *testing.T) {
	d := mounted(t)
	write := func() error { return os.WriteFile(filepath.Join(d.Dir, "file"), make([]byte, 8192), 0o600) }
	require.NoError(t, d.Fill())
	require.ErrorIs(t, write(), syscall.ENOSPC)
	require.NoError(t, d.Free())
	assert.NoError(t, write())
}

func TestAPowerCutWaitsForAFileToBeClosed(t *testing.T) {
	d := mounted(t)
	file, err := os.Open(d.Dir)
	require.NoError(t, err)
	time.AfterFunc(100*time.Millisecond, func() { file.Close() })
	assert.NoError(t, d.CutPower())
}
