package mysqld_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/testenv/mysqld"
)

const parentVariable = "LOCKSTEP_TEST_BE_PARENT"

// beParent starts a server, pauses it, prints its address and waits to be killed.
func beParent() error {
	s, err := mysqld.Start(context.Background(), mysqld.Options{})
	if err != nil {
		return err
	}
	defer s.Close()
	if err := s.Pause(); err != nil {
		return err
	}
	fmt.Println(s.Addr())
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

func listening(addr string) bool {
	conn, err := net.Dial("tcp", addr)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

func TestNothingOutlivesAKilledParent(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	parent := exec.Command(os.Args[0])
	parent.Env, parent.Stderr = append(os.Environ(), parentVariable+"=1"), os.Stderr
	_, err := parent.StdinPipe()
	require.NoError(t, err)
	stdout, err := parent.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, parent.Start())
	lines := bufio.NewScanner(stdout)
	require.True(t, lines.Scan())
	require.True(t, listening(lines.Text()))
	folders, err := filepath.Glob(filepath.Join(temp, "*"))
	require.NoError(t, err)
	require.Len(t, folders, 1)

	sweep := func() {
		_, err := mysqld.Start(t.Context(), mysqld.Options{Flags: []string{"--version"}})
		require.ErrorContains(t, err, "the server exited")
	}
	sweep()
	require.DirExists(t, folders[0])

	require.NoError(t, parent.Process.Kill())
	require.Error(t, parent.Wait())
	require.Eventually(t, func() bool { return !listening(lines.Text()) }, time.Minute, 10*time.Millisecond)
	sweep()
	left, err := os.ReadDir(temp)
	require.NoError(t, err)
	assert.Empty(t, left)
}
