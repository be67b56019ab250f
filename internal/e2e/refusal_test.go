package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/node"
	"github.com/lockstep/lockstep/testenv"
)

// refusal starts Lockstep on a changed config, and gives the error that stops it.
func (b *bank) refusal(change func(*testenv.Config)) string {
	b.t.Helper()
	err := b.runWith(node.Everything(b.Config), change).WaitReady(b.ctx)
	require.Error(b.t, err)
	require.NoError(b.t, b.ctx.Err())
	return err.Error()
}

func unchanged(*testenv.Config) {}

func TestUnsafeSettingsAreRefused(t *testing.T) {
	t.Parallel()
	shards := sharedShards(t, 2, false, "")
	shards[1].Server = startServer(t)
	b := openBank(t, testenv.Options{Shards: shards, Idle: true})
	for _, c := range []struct{ name, bad, good, says string }{
		{"innodb_flush_log_at_trx_commit", "2", "1", "is 2 and must be 1"},
		{"sync_binlog", "0", "1", "is 0 and must be 1"},
		{"max_allowed_packet", "1048576", "67108864", "is 1048576 and must be 4194304"},
	} {
		b.exec("b", "SET GLOBAL "+c.name+" = "+c.bad)
		assert.Regexp(t, "shard b: .*"+c.name+" "+c.says+".*fix: SET [A-Z]+ "+c.name, b.refusal(unchanged))
		b.exec("b", "SET GLOBAL "+c.name+" = "+c.good)
	}

	said := b.refusal(func(c *testenv.Config) { redirect(c, "b", "@tcp", "-mistyped@tcp") })
	assert.Contains(t, said, "Access denied")
	assert.NotContains(t, said, "mistyped")

	require.NoError(t, b.Serve(b.ctx))
	b.connect()
	b.exec("b", "SET GLOBAL sync_binlog = 100")
	b.statusUntil("nobody", events.CodeUnavailable, "sync_binlog is 100")
	b.exec("b", "SET GLOBAL sync_binlog = 1")
	b.commit(transfer("", 1, 1))
}

func TestAShardServesOneLogUnderOneName(t *testing.T) {
	t.Parallel()
	b := newBank(t, true)
	b.commit(transfer("t", 1, 1))
	require.NoError(t, b.Stop())
	older := filepath.Join(t.TempDir(), "older")
	require.NoError(t, os.CopyFS(older, os.DirFS(b.Config.NATS.Store)))

	assert.Contains(t, b.refusal(func(c *testenv.Config) { c.Shards["b"] = c.Shards["a"] }), `is shard "a", so it cannot be shard "b" too`)
	assert.Contains(t, b.refusal(func(c *testenv.Config) { c.Name = "other" }), `belongs to cluster "lockstep"`)
	assert.Contains(t, b.refusal(func(c *testenv.Config) { c.NATS.Store = t.TempDir() }), "the stream was replaced")

	require.NoError(t, b.Serve(b.ctx))
	b.commit(transfer("t", 1, 1))
	b.commit(transfer("u", 1, 1))
	require.NoError(t, b.Stop())

	b.runWith(node.Everything(b.Config), func(c *testenv.Config) { c.NATS.Store = older })
	b.statusUntil("nobody", events.CodeUnavailable, "put back to an older copy")
	b.requireMoved(1, 2)
}

func TestSchemaChangesBehindLockstepsBack(t *testing.T) {
	eachWay(t, func(t *testing.T, soleWriter bool) {
		b := newBank(t, soleWriter)
		b.commit(transfer("", 1, 1))
		b.exec("b", "ALTER TABLE account ENGINE = MyISAM")
		refused := b.outcome(transfer("t", 1, 1))
		require.Equal(t, lockstep.Rejected, refused.State)
		assert.Contains(t, strings.ToLower(refused.Error.Message), "myisam")

		b.exec("b", "ALTER TABLE account ENGINE = InnoDB, ADD COLUMN label CHAR(1) DEFAULT 'x' FIRST")
		b.commit(transfer("t", 1, 1))
		assert.Equal(t, []string{"label", "id", "balance"}, b.run(lockstep.SQL("b", "SELECT * FROM account")).Results[0].Columns)
		b.requireMoved(1, 2)
	})
}
