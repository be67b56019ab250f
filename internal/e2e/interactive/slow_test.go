package interactive

import (
	"context"
	"flag"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/testenv/mysqld"
	"github.com/lockstep/lockstep/testenv/proxy"
)

var largeMiB = flag.Int("large-mib", 16, "the size of the rows that a large transaction changes")

func (b *bank) awaitHealth(shard string, health events.Health) {
	b.t.Helper()
	b.until(fmt.Sprintf("%s is %s", shard, health), func() bool { return b.beat(shard).Health == health })
}

// wantNoTakeover allows each shard the one with which it began.
func (b *bank) wantNoTakeover() {
	b.t.Helper()
	assert.Len(b.t, logged[*events.Takeover](b), len(b.Config.Shards), "takeovers")
}

func (b *bank) startIntent(id string, statements ...lockstep.Statement) *lockstep.Call {
	return b.client.Start(b.ctx, lockstep.NewIntent(id, statements...))
}

// openSemiSync gives shard b a server that works on each commit until the replica has that.
func openSemiSync(t *testing.T, way setup) (_ *bank, replica *mysqld.Server) {
	way.server = startServer(t)
	replica, err := way.server.StartReplica(t.Context(), mysqld.ReplicaOptions{SemiSync: true})
	require.NoError(t, err)
	t.Cleanup(func() { replica.Close() })
	return open(t, way), replica
}

func TestANodeStopsWhileAServerWorksOnACommit(t *testing.T) {
	t.Parallel()
	b, replica := openSemiSync(t, setup{})
	s := b.session()
	s.do(add("b", 1, 1))
	require.NoError(t, replica.Pause())
	ended := s.start(add("b", 1, 1))
	b.awaitHealth("b", events.Stalled)
	require.NoError(t, b.Stop())
	require.Error(t, <-ended)
	require.NoError(t, replica.Resume())
}

func TestACommitTakesAsLongAsTheServerNeeds(t *testing.T) {
	// Longer than any caller's patience with silence.
	const hold = 10 * time.Second
	eachWay(t, func(t *testing.T, way setup) {
		b, replica := openSemiSync(t, way)
		across, direct := b.session(), b.session()
		direct.do(add("b", 2, 1))
		across.do("BEGIN", add("a", 1, -5), add("b", 1, 5))

		require.NoError(t, replica.Pause())
		acrossEnded, directEnded := across.start("COMMIT"), direct.start(add("b", 2, 1))
		b.awaitHealth("b", events.Stalled)
		intent := b.startIntent("slow", lockstep.SQL("b", "UPDATE account SET balance = 7 WHERE id = 3"))
		b.session().do(add("a", 4, 1))
		select {
		case err := <-directEnded:
			require.FailNow(t, "the commit did not wait for the replica", "%v", err)
		case <-time.After(hold):
		}
		require.NoError(t, replica.Resume())

		require.NoError(t, <-acrossEnded)
		require.NoError(t, <-directEnded)
		_, err := intent.Wait()
		require.NoError(t, err)
		b.awaitHealth("b", events.Serving)
		b.until("b has applied", func() bool { return b.balances(1) == "95 105" })
		assert.Equal(t, "100 102", b.balances(2))
		b.wantNoTakeover()
	})
}

func TestAShardIsStalledWhileItsFirstDirectCommitWaits(t *testing.T) {
	t.Parallel()
	b := open(t, setup{})
	outsider, err := b.DB("b").BeginTx(b.ctx, nil)
	require.NoError(t, err)
	_, err = outsider.ExecContext(b.ctx, "SELECT * FROM _lockstep_shard FOR UPDATE")
	require.NoError(t, err)
	ended := b.session().start(add("b", 1, 1))
	b.awaitHealth("b", events.Stalled)
	require.NoError(t, outsider.Rollback())
	require.NoError(t, <-ended)
	b.awaitHealth("b", events.Serving)
	b.wantNoTakeover()
}

func TestAServerUnderAGlobalReadLockIsStalledAndKeepsItsOwner(t *testing.T) {
	t.Parallel()
	b := open(t, setup{server: startServer(t)})
	backup, err := b.DB("b").Conn(b.ctx)
	require.NoError(t, err)
	defer backup.Close()
	writer := b.session()
	writer.do("BEGIN", add("b", 1, 1))

	_, err = backup.ExecContext(b.ctx, "FLUSH TABLES WITH READ LOCK")
	require.NoError(t, err)
	b.awaitHealth("b", events.Stalled)
	assert.Contains(t, b.beat("b").Detail, "FLUSH TABLES WITH READ LOCK")
	assert.Equal(t, "100", b.session().text(balance("b", 2)))
	ended := writer.start("COMMIT")
	// The mark that a direct commit needs meets its lock wait timeout, and is tried again.
	updates := func() (count int) {
		require.NoError(t, b.DB("b").QueryRowContext(b.ctx, "SHOW GLOBAL STATUS LIKE 'Com_update'").Scan(new(string), &count))
		return count
	}
	const query = "SELECT COUNT(*) FROM information_schema.processlist WHERE info LIKE 'UPDATE _lockstep_shard SET direct%'"
	b.until("the mark waits", func() bool { return b.stored("b", query) != "0" })
	first := updates()
	b.until("it is tried again", func() bool { return updates() > first })
	_, err = backup.ExecContext(b.ctx, "UNLOCK TABLES")
	require.NoError(t, err)

	require.NoError(t, <-ended)
	b.awaitHealth("b", events.Serving)
	b.wantNoTakeover()
}

func TestARequestThatIsLostOnTheWayEndsOnlyItsConnection(t *testing.T) {
	t.Parallel()
	b := open(t, setup{})
	slow := b.session().start("SELECT SLEEP(5) FROM b.account WHERE id = 1")
	fault := b.link.Arm(proxy.Trigger{Match: proxy.Contains("lost on the way"), Action: proxy.Hold})
	s := b.session()
	err := s.try("BEGIN", "INSERT INTO b.note (body) VALUES ('lost on the way')")
	b.fired(fault)
	assert.Equal(t, 1213, errno(err))
	require.ErrorContains(t, err, "the server is not working on it")
	require.NoError(t, <-slow)
	b.wantNoTakeover()
}

func TestLargeTransactionsCommit(t *testing.T) {
	const rowKiB = 64
	rows := *largeMiB << 10 / rowKiB
	eachWay(t, func(t *testing.T, way setup) {
		b := open(t, way)
		b.ctx = context.WithoutCancel(b.ctx) // -large-mib may ask for minutes
		for range rows / 8 {
			_, err := b.DB("b").ExecContext(b.ctx, "INSERT INTO note (body) SELECT REPEAT('a', ?) FROM account LIMIT 8", rowKiB<<10)
			require.NoError(t, err)
		}
		s := b.session()
		having := func(letter string) string {
			return s.text("SELECT COUNT(*) FROM b.note WHERE body LIKE '" + letter + "%'")
		}
		fill := func(letter string) string {
			return fmt.Sprintf("UPDATE note SET body = REPEAT('%s', %d)", letter, rowKiB<<10)
		}

		began := time.Now()
		took := func(what string) { t.Log(what, "took", time.Since(began)); began = time.Now() }

		s.do("USE b", "BEGIN", fill("b"), add("a", 1, 1), "COMMIT")
		assert.Equal(t, strconv.Itoa(rows), having("b"))
		took("an update across shards")
		s.do(fill("c"))
		assert.Equal(t, strconv.Itoa(rows), having("c"))
		took("one on one shard")
		outcome, err := b.startIntent("large", lockstep.SQL("b", fill("d"))).Wait()
		if err != nil {
			require.Equal(t, events.CodeTimeout, outcome.Error.Code, "%v", err)
			t.Log("the intent ran out of time")
		} else {
			assert.Equal(t, strconv.Itoa(rows), having("d"))
		}

		took("an intent")

		var imports []<-chan error
		for i := range 3 {
			statements := []string{"BEGIN", add("b", i, 1)}
			for range rows / 20 {
				statements = append(statements, "INSERT INTO a.note (body) VALUES ('"+strings.Repeat("e", 8*rowKiB<<10)+"')")
			}
			imports = append(imports, b.session().start(append(statements, "COMMIT")...))
		}
		for _, ended := range imports {
			require.NoError(t, <-ended)
		}
		assert.Equal(t, strconv.Itoa(rows/20*3), s.text("SELECT COUNT(*) FROM a.note"))
		took("three imports")
		b.wantNoTakeover()
	})
}

func TestAShardThatCanGetNoConnectionIsStalled(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	b := open(t, setup{server: server})
	// A new limit counts only the connections that are made under it.
	limitAccount(t, server, 1)
	leave := stock{bank: b}.fill(server.DSN(""))
	// Each statement that is too slow for its lane costs the shard a connection for rounds.
	for i := 0; !strings.Contains(b.beat("b").Detail, "no connection to spare"); i++ {
		ctx, cancel := context.WithTimeout(b.ctx, timing.Silence)
		_, _ = b.client.Submit(ctx, lockstep.NewIntent("", lockstep.SQL("b", fmt.Sprintf("SELECT SLEEP(0.2) AS try%d", i))))
		cancel()
		require.NoError(t, b.ctx.Err(), "waiting until b says why it is stalled")
	}
	leave()
	limitAccount(t, server, 0)
	_, err := b.startIntent("after", lockstep.SQL("b", "UPDATE account SET balance = 7 WHERE id = 3")).Wait()
	require.NoError(t, err)
	b.wantNoTakeover()
}
