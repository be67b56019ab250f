package mysqld_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/testenv/mysqld"
)

func startReplica(t *testing.T, source *mysqld.Server, opts mysqld.ReplicaOptions) *mysqld.Server {
	t.Helper()
	replica, err := source.StartReplica(t.Context(), opts)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, replica.Close()) })
	return replica
}

func TestLaggingReplicaLosesCommits(t *testing.T) {
	t.Parallel()
	ctx, source := t.Context(), start(t, mysqld.Options{})
	name := source.Schema(t, table+"INSERT INTO t VALUES (1)")
	backup, err := source.Backup()
	require.NoError(t, err)
	replica := startReplica(t, source, mysqld.ReplicaOptions{From: backup})
	require.NoError(t, backup.Remove())
	onSource, onReplica := open(t, source.DSN(name)), open(t, replica.DSN(name))
	_, err = onReplica.ExecContext(ctx, "INSERT INTO t VALUES (9)")
	require.ErrorContains(t, err, "read-only")

	require.NoError(t, replica.StopReplication(ctx))
	execute(t, onSource, "INSERT INTO t VALUES (2)")
	assert.Equal(t, "1", ids(t, replica, name))
	require.NoError(t, replica.ResumeReplication(ctx))
	require.NoError(t, replica.CatchUp(ctx))

	require.NoError(t, replica.StopReplication(ctx))
	execute(t, onSource, "INSERT INTO t VALUES (3)")
	require.NoError(t, replica.Promote(ctx))
	execute(t, onReplica, "INSERT INTO t VALUES (4)")
	assert.Equal(t, "1,2,4", ids(t, replica, name))
	require.ErrorContains(t, replica.Promote(ctx), "not a replica")
	require.ErrorContains(t, source.CatchUp(ctx), "not a replica")
}

func TestSemiSyncReplicaLosesNothing(t *testing.T) {
	t.Parallel()
	ctx, source := t.Context(), start(t, mysqld.Options{})
	name := source.Schema(t, table)
	replica := startReplica(t, source, mysqld.ReplicaOptions{SemiSync: true})
	db := open(t, source.DSN(name))

	require.NoError(t, replica.StopReplication(ctx))
	require.NoError(t, source.Restart(ctx))
	committed := make(chan error, 1)
	go func() {
		_, err := db.ExecContext(ctx, "INSERT INTO t VALUES (1)")
		committed <- err
	}()
	require.Eventually(t, func() bool {
		var stalled bool
		err := source.Admin().QueryRowContext(ctx,
			"SELECT COUNT(*) FROM information_schema.processlist WHERE state LIKE 'Waiting for semi-sync ACK%'").Scan(&stalled)
		return err == nil && stalled
	}, time.Minute, 10*time.Millisecond)
	require.NoError(t, replica.ResumeReplication(ctx))
	require.NoError(t, <-committed)

	require.NoError(t, replica.StopApplying(ctx))
	execute(t, db, "INSERT INTO t VALUES (2)")
	assert.NotContains(t, ids(t, replica, name), "2")
	source.Kill()
	require.NoError(t, replica.Promote(ctx))
	execute(t, open(t, replica.DSN(name)), "INSERT INTO t VALUES (3)")
	assert.Equal(t, "1,2,3", ids(t, replica, name))
}
