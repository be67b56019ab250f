package mysqld_test

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/testenv/mysqld"
)

func TestCrashAndRestore(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), start(t, mysqld.Options{})
	name := s.Schema(t, table)
	db := open(t, s.DSN(name))
	execute(t, db, "INSERT INTO t VALUES (1)")
	backup, err := s.Backup()
	require.NoError(t, err)
	execute(t, db, "INSERT INTO t VALUES (2)")
	require.NoError(t, s.SetReadOnly(ctx, true))

	s.Kill()
	s.Kill()
	require.Error(t, db.PingContext(ctx))
	require.ErrorContains(t, s.Pause(), "not running")
	squatter, err := net.Listen("tcp", s.Addr())
	require.NoError(t, err)
	require.ErrorContains(t, s.Restart(ctx), "another program took the port")
	require.NoError(t, squatter.Close())
	require.NoError(t, s.Restart(ctx))
	assert.Equal(t, "1,2", ids(t, s, name))
	_, err = db.ExecContext(ctx, "INSERT INTO t VALUES (3)")
	require.ErrorContains(t, err, "read-only")
	require.NoError(t, s.SetReadOnly(ctx, false))

	require.ErrorContains(t, mysqld.Shared(t).Restore(ctx, backup), "not a backup of this server")
	require.NoError(t, s.Restore(ctx, backup))
	execute(t, db, "INSERT INTO t VALUES (3)")
	assert.Equal(t, "1,3", ids(t, s, name))
}

func TestPause(t *testing.T) {
	s := mysqld.Shared(t)
	require.NoError(t, s.Pause())
	require.NoError(t, s.Pause())
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	assert.ErrorIs(t, s.Admin().PingContext(ctx), context.DeadlineExceeded)
	require.NoError(t, s.Resume())
	assert.NoError(t, s.Admin().PingContext(t.Context()))
}

func TestKillConnections(t *testing.T) {
	ctx, s := t.Context(), mysqld.Shared(t)
	_, err := s.KillConnections(ctx)
	require.NoError(t, err)
	var opened []uint64
	for range 3 {
		var id uint64
		require.NoError(t, open(t, s.DSN("")).QueryRowContext(ctx, "SELECT CONNECTION_ID()").Scan(&id))
		opened = append(opened, id)
	}

	killed, err := s.KillConnections(ctx, opened[0], 1<<40)
	require.NoError(t, err)
	assert.Equal(t, 1, killed)
	left, err := s.Connections(ctx)
	require.NoError(t, err)
	assert.Equal(t, opened[1:], left)

	killed, err = s.KillConnections(ctx)
	require.NoError(t, err)
	assert.Equal(t, 2, killed)
}
