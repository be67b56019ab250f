package interactive

import (
	"flag"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv/proxy"
)

var redoMiB = flag.Int("redo-mib", 4, "the size of the large transaction that is replayed")

// commitThroughACrash loses b's connection after its vote, and wants what the transaction saw to stay.
func (s session) commitThroughACrash(query string) string {
	s.t.Helper()
	saw := s.text(query)
	fault := onCommit(s.link, proxy.Drop)
	s.do(add("a", 1, 1), "COMMIT")
	s.fired(fault)
	s.until("b has the commit", func() bool { return s.stored("b", "SELECT COUNT(*) FROM note") != "0" })
	assert.Equal(s.t, saw, s.stored("b", query))
	return saw
}

func TestACrashAfterTheVoteChangesNothing(t *testing.T) {
	const notes = "SELECT GROUP_CONCAT(CONCAT_WS(' ', id, body, at) ORDER BY id) FROM note"
	eachWay(t, func(t *testing.T, way setup) {
		b := open(t, way)
		// vitess 16974
		t.Run("settings, the clock and ids", func(t *testing.T) {
			s := b.in(t).session()
			s.do("USE b", "BEGIN", "SET time_zone = '+05:30'", "INSERT INTO note (body) VALUES (NOW(6)), (RAND())",
				"SET time_zone = '-08:00', sql_mode = ''", "INSERT INTO note (body) VALUES (LAST_INSERT_ID())",
				"INSERT INTO note (body, at) VALUES ('é😀', 'no date')", "UPDATE note SET body = CONCAT(body, CURTIME()) WHERE id = LAST_INSERT_ID()")
			assert.Contains(t, s.commitThroughACrash(notes), "é😀")
		})
		// vitess 16863
		t.Run("savepoints", func(t *testing.T) {
			s := b.in(t).session()
			s.do("USE b", "BEGIN", "INSERT INTO note (id) VALUES (1)", "SAVEPOINT p", "INSERT INTO note (id) VALUES (2)", "ROLLBACK TO p")
			assert.Equal(t, 1062, errno(s.try("INSERT INTO note (id) VALUES (3), (1)")))
			assert.Equal(t, "1", s.commitThroughACrash("SELECT GROUP_CONCAT(id) FROM note"))
		})
		t.Run("a large redo", func(t *testing.T) {
			s := b.in(t).session()
			s.do("USE b", "BEGIN")
			for i := range 2 * *redoMiB {
				s.do("INSERT INTO note (body) VALUES ('" + strings.Repeat(fmt.Sprintf("%08d", i), 1<<16) + "')")
			}
			saw := s.commitThroughACrash("SELECT CONCAT(SUM(LENGTH(body)), ' ', SUM(CRC32(body))) FROM note")
			assert.Equal(t, strconv.Itoa(*redoMiB<<20), strings.Fields(saw)[0])
		})
	})
}

const insertUUID = "INSERT INTO b.note (body) VALUES (UUID())"

func (b *bank) lastVote(shard string) (last *events.Vote) {
	for _, vote := range logged[*events.Vote](b) {
		if vote.Shard == shard {
			last = vote
		}
	}
	return last
}

func TestWhatAReplayCouldNotRepeatPreparesWithXA(t *testing.T) {
	t.Parallel()
	b := open(t, setup{soleWriter: true, script: sampleScript})
	for name, statements := range map[string][]string{
		"UUID()":                           {"BEGIN", insertUUID},
		"an id beside stored code":         {"BEGIN", "INSERT INTO note (body) VALUES (twice(1))"},
		"a variable that is no valid text": {"BEGIN", "SET @v = LEFT('\xff\\\\', 9)", "INSERT INTO note (body) VALUES (HEX(@v))"},
		"a variable":                       {"SET @v = 1", "BEGIN", "INSERT INTO note (body) VALUES (@v)"},
		"READ COMMITTED":                   {"SET TRANSACTION ISOLATION LEVEL READ COMMITTED", "BEGIN", "INSERT INTO note (body) VALUES ('x')"},
		// vitess 16316
		"a temporary table": {"BEGIN", "CREATE TEMPORARY TABLE scratch SELECT 1 AS n", "INSERT INTO note (body) SELECT MAX(n) FROM scratch"},
		"one that hides a table": {
			"BEGIN", "INSERT INTO note (body) SELECT balance FROM account WHERE id = 1", "ROLLBACK",
			"CREATE TEMPORARY TABLE account (id INT PRIMARY KEY, balance INT)", "INSERT INTO account VALUES (1, 7)",
			"BEGIN", "INSERT INTO note (body) SELECT balance FROM account WHERE id = 1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			b.with(t).commitsAgain(b.session())
			s := b.in(t).session()
			s.do("USE b")
			s.do(statements...)
			s.commitThroughACrash("SELECT GROUP_CONCAT(id, body) FROM note")
			assert.True(t, b.lastVote("b").XA)
		})
	}
	s := b.session()
	b.commitsAgain(s)
	s.do("BEGIN", add("b", 1, 1), "SAVEPOINT p", insertUUID, "ROLLBACK TO p", add("a", 1, 1), "COMMIT")
	assert.False(t, b.lastVote("b").XA)
}

func TestWithoutXAWhatAReplayCouldNotRepeatCommitsOnlyDirectly(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	if server.MariaDB() {
		t.Skip("any account may recover XA branches")
	}
	b := open(t, setup{soleWriter: true, server: server})
	b.revoke("XA_RECOVER_ADMIN")
	s := b.session()
	s.do(insertUUID, "BEGIN", insertUUID)
	assert.ErrorContains(t, s.try(add("a", 1, 1)), "UUID()")
	assert.ErrorContains(t, s.try("SELECT @@lockstep_transaction_id"), "XA_RECOVER_ADMIN")
	s.do("COMMIT", "BEGIN", add("a", 1, 1))
	assert.ErrorContains(t, s.try(insertUUID), "XA_RECOVER_ADMIN")
	s.do("COMMIT", "BEGIN", "SAVEPOINT p", insertUUID, "ROLLBACK TO p", add("a", 1, 1), "COMMIT")
	assert.Equal(t, []string{"2", "102 100"}, []string{b.stored("b", "SELECT COUNT(*) FROM note"), b.balances(1)})
}

// revoke takes a privilege from Lockstep's account on shard b, which must have a server of its own.
func (b *bank) revoke(privilege string) {
	const holder = "SELECT CONCAT(QUOTE(user), '@', QUOTE(host)) FROM mysql.global_grants WHERE priv = ? AND user LIKE 'lockstep%'"
	b.alter("b", "REVOKE "+privilege+" ON *.* FROM "+b.stored("b", holder, privilege))
	b.takeOver()
}

// takeOver cuts shard b off, and waits until it serves in a new epoch.
func (b *bank) takeOver() {
	b.t.Helper()
	before := len(logged[*events.Takeover](b))
	require.NotZero(b.t, b.link.Cut())
	b.until("b is taken over", func() bool { return len(logged[*events.Takeover](b)) > before })
	b.commitsAgain(b.session())
}

// A gap that a prepared branch has locked grows when the row at its edge is lost.
func TestAPreparedBranchDoesNotBlockAReplay(t *testing.T) {
	t.Parallel()
	b := open(t, setup{soleWriter: true})
	replayed, prepared := b.session(), b.session()
	replayed.do("BEGIN", add("a", 1, 1), "INSERT INTO b.account VALUES (20, 0)")
	prepared.do("BEGIN", add("a", 2, 1), balance("b", 30), insertUUID)
	var commits []<-chan error
	for _, s := range []session{replayed, prepared} {
		held := onCommit(b.link, proxy.Hold)
		commits = append(commits, s.start("COMMIT"))
		b.fired(held)
	}
	b.takeOver()
	for _, commit := range commits {
		require.NoError(t, <-commit)
	}
	assert.Equal(t, []string{"11", "1"}, []string{b.stored("b", "SELECT COUNT(*) FROM account"), b.stored("b", "SELECT COUNT(*) FROM note")})
	b.binlogcheck()
}

// vitess 16584
func TestADirectCommitCannotOvertakeAKilledVoter(t *testing.T) {
	t.Parallel()
	b := open(t, setup{soleWriter: true})
	first, rival := b.session(), b.session()
	rival.do(add("b", 2, 1))
	first.do("BEGIN", add("a", 1, -1), "UPDATE b.account SET balance = balance * 2 WHERE id = 1")
	waiting := rival.start(add("b", 1, 10))
	b.blocked()
	held := onCommit(b.link, proxy.Hold)
	committing := first.start("COMMIT")
	b.fired(held)
	_, err := b.DB("b").Exec("KILL " + b.stored("b", `SELECT MAX(p.ID) FROM information_schema.INNODB_TRX x JOIN information_schema.PROCESSLIST p
ON p.ID = x.trx_mysql_thread_id WHERE p.DB = DATABASE() AND p.COMMAND = 'Sleep' AND x.trx_rows_modified > 0`))
	require.NoError(t, err)
	if err := <-waiting; err != nil {
		require.Equal(t, events.ErrnoRetry, errno(err), err)
		b.until("the rival commits", func() bool { return rival.try(add("b", 1, 10)) == nil })
	}
	held.Release()
	require.NoError(t, <-committing)
	assert.Equal(t, "99 210", b.balances(1))
}

func (b *bank) awaitDataLost(evidence string) {
	b.t.Helper()
	b.until("b has failed", func() bool { return len(logged[*events.Failed](b)) > 0 })
	failed := logged[*events.Failed](b)[0]
	assert.Equal(b.t, events.CodeDataLost, failed.Code)
	assert.Contains(b.t, failed.Evidence, evidence)
}

func (b *bank) commitsAgain(s session) {
	b.t.Helper()
	b.until("b commits again", func() bool {
		require.Empty(b.t, logged[*events.Failed](b))
		return s.try(add("b", 9, 1)) == nil
	})
}

func TestARestartKeepsDirectCommitsAndABackupLosesThem(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	b := open(t, setup{soleWriter: true, server: server})
	backup, err := server.Backup()
	require.NoError(t, err)
	s := b.session()
	b.commitsAgain(s)
	require.NoError(t, server.Restart(b.ctx))
	b.commitsAgain(s)
	require.NoError(t, server.Restore(b.ctx, backup))
	b.awaitDataLost("older copy")
}
