package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

func TestABackupRestoredInAnotherZone(t *testing.T) {
	t.Parallel()
	const newYork, notes = "EST5EDT,M3.2.0,M11.1.0", "SELECT GROUP_CONCAT(body ORDER BY id) FROM note"
	server, err := mysqld.Start(t.Context(), mysqld.Options{Zone: newYork})
	require.NoError(t, err)
	t.Cleanup(func() { server.Close() })
	shards := sharedShards(t, 2, true, "")
	shards[1].Server = server
	b := openBank(t, testenv.Options{Shards: shards})
	backup, err := server.Backup()
	require.NoError(t, err)
	note := func(id, value string) {
		insert := lockstep.SQL("b", "INSERT INTO note (body) VALUES ("+value+")")
		b.commit(lockstep.NewIntent(id, debit("a", 1, 1), insert))
	}
	note("now", "NOW(6)")
	first := b.text("b", notes)
	note("seasons", "CONCAT(FROM_UNIXTIME(1800000000), FROM_UNIXTIME(1815000000))")
	both := b.text("b", notes)

	server.SetZone("JST-9")
	require.NoError(t, server.Restore(b.ctx, backup))
	failed := b.statusUntil("seasons", events.CodeReplayMismatch, "needs an operator")
	assert.Contains(t, b.failureOf("b").Evidence, "start the server with the TZ")
	assert.Equal(t, lockstep.Failed, failed.State)
	assert.Equal(t, first, b.text("b", notes))

	server.SetZone(newYork)
	require.NoError(t, server.Restart(b.ctx))
	b.commit(transfer("", 2, 1))
	assert.Equal(t, both, b.text("b", notes))
}
