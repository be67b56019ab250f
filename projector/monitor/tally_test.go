package monitor

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/projector"
)

// commitOf is the commit, 4 ms after its logging, of a group with a transaction on each list of shards.
func commitOf(decision *events.Decision, plan events.Plan, transactions ...[]string) projector.Change {
	spec := &events.Group{Plan: plan}
	for _, shards := range transactions {
		txn := events.Transaction{Home: shards[0]}
		for _, shard := range shards {
			txn.Statements = append(txn.Statements, events.Statement{Shard: shard})
		}
		spec.Transactions = append(spec.Transactions, txn)
	}
	logged := time.Unix(1000, 0)
	g := projector.Recall(events.Record{Time: logged, Event: spec}, events.Round{})
	for i := range g.Parts {
		g.Parts[i].Vote = &events.Vote{Reports: make([]events.Report, len(transactions))}
	}
	return projector.Change{Kind: projector.Committed, Group: g, Record: events.Record{Time: logged.Add(4 * time.Millisecond), Event: decision}}
}

func TestCommitsAreCountedByModeAndBySecond(t *testing.T) {
	m := &Monitor{tally: newTally()}
	aborted := events.Plan{{Intent: 2, Fate: events.FateAborted, Error: &events.Error{}}}
	m.tally.count(commitOf(&events.Decision{}, aborted, []string{"a", "a"}, []string{"a", "b", "a"}, []string{"b"}))
	m.tally.count(commitOf(&events.Decision{Votes: make([]events.Vote, 3)}, nil, []string{"a", "b", "c"}, []string{"b", "c"}))

	for mode, want := range []float64{single: 1, twoPhase: 1, onePhase: 2} {
		require.InDelta(t, want*0.004, m.tally.commitTime[mode].sum, 1e-9, modeNames[mode])
	}
	require.Equal(t, []uint64{1, 2, 1, 0}, m.tally.participants.hits[:4])
	require.Equal(t, Point{Time: 1000, Committed: 4, Aborted: 1, MeanMillis: 4}, m.Series(time.Unix(1001, 0))[seriesLength-1])
	require.Equal(t, 4, m.Series(time.Unix(1000+seriesLength, 0))[0].Committed)
	for _, p := range m.Series(time.Unix(1001+seriesLength, 0)) {
		require.Zero(t, p.Committed)
	}
}

// BenchmarkTally gives what metrics add to a group of 256 transfers.
func BenchmarkTally(b *testing.B) {
	t, change := newTally(), commitOf(&events.Decision{}, nil, slices.Repeat([][]string{{"a", "b"}}, 256)...)
	for b.Loop() {
		t.count(change)
	}
}
