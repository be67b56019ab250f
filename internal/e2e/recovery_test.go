package e2e

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/mysqld"
	"github.com/lockstep/lockstep/testenv/proxy"
)

// replayBegins is sent by replays alone.
const replayBegins = "; SET sql_mode"

// vitess 16576, 20016
func TestALostCommitIsAppliedOnce(t *testing.T) {
	eachWay(t, func(t *testing.T, soleWriter bool) {
		b := newFaultyBank(t, soleWriter)
		moved := 0
		for _, actions := range [][]proxy.Action{{proxy.Drop}, {proxy.LoseReply}, {proxy.Drop, proxy.Drop}, {proxy.Drop, proxy.LoseReply}} {
			var faults []*proxy.Armed
			for _, action := range actions {
				faults = append(faults, b.on("COMMIT", proxy.Trigger{Action: action}))
			}
			assert.Equal(t, oneRowEach, b.commit(transfer("", 1, 1)).Results)
			moved++
			b.requireMoved(1, moved)
			for _, fault := range faults {
				b.fired(fault)
			}
		}
		b.requireNoLocks("b")
	})
}

// vitess 16974
func TestReplayRepeatsEveryValue(t *testing.T) {
	t.Parallel()
	shards := sharedShards(t, 2, true, `CREATE TABLE stamp (id INT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(9) UNIQUE,
at DATETIME(6) DEFAULT CURRENT_TIMESTAMP(6), luck DOUBLE, n INT DEFAULT 0);
INSERT INTO stamp (name) VALUES ('old');`)
	server := startServer(t, "--default-time-zone=+05:30")
	shards[1].Server = server
	b := openFaultyBank(t, testenv.Options{Shards: shards})
	crash := b.on("COMMIT", proxy.Trigger{Action: proxy.Drop, Before: func() {
		_, err := server.Admin().Exec("SET GLOBAL time_zone = '-08:00'")
		assert.NoError(t, err)
	}})
	statements := []lockstep.Statement{debit("a", 1, 1)}
	for _, sql := range []string{
		"INSERT INTO stamp (name, luck) VALUES ('a', RAND())",
		"INSERT INTO stamp (name) VALUES ('old') ON DUPLICATE KEY UPDATE n = n + 1",
		"INSERT IGNORE INTO stamp (name) VALUES ('old')",
		"INSERT INTO stamp (name, luck, n) VALUES ('b', RAND(), LAST_INSERT_ID()), ('c', RAND(), 0)",
		"INSERT INTO stamp (name) VALUES ('d') ON DUPLICATE KEY UPDATE n = n + 1",
		"INSERT INTO stamp (name) VALUES ('d') ON DUPLICATE KEY UPDATE n = n",
		"REPLACE INTO stamp (name, at) VALUES ('c', NOW(6))",
		"INSERT INTO stamp (id, name) VALUES (500, 'e')",
		"INSERT INTO stamp (name) VALUES ('f')",
		"SELECT GROUP_CONCAT(CONCAT_WS(' ', id, name, luck, n, IF(name = 'old', '', at)) ORDER BY id) FROM stamp",
	} {
		statements = append(statements, lockstep.SQL("b", sql))
	}
	outcome := b.run(statements...)
	b.fired(crash)
	last := len(statements) - 1
	assert.Equal(t, outcome.Results[last].Rows[0][0].Text, b.text("b", statements[last].SQL))
}

// vitess 16553
func TestAPreparedInsertWinsThroughACrash(t *testing.T) {
	eachWay(t, func(t *testing.T, soleWriter bool) {
		b := newFragileBank(t, soleWriter)
		server := b.Shard("b").Server
		insert := func(body string) lockstep.Intent {
			return lockstep.NewIntent("", debit("a", 1, 1), lockstep.SQL("b", "INSERT INTO note VALUES (7, 'K', ?)", lockstep.String(body)))
		}
		crash := b.on("COMMIT", proxy.Trigger{Action: proxy.Drop, Before: server.Kill})
		first := b.client.Start(b.ctx, insert("first"))
		b.fired(crash)
		rival := b.client.Start(b.ctx, insert("rival"))
		b.run(debit("a", 2, 1)) // the other shard goes on

		b.link.Partition()
		require.NoError(t, server.Restart(b.ctx))
		if !soleWriter {
			_, err := b.DB("b").Exec("SET innodb_lock_wait_timeout = 1; INSERT INTO note VALUES (7, 'K', 'outsider')")
			require.ErrorContains(t, err, "1205")
		}
		b.link.Heal()
		assert.Equal(t, lockstep.Committed, b.wait(first).State)
		assert.EqualValues(t, 1062, b.wait(rival).Error.MySQLErrno)
		assert.Equal(t, "first", b.text("b", "SELECT body FROM note"))
		assert.Equal(t, openingBalance-1, b.balance("a", 1))
	})
}

// vitess 2850
func TestReadOnlyBetweenVoteAndCommit(t *testing.T) {
	eachWay(t, func(t *testing.T, soleWriter bool) {
		b := newFragileBank(t, soleWriter)
		server := b.Shard("b").Server
		fault := b.on("COMMIT", proxy.Trigger{Before: func() { assert.NoError(t, server.SetReadOnly(b.ctx, true)) }})
		call := b.client.Start(b.ctx, transfer("first", 1, 1))
		b.fired(fault)
		next := b.client.Start(b.ctx, transfer("next", 1, 1))
		b.statusUntil("next", events.CodeUnavailable, "read-only")
		require.NoError(t, server.SetReadOnly(b.ctx, false))
		assert.Equal(t, []lockstep.State{lockstep.Committed, lockstep.Committed}, []lockstep.State{b.wait(call).State, b.wait(next).State})
		b.requireMoved(1, 2)
	})
}

// vitess 16584
func TestAKilledPreparedConnectionKeepsItsTurn(t *testing.T) {
	eachWay(t, func(t *testing.T, soleWriter bool) {
		b := newFaultyBank(t, soleWriter)
		waits, gate := b.watchWaits(), b.lock("a", 1)
		first := b.client.Start(b.ctx, lockstep.NewIntent("", debit("a", 1, 1), credit("b", 1, 1), lockstep.SQL("b", "SELECT balance FROM account WHERE id = 1")))
		b.blocked(waits, 1)
		rival := b.client.Start(b.ctx, lockstep.NewIntent("", credit("b", 1, 10), lockstep.SQL("b", "SELECT balance FROM account WHERE id = 1")))
		for wait := range waits {
			if wait.Holder.GTID != 0 {
				break
			}
		}
		var prepared uint64
		b.until("the prepared connection is found", func() bool {
			return b.DB("b").QueryRow(`SELECT SLEEP(0.11) + p.ID FROM information_schema.INNODB_TRX x JOIN information_schema.PROCESSLIST p
ON p.ID = x.trx_mysql_thread_id WHERE p.DB = DATABASE() AND p.COMMAND = 'Sleep' AND x.trx_rows_modified > 0`).Scan(&prepared) == nil
		})
		b.exec("b", fmt.Sprint("KILL ", prepared))
		require.NoError(t, gate.Rollback())

		seen := []string{b.wait(first).Results[2].Rows[0][0].Text, b.wait(rival).Results[1].Rows[0][0].Text}
		assert.Contains(t, [][]string{{"101", "111"}, {"111", "110"}}, seen, "one ran wholly before the other")
		assert.Equal(t, []int{99, 111}, []int{b.balance("a", 1), b.balance("b", 1)})
	})
}

// vitess 20647
func TestTheAbortOvertakesThePrepare(t *testing.T) {
	t.Parallel()
	b := newFaultyBank(t, false)
	late := b.on("XA PREPARE", proxy.Trigger{Action: proxy.Hold})
	data, err := events.EncodeIntent(new(transfer("t", 1, 1)))
	require.NoError(t, err)
	nc := b.nats()
	require.NoError(t, nc.Publish("lockstep.submit", data))
	b.fired(late)
	require.NoError(t, b.Stop())
	late.Release()
	require.NoError(t, b.Serve(b.ctx))
	b.requireNoLocks("a")
	b.requireNoLocks("b")
	b.requireMoved(1, 0)
	assert.Equal(t, lockstep.Unknown, b.status("t").State)
}

// vitess 20609
func TestAnOutsideLockBlocksAReplay(t *testing.T) {
	t.Parallel()
	b := newFaultyBank(t, true)
	b.on("COMMIT", proxy.Trigger{Action: proxy.Drop})
	replay := b.on(replayBegins, proxy.Trigger{Action: proxy.Hold})
	call := b.client.Start(b.ctx, transfer("t", 1, 1))
	b.fired(replay)
	outsider := b.lock("b", 1)
	var connection int
	require.NoError(t, outsider.QueryRow("SELECT CONNECTION_ID()").Scan(&connection))
	replay.Release()
	b.statusUntil("t", events.CodeUnavailable, fmt.Sprint("held by MySQL connection ", connection))

	require.NoError(t, b.Stop())
	require.NoError(t, outsider.Rollback())
	require.NoError(t, b.Serve(b.ctx))
	assert.Equal(t, lockstep.Committed, b.wait(call).State)
	b.requireMoved(1, 1)
}

// seata 5494
func TestASpareFinishesWhatACutOffOwnerLeft(t *testing.T) {
	eachWay(t, func(t *testing.T, soleWriter bool) {
		b := newFaultyBank(t, soleWriter)
		spare := b.runWith(testenv.Roles{Shards: []string{"b"}}, func(c *testenv.Config) { redirect(c, "b", b.link.Addr(), mysqld.Shared(t).Addr()) })
		require.NoError(t, spare.WaitReady(b.ctx))
		held := b.on("COMMIT", proxy.Trigger{Action: proxy.Hold})
		call := b.client.Start(b.ctx, transfer("", 1, 1))
		b.fired(held)
		b.link.Partition()
		assert.Equal(t, lockstep.Committed, b.wait(call).State)
		b.link.Heal()
		held.Release()
		b.commit(transfer("", 1, 1))
		b.requireMoved(1, 2)
		b.requireNoLocks("b")
	})
}

// vitess 17116
func TestADecisionWhoseAcknowledgementIsLost(t *testing.T) {
	t.Parallel()
	b := openBank(t, testenv.Options{Shards: sharedShards(t, 2, true, ""), Idle: true})
	require.NoError(t, b.Run(testenv.Roles{Server: true, Shards: []string{"a", "b"}}).WaitReady(b.ctx))
	link := startProxy(t, b.Config.NATS.Listen)
	require.NoError(t, b.runWith(testenv.Roles{Coordinator: true}, func(c *testenv.Config) { c.NATS.Listen = link.Addr() }).WaitReady(b.ctx))
	b.connect()
	fault := link.Arm(proxy.Trigger{Action: proxy.LoseReply, Match: func(sent []byte) bool { return bytes.Contains(sent, []byte("log.decision")) }})
	b.commit(transfer("", 1, 1))
	b.fired(fault)
	b.requireMoved(1, 1)
}

// vitess 2360
func TestTheLogIsPurgedUnderAPreparedTransaction(t *testing.T) {
	t.Parallel()
	b := newFaultyBank(t, true)
	log, js := b.openLog()
	b.until("both shards have reported", func() bool { return b.extent(log).Last >= 4 })
	pastTheGroup := b.extent(log).Last + 2
	purge := func() {
		stream, err := js.Stream(b.ctx, "lockstep_log")
		if assert.NoError(t, err) {
			assert.NoError(t, stream.Purge(b.ctx, jetstream.WithPurgeSequence(pastTheGroup)))
		}
	}
	fault := b.on("COMMIT", proxy.Trigger{Action: proxy.Drop, Before: purge})
	b.client.Start(b.ctx, transfer("t", 1, 1))
	b.fired(fault)
	b.statusUntil("t", events.CodeDataLost, "hole")
	assert.Equal(t, openingBalance, b.balance("b", 1))
}

func TestAWrongSoleWriterIsDetected(t *testing.T) {
	t.Parallel()
	b := newFaultyBank(t, true)
	b.on("COMMIT", proxy.Trigger{Action: proxy.Drop})
	replay := b.on(replayBegins, proxy.Trigger{Action: proxy.Hold})
	call := b.client.Start(b.ctx, lockstep.NewIntent("t", credit("a", 1, 60), debit("b", 1, 60)))
	b.fired(replay)
	b.exec("b", "UPDATE account SET balance = 5 WHERE id = 1")
	replay.Release()

	failed := b.wait(call)
	require.Equal(t, lockstep.Failed, failed.State)
	assert.Equal(t, []any{events.CodeReplayMismatch, "b"}, []any{failed.Error.Code, failed.Error.Shard})
	assert.Contains(t, b.failureOf("b").Evidence, "intent t, statement 1: matched 0 rows, expected 1")
	assert.Equal(t, failed, b.status("t"))
	assert.Equal(t, 5, b.balance("b", 1))
	b.run(credit("a", 2, 1))

	b.exec("b", "UPDATE account SET balance = 100 WHERE id = 1")
	b.until("the mended shard has replayed", func() bool { return b.status("t").State == lockstep.Committed })
	b.requireMoved(1, -60)
}

func TestAShardRestoredFromABackup(t *testing.T) {
	eachWay(t, func(t *testing.T, soleWriter bool) {
		b := newFragileBank(t, soleWriter)
		server := b.Shard("b").Server
		b.commit(transfer("kept", 1, 1))
		backup, err := server.Backup()
		require.NoError(t, err)
		b.commit(transfer("lost", 1, 10))
		require.NoError(t, server.Restore(b.ctx, backup))
		if soleWriter {
			b.commit(transfer("later", 1, 20))
			b.commit(transfer("lost", 1, 10))
			b.requireMoved(1, 31)
			return
		}
		b.client.Start(b.ctx, transfer("later", 1, 20))
		b.statusUntil("later", events.CodeUnavailable, "neither its marker nor its prepared XA branch")
		assert.Equal(t, lockstep.Failed, b.statusUntil("lost", events.CodeDataLost, "").State)
		assert.Equal(t, []int{89, 101}, []int{b.balance("a", 1), b.balance("b", 1)})
	})
}
