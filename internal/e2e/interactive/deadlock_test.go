package interactive

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
)

func credit(shard string, account int) lockstep.Statement {
	return lockstep.SQL(shard, "UPDATE account SET balance = balance + 10 WHERE id = ?", lockstep.Int(account))
}

func (b *bank) requireCommitted(call *lockstep.Call) {
	b.t.Helper()
	_, err := call.Wait()
	require.NoError(b.t, err)
}

// ring makes each of some transactions wait for the next, on alternate shards.
func ring(t *testing.T, b *bank, size int) {
	lock := func(i int) string { return add("ab"[i%size%2:][:1], i%size, 1) }
	sessions, ends := make([]session, size), make([]<-chan error, size)
	for i := range sessions {
		sessions[i] = b.session()
		sessions[i].do("BEGIN", lock(i))
	}
	for i, s := range sessions {
		ends[i] = s.start(lock(i+1), "COMMIT")
	}
	for _, end := range ends[:size-1] {
		assert.NoError(t, <-end)
	}
	assert.Equal(t, events.ErrnoRetry, errno(<-ends[size-1]), "the youngest is the victim")
	assert.Equal(t, "101 100", b.balances(0))
}

var deadlocks = map[string]func(*testing.T, *bank){
	"two transactions":  func(t *testing.T, b *bank) { ring(t, b, 2) },
	"four transactions": func(t *testing.T, b *bank) { ring(t, b, 4) },
	"a younger intent is tried again unseen": func(t *testing.T, b *bank) {
		s := b.session()
		s.do("BEGIN", add("a", 1, 1))
		call := b.client.Start(b.ctx, lockstep.NewIntent("", credit("a", 1), credit("b", 1)))
		b.blocked()
		s.do(add("b", 1, 1), "COMMIT")
		b.requireCommitted(call)
		assert.Equal(t, "111 111", b.balances(1))
	},
	"an older intent wins": func(t *testing.T, b *bank) {
		gate, s := b.session(), b.session()
		gate.do("BEGIN", add("a", 0, 1))
		call := b.client.Start(b.ctx, lockstep.NewIntent("", credit("a", 0), credit("a", 1), credit("b", 1)))
		b.blocked()
		s.do("BEGIN", add("a", 1, 1))
		end := s.start(add("b", 1, 1), "COMMIT")
		gate.do("COMMIT")
		assert.Equal(t, events.ErrnoRetry, errno(<-end))
		b.requireCommitted(call)
		assert.Equal(t, "110 110", b.balances(1))
	},
	"a plain wait is none": func(t *testing.T, b *bank) {
		first, second, third := b.session(), b.session(), b.session()
		first.do("BEGIN", add("a", 1, 1))
		second.do("BEGIN", add("b", 1, 1))
		ends := []<-chan error{second.start(add("a", 1, 1), "COMMIT"), third.start("BEGIN", add("b", 1, 1), "COMMIT")}
		b.until("both wait", func() bool { return len(b.waits()) == 2 })
		first.do("SELECT SLEEP(0.3) FROM b.account WHERE id = 2", "COMMIT")
		for _, end := range ends {
			assert.NoError(t, <-end)
		}
		assert.Equal(t, "102 102", b.balances(1))
	},
}

func TestDeadlocksAcrossShardsHaveOneVictim(t *testing.T) {
	eachWay(t, func(t *testing.T, way setup) {
		b := open(t, way)
		for name, test := range deadlocks {
			t.Run(name, func(t *testing.T) { test(t, b.in(t)) })
		}
		b.awaitNoLocks()
	})
}

// The server rolls the transaction back, and the procedure goes on as if nothing had happened.
func TestADeadlockThatAProcedureHidesCommitsNoHalf(t *testing.T) {
	t.Parallel()
	const hides = `
DELIMITER //
CREATE PROCEDURE hides() BEGIN
	DECLARE n INT;
	DECLARE CONTINUE HANDLER FOR SQLEXCEPTION BEGIN END;
	SELECT balance INTO n FROM account WHERE id = 2;
	SELECT balance INTO n FROM account WHERE id = 0;
END//`
	server := startServer(t)
	b := open(t, setup{soleWriter: true, server: server, script: hides})
	try := func(t *testing.T) {
		s := b.in(t).session()
		rival, err := b.DB("b").BeginTx(b.ctx, nil)
		require.NoError(t, err)
		defer func() { _ = rival.Rollback() }()                             // it may have ended
		_, err = rival.Exec("UPDATE account SET balance = 0 WHERE id >= 2") // the server spares the larger
		require.NoError(t, err)
		s.do("USE b", "CREATE TEMPORARY TABLE scratch (n INT)")
		s.move(1, 1)
		calling := s.start("CALL hides()")
		b.until("the call waits, or is refused", func() bool { return len(b.waits())+len(calling) > 0 })
		if len(calling) > 0 {
			require.ErrorContains(t, <-calling, "SESSION_VARIABLES_ADMIN")
			return
		}
		_, err = rival.Exec("UPDATE account SET balance = 0 WHERE id = 1")
		require.NoError(t, cmp.Or(err, rival.Rollback()))
		assert.Equal(t, events.ErrnoRetry, errno(cmp.Or(<-calling, s.try("COMMIT"))))
		assert.Equal(t, "100 100", b.balances(1))
	}
	t.Run("in an XA branch", try)
	if !server.MariaDB() {
		b.revoke("SESSION_VARIABLES_ADMIN")
		t.Run("outside one", try)
	}
}
