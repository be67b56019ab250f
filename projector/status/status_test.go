package status_test

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/jsonout"
	"github.com/lockstep/lockstep/projector/internal/logtest"
	"github.com/lockstep/lockstep/projector/readable"
	"github.com/lockstep/lockstep/projector/status"
)

func report(t testing.TB, l *logtest.Log, minAge time.Duration, values readable.Values) *status.Report {
	r, err := status.Look(t.Context(), l.Conn, l.Name, logtest.Shards, func(ctx context.Context, w *status.Watch) (*status.Report, error) {
		return w.Report(ctx, minAge, values), nil
	})
	require.NoError(t, err)
	return r
}

func transaction(t *testing.T, l *logtest.Log, id string, values readable.Values) *status.Transaction {
	txn, err := status.Look(t.Context(), l.Conn, l.Name, logtest.Shards, func(ctx context.Context, w *status.Watch) (*status.Transaction, error) {
		return w.Transaction(ctx, id, values)
	})
	require.NoError(t, err)
	return txn
}

func TestAReportSaysWhatIsStuckAndWhy(t *testing.T) {
	l := logtest.New(t)
	failed := l.Open(1, "UPDATE t SET v = 'secret\x1b[2J' WHERE id = ?", events.Value{Kind: events.KindString, Text: "secret"})
	fallback := l.Vote(failed, "a")
	fallback.TwoPhase = "a cascade"
	l.Add(fallback)
	l.Commit(failed)
	l.Apply(failed, "a")
	l.Add(&events.Failed{Shard: "b", Epoch: l.State.Shard("b").Epoch, GTID: failed.GTID(), Code: events.CodeReplayMismatch, Evidence: "secret\x1b[2J\n"})
	l.Add(&events.Barrier{Shard: "a", Tables: []string{"t"}, Mode: events.Hold})
	waiting := l.Open(1, "DELETE FROM t")
	l.Add(l.State.Snapshot())
	l.Beat(events.Beat{Shard: "a", Health: events.Serving, Primary: "db-a:3306", Waits: []events.Wait{{Waiter: waiting.Party(), Outsider: "MySQL connection 9"}}})

	r := report(t, l, 0, true)
	require.Equal(t, []string{"shard b is failed: replay_mismatch", "no coordinator answers", "failed transactions: 1; see `lockstep resolve`"}, r.Problems)
	require.Equal(t, []any{"db-a:3306", 0, 1}, []any{r.Shards[0].Primary, r.Shards[0].Behind, r.Shards[1].Behind})
	require.Equal(t, []status.Part{{"a", "applied"}, {"b", "failed"}}, r.Unresolved.List[0].Parts)
	require.Equal(t, "on shard a it waits for a lock held by MySQL connection 9; shard b is failed: replay_mismatch", r.Unresolved.List[1].Blocker)
	require.Equal(t, "transaction t2", r.Waits[0].Waiter)
	require.Equal(t, l.State.Active(), r.Active)
	require.Equal(t, []any{events.Hold, "t"}, []any{r.Shards[0].Barriers[0].Kind, r.Shards[0].Barriers[0].Table})

	txn := transaction(t, l, "t1", true)
	require.Equal(t, events.StateFailed, txn.State)
	require.Len(t, txn.Timeline, 5)
	require.Contains(t, txn.Timeline[1].Note, "a cascade")
	var text strings.Builder
	require.NoError(t, r.WriteText(&text))
	require.NoError(t, txn.WriteText(&text))
	require.Equal(t, 4, strings.Count(text.String(), `secret\u001b[2J`), &text)
	require.NotContains(t, text.String(), "\x1b")

	r = report(t, l, time.Hour, false)
	require.Equal(t, []int{2, 1}, []int{r.Unresolved.Count, r.Unresolved.Matching})
	shown, err := jsonout.Marshal([]any{r, transaction(t, l, "t1", false)})
	require.NoError(t, err)
	require.NotContains(t, string(shown), "secret")
}

func TestAnInteractiveTransactionShowsItsRedo(t *testing.T) {
	l := logtest.New(t)
	l.Interactive("tx", "DELETE FROM t WHERE id = 7")
	serve(l)
	txn := transaction(t, l, "tx", false)
	require.Equal(t, []status.Statement{{Shard: "a", SQL: "DELETE FROM t WHERE id = ?"}, {Shard: "b", SQL: "DELETE FROM t WHERE id = ?"}}, txn.Statements)
	require.Equal(t, "shard a has yet to apply it; shard b has yet to apply it", txn.Blocker)
}

func fill(l *logtest.Log, groups, size int) {
	for range groups {
		g := l.Open(size, "UPDATE account SET balance = balance + ? WHERE id = ?", events.Value{Kind: events.KindNumber, Text: "30"}, events.Value{Kind: events.KindNumber, Text: "1042"})
		l.Commit(g)
		l.Apply(g, logtest.Shards...)
	}
}

func serve(l *logtest.Log) {
	for _, shard := range logtest.Shards {
		l.Add(&events.Floor{Shard: shard, Epoch: l.State.Shard(shard).Epoch, Needs: 1})
		l.Beat(events.Beat{Shard: shard, Health: events.Serving})
	}
}

func TestAReportReadsNoMoreOfALongerLog(t *testing.T) {
	for _, groups := range []int{30, 300} {
		l := logtest.New(t)
		fill(l, groups, 100)
		l.Add(l.State.Snapshot())
		serve(l)
		before := l.Conn.Stats().InBytes
		r := report(t, l, 0, true)
		require.Equal(t, uint64(groups), r.Active.Highest)
		require.Less(t, l.Conn.Stats().InBytes-before, r.Log.Bytes/uint64(groups)*25, "it read more than 25 groups' worth of %d", groups)
	}
}

// cpuTime includes that of the NATS server.
func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkStatus has nearly the most behind the checkpoint that a coordinator lets there be.
func BenchmarkStatus(b *testing.B) {
	for _, transactions := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(transactions), func(b *testing.B) {
			const size, unsaved = 250, 200
			l := logtest.New(b)
			fill(l, transactions/size-unsaved, size)
			l.Add(l.State.Snapshot())
			fill(l, unsaved, size)
			serve(l)
			cpu, read := cpuTime(b), l.Conn.Stats().InBytes
			for b.Loop() {
				require.Equal(b, uint64(transactions/size), report(b, l, 0, true).Active.Highest)
			}
			b.ReportMetric((cpuTime(b)-cpu).Seconds()*1000/float64(b.N), "cpu-ms/op")
			b.ReportMetric(float64(l.Conn.Stats().InBytes-read)/(1<<20)/float64(b.N), "MiB-read/op")
		})
	}
}
