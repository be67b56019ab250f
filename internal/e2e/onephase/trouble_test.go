package onephase

import (
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/projector/repair"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/mysqld"
	"github.com/lockstep/lockstep/testenv/proxy"
)

// undoEnds is sent by undos alone.
const undoEnds = "SET undone = TRUE"

func (r *rig) statusUntil(id, text string) (outcome lockstep.Outcome) {
	r.t.Helper()
	r.until("the status says "+text, func() bool {
		var err error
		outcome, err = r.client.Status(r.ctx, id)
		require.NoError(r.t, err)
		return outcome.Error != nil && strings.Contains(outcome.Error.Message, text)
	})
	return outcome
}

func (r *rig) evidence(shard string) string {
	state, err := repair.Current(r.ctx, r.log)
	require.NoError(r.t, err)
	return state.Shard(shard).Failure.Evidence
}

// seata 95, 3561
func TestAnOutsidersChangeIsNeverOverwritten(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ statement, outsider, mend, images string }{
		"changed": {
			update, "UPDATE t SET v = 99 WHERE id = 1", "UPDATE t SET v = 11 WHERE id = 1",
			"before the commit: (id=1, v=10, u=1); after it: (id=1, v=11, u=1); now: (id=1, v=99, u=1)",
		},
		"key taken": {
			remove, "INSERT INTO t VALUES (2, 99, 7)", remove,
			"before the commit: (id=2, v=20, u=2); after it: no row; now: (id=2, v=99, u=7)",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := openShared(t)
			h := r.halt(plain, c.statement)
			// Tries that fell back to two phases have counted too.
			counted := r.text("b", "SELECT n + 1 FROM counter")
			r.exec("a", c.outsider)
			theirs := r.contents()
			h.fail()
			told := <-h.done
			require.ErrorContains(t, told, "undo_conflict")
			assert.NotContains(t, told.Error(), "v=99", "that is another program's value")
			assert.Contains(t, r.evidence("a"), c.images)
			r.heal("b")

			again := intent(c.statement)
			again.ID = h.id
			resent, _ := r.client.Submit(r.ctx, again)
			for _, outcome := range []lockstep.Outcome{resent, r.statusUntil(h.id, "needs an operator")} {
				require.Equal(t, lockstep.Failed, outcome.State)
				assert.Equal(t, events.CodeUndoConflict, outcome.Error.Code)
			}
			assert.Equal(t, theirs, r.contents())

			r.exec("a", c.mend)
			r.until("the intent has run again", func() bool { return r.text("b", "SELECT n FROM counter") == counted })
		})
	}
}

// dtm 453, 559, 306
func TestAnInterruptedUndoHappensOnce(t *testing.T) {
	t.Parallel()
	alerts := &counting{text: "undo round"}
	r := open(t, mysqld.Shared(t), testenv.Options{Logger: slog.New(slog.NewTextHandler(alerts, nil))})
	h := r.halt(plain, update, remove)
	var faults []*proxy.Armed
	for _, action := range []proxy.Action{proxy.Drop, proxy.Drop, proxy.Drop, proxy.Drop, proxy.LoseReply} {
		faults = append(faults, r.on("a", undoEnds, proxy.Trigger{Action: action}))
	}
	h.fail()
	for _, fault := range faults {
		r.fired(fault)
	}
	h.requireUndone()
	h.finish()
	assert.Equal(t, "11", r.text("a", "SELECT SUM(v) FROM t"))
	assert.EqualValues(t, 1, alerts.lines.Load())
}

// counting counts the log lines that have a text.
type counting struct {
	text  string
	lines atomic.Int32
}

func (c *counting) Write(line []byte) (int, error) {
	if strings.Contains(string(line), c.text) {
		c.lines.Add(1)
	}
	return len(line), nil
}

func TestAnUndoNamesItsBlocker(t *testing.T) {
	r := openShared(t)
	h := r.halt(plain, update)
	outsider, err := r.DB("a").BeginTx(r.ctx, nil)
	require.NoError(t, err)
	var connection int
	require.NoError(t, outsider.QueryRow("SELECT CONNECTION_ID() FROM t WHERE id = 1 FOR UPDATE").Scan(&connection))
	h.fail()
	r.statusUntil(h.id, fmt.Sprint("held by MySQL connection ", connection))
	require.NoError(t, outsider.Rollback())
	h.requireUndone()
	h.finish()
}

// After a failover or a restore, the marker has a place in another binlog.
func TestAnUndoSearchesWhenThePlaceIsOfNoUse(t *testing.T) {
	r := openShared(t)
	for _, place := range []string{"'0 4 binlog.000001'", "CONCAT(@@server_id, ' 77 binlog.000001')"} {
		h := r.halt(plain, update)
		r.exec("a", "UPDATE _lockstep_markers SET binlog = "+place+"; FLUSH BINARY LOGS")
		h.fail()
		h.requireUndone()
		h.finish()
	}
}

// seata 3888
func TestManyClientsOnOneRow(t *testing.T) {
	r := openShared(t)
	const clients = 201
	faults := []*proxy.Armed{r.on("b", "COMMIT", proxy.Trigger{Action: proxy.Drop}), r.on("b", "COMMIT", proxy.Trigger{Action: proxy.Drop})}
	var sending errgroup.Group
	for i := range clients {
		sending.Go(func() error {
			in, want := intent(bump), lockstep.Committed
			if i%3 == 0 {
				in.Statements, want = append(in.Statements, lockstep.SQL("b", bump).Expect(2)), lockstep.Aborted
			}
			if outcome, err := r.client.Submit(r.ctx, in); outcome.State != want {
				return fmt.Errorf("client %d is %s: %w", i, outcome.State, err)
			}
			return nil
		})
	}
	require.NoError(t, sending.Wait())
	for _, fault := range faults {
		r.fired(fault)
	}
	assert.Equal(t, "134 134", r.text("a", "SELECT n FROM counter")+" "+r.text("b", "SELECT n FROM counter"))
}

func TestNoIntentSeesAnActiveCommit(t *testing.T) {
	r := openShared(t)
	h := r.halt(plain, update, remove)
	start := func(sql string) *lockstep.Call {
		return r.client.Start(r.ctx, lockstep.NewIntent("", lockstep.SQL("a", sql)))
	}
	reader, taker := start("SELECT SUM(v) FROM t"), start("INSERT INTO t VALUES (3, 0, 2)")
	status, err := r.client.Status(r.ctx, h.id)
	require.NoError(t, err)
	assert.Equal(t, lockstep.Pending, status.State)
	h.fail()
	read, err := reader.Wait()
	require.NoError(t, err)
	assert.Equal(t, "30", read.Results[0].Rows[0][0].Text)
	_, err = taker.Wait()
	require.ErrorContains(t, err, "Duplicate entry")
	h.finish()
}

func TestAPromotedReplicaUndoes(t *testing.T) {
	t.Parallel()
	primary := startServer(t)
	replica, err := primary.StartReplica(t.Context(), mysqld.ReplicaOptions{})
	require.NoError(t, err)
	t.Cleanup(func() { replica.Close() })
	r := open(t, primary, testenv.Options{Configure: func(c *testenv.Config) {
		shard := c.Shards["a"]
		shard.Failover = []string{replica.Addr()}
		c.Shards["a"] = shard
	}})
	h := r.halt(plain, update, remove)
	crash := r.on("a", undoEnds, proxy.Trigger{Action: proxy.Drop, Before: func() {
		assert.NoError(t, replica.CatchUp(r.ctx))
		primary.Kill()
	}})
	h.fail()
	r.fired(crash)
	require.NoError(t, replica.Promote(r.ctx))
	h.finish()
	var rows string
	require.NoError(t, replica.Admin().QueryRow(fmt.Sprintf("SELECT SUM(v) FROM %s.t", r.Shard("a").Schema)).Scan(&rows))
	assert.Equal(t, "11", rows, "without the undo, the second try would have counted twice")
}
