package interactive

import (
	"context"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv/proxy"
)

func (s session) number(query string) int {
	s.t.Helper()
	n, err := strconv.Atoi(s.text(query))
	require.NoError(s.t, err)
	return n
}

// unlessRetry passes over an abort, which a server that stalls can bring about.
func unlessRetry(err error) error {
	if errno(err) == events.ErrnoRetry {
		return nil
	}
	return err
}

// persistentNumber is number for an autocommit read, which an undo may fail.
func (s session) persistentNumber(query string) (n int) {
	s.t.Helper()
	s.until("the read passes", func() bool {
		err := s.conn.QueryRowContext(s.ctx, query).Scan(&n)
		require.NoError(s.t, unlessRetry(err))
		return err == nil
	})
	return n
}

// Each transaction adds to an account on both shards, and b applies it late.
func TestReadsNeverGoBackInTime(t *testing.T) {
	t.Parallel()
	eachDoor(t, setup{soleWriter: true}, func(t *testing.T, b *bank) {
		for _, mode := range []events.Mode{events.ModeTwoPhase, events.ModeOnePhase} {
			writer, reader := b.session(), b.session()
			writer.do("SET transaction_mode = '" + string(mode) + "'")
			intent := lockstep.NewIntent("", credit("a", 1), credit("b", 1))
			intent.Mode = mode
			b.link.Delay(time.Millisecond, 0)
			ctx, stop := context.WithCancel(b.ctx)
			var writing errgroup.Group
			writing.Go(func() (err error) {
				for err == nil && ctx.Err() == nil {
					if err = unlessRetry(writer.try("BEGIN", add("a", 1, 1), add("b", 1, 1), "COMMIT")); err == nil {
						_, err = b.client.Submit(b.ctx, intent)
					}
				}
				return err
			})
			for last, changes := 0, 0; changes < 40; {
				first := reader.persistentNumber(balance("a", 1))
				require.GreaterOrEqual(t, first, last)
				if first > last {
					second := reader.persistentNumber(balance("b", 1))
					require.GreaterOrEqual(t, second, first)
					last, changes = second, changes+1
				}
			}
			stop()
			require.NoError(t, writing.Wait())
		}
	})
}

// holdOnB commits a transfer of 1 from account 1, which a applies and b does not until the release.
func (b *bank) holdOnB() (release func()) {
	writer := b.session()
	writer.move(1, 1)
	held := onCommit(b.link, proxy.Hold)
	committing := writer.start("COMMIT")
	b.fired(held)
	b.until("a shows the commit", func() bool { return writer.stored("a", "SELECT balance FROM account WHERE id = 1") == "99" })
	return func() {
		held.Release()
		assert.NoError(b.t, <-committing)
	}
}

func TestAReadWaitsForACommitThatAnotherShardHasShown(t *testing.T) {
	t.Parallel()
	eachDoor(t, setup{soleWriter: true, script: "CREATE VIEW shown AS SELECT * FROM account"}, func(t *testing.T, b *bank) {
		const repeatable = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
		for name, before := range map[string][]string{
			"autocommit":          {"DO 1"},
			"READ COMMITTED":      {"SET TRANSACTION ISOLATION LEVEL READ COMMITTED", "BEGIN"},
			"REPEATABLE READ":     {repeatable, "BEGIN"},
			"after another table": {repeatable, "BEGIN", "SELECT * FROM b.note"},
		} {
			t.Run(name, func(t *testing.T) {
				reader := b.in(t).session()
				release := reader.holdOnB()
				assert.Equal(t, "99", reader.text(balance("a", 1)))
				released := make(chan struct{})
				time.AfterFunc(200*time.Millisecond, func() { release(); close(released) })
				reader.do(before...)
				assert.Equal(t, "101", reader.text("SELECT balance FROM b.shown WHERE id = 1"))
				reader.do("COMMIT")
				<-released
			})
		}
	})
}

func TestAReportBlocksNoWriter(t *testing.T) {
	t.Parallel()
	eachDoor(t, setup{}, func(t *testing.T, b *bank) {
		report := b.session().start("SELECT SUM(balance + SLEEP(IF(id = 9, 40, 0))) FROM b.account")
		const sleeper = "SELECT MAX(ID) FROM information_schema.PROCESSLIST WHERE DB = DATABASE() AND STATE = 'User sleep'"
		b.until("the report has read the rows", func() bool { return b.stored("b", sleeper) != "" })
		writer := b.session()
		writer.move(1, 1)
		writer.do("COMMIT", add("b", 2, 1))
		require.Empty(t, report, "the report has ended")
		b.alter("b", "KILL QUERY "+b.stored("b", sleeper))
		t.Log("the killed report gave", <-report)
	})
}

func TestAReadWaitsForNoOpenTransaction(t *testing.T) {
	t.Parallel()
	eachDoor(t, setup{soleWriter: true}, func(t *testing.T, b *bank) {
		holder, reader := b.session(), b.session()
		holder.do("BEGIN", add("b", 1, 1))
		call := b.client.Start(b.ctx, lockstep.NewIntent("", credit("a", 1), credit("b", 1)))
		b.blocked()
		for range 20 {
			began := time.Now()
			assert.Equal(t, []string{"100", "100"}, []string{reader.text(balance("a", 1)), reader.text(balance("b", 1))})
			require.Less(t, time.Since(began), b.Config.Limits.IntentTime/2)
		}
		isEcho := func(e *events.Applied) bool { return e.Shard == "a" && e.GTID == 0 }
		assert.True(t, slices.ContainsFunc(logged[*events.Applied](b), isEcho), "no read met the intent's vote")
		holder.do("COMMIT")
		b.requireCommitted(call)
		assert.Equal(t, "110 111", b.balances(1))
		b.binlogcheck()
	})
}

// The writer has a verdict without the trigger when it meets the hold.
func TestAStatementThatWaitedForDDLIsJudgedAnew(t *testing.T) {
	t.Parallel()
	b := open(t, setup{})
	locker, writer := b.session(), b.session()
	const insert = "INSERT INTO b.note (body) VALUES ('plain')"
	writer.do("SET @who = 'me'", insert, insert)
	locker.do("USE b", "LOCK TABLES note WRITE")
	waiting := writer.start(insert)
	time.Sleep(100 * time.Millisecond) // nothing shows a wait at a hold
	locker.do("CREATE TRIGGER signs BEFORE INSERT ON note FOR EACH ROW SET NEW.body = @who", "UNLOCK TABLES")
	require.NoError(t, <-waiting)
	assert.Equal(t, "me", b.stored("b", "SELECT body FROM note ORDER BY id DESC LIMIT 1"))
}
