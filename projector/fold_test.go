package projector

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
)

func changes(kinds ...ChangeKind) []ChangeKind { return kinds }

func TestGroupFromOpenToRelease(t *testing.T) {
	l := newTestLog()
	g := l.open(transfers(1))
	commit, release := &events.Decision{Round: g.Round, Verdict: events.Commit}, &events.Release{GTID: g.GTID()}
	xa := l.voteOf(g, "b")
	xa.XA = true
	prepared := &events.Prepared{Shard: "b", Epoch: xa.Epoch, Round: g.Round}
	for _, step := range []struct {
		what  string
		event events.Event
		want  []ChangeKind
	}{
		{"a vote", l.voteOf(g, "a"), changes(Voted)},
		{"a second vote", l.voteOf(g, "a"), nil},
		{"commit without every vote", commit, nil},
		{"prepared before the vote", prepared, nil},
		{"an XA vote", xa, changes(Voted)},
		{"commit before prepared", commit, nil},
		{"prepared", prepared, changes(Voted)},
		{"applied before the commit", l.appliedOn(g, "a"), nil},
		{"commit", commit, changes(Committed)},
		{"abort after the commit", g.Abort("late"), nil},
		{"applied on a", l.appliedOn(g, "a"), changes(Applied)},
		{"release too early", release, nil},
		{"applied on b", l.appliedOn(g, "b"), changes(Applied)},
		{"release", release, changes(Released)},
	} {
		require.Equal(t, step.want, l.add(step.event), step.what)
	}
	assert.Empty(t, l.Groups())
}

func TestFirstDecisionOfARoundCounts(t *testing.T) {
	l := newTestLog()
	g := l.open(transfers(2))
	vote, abort := l.voteOf(g, "a"), g.Abort("")
	plan := events.Plan{{Intent: 1, Fate: events.FateDeferred}}
	l.add(l.voteOf(g, "b"))
	assert.Equal(t, changes(Retried), l.add(&events.Decision{Round: g.Round, Verdict: events.NextRound, Plan: plan}))
	assert.Empty(t, l.add(abort))
	assert.Empty(t, l.add(vote))
	assert.Equal(t, Attempt{Round: events.Round{GTID: g.GTID(), N: 1}, Spec: g.Spec, Plan: plan}, g.Attempt)
	assert.Equal(t, []Part{{Shard: "a"}, {Shard: "b"}}, g.Parts)

	stalled := l.voteOf(g, "a")
	stalled.Stall = events.StallBusy
	l.add(stalled)
	assert.Empty(t, l.commit(g))
	assert.Equal(t, changes(Aborted), l.add(g.Abort("")))
	assert.Empty(t, l.Groups())
}

func TestGroupsOutOfShapeDoNotCount(t *testing.T) {
	deferred := events.Exclusion{Fate: events.FateDeferred}
	for what, spec := range map[string]*events.Group{
		"no intent":         transfers(0),
		"no such intent":    transfers(1, events.Exclusion{Intent: 1, Fate: events.FateDeferred}),
		"two fates":         transfers(1, deferred, deferred),
		"unknown fate":      transfers(1, events.Exclusion{Fate: 99}),
		"no reason":         transfers(1, events.Exclusion{Fate: events.FateAborted}),
		"no row":            transfers(1, events.Exclusion{Fate: events.FateStored}),
		"no such statement": transfers(1, events.Exclusion{Fate: events.FateWitness, Error: &events.Error{Statement: new(2)}}),
	} {
		assert.Empty(t, newTestLog().add(spec), what)
	}
}

func TestTakeoverAbortsTheUndecidedAndEndsTheEpoch(t *testing.T) {
	l := newTestLog()
	committed := l.open(transfers(1))
	l.commit(committed)
	l.open(transfers(1))
	elsewhere := l.open(&events.Group{Transactions: []events.Transaction{{Home: "a"}}})
	old := l.Shard("b").Epoch

	takeover := &events.Takeover{Shard: "b", Replaces: old}
	assert.Equal(t, changes(Aborted, TakenOver), l.add(takeover))
	assert.Equal(t, events.At(l.Seq, 0), l.Shard("b").Epoch)
	assert.Equal(t, []*Group{committed, elsewhere}, l.Groups())

	for _, stale := range []events.Event{
		takeover,
		&events.Vote{Shard: "b", Epoch: old, Round: l.open(transfers(1)).Round},
		&events.Applied{Shard: "b", Epoch: old, GTID: committed.GTID()},
		&events.Floor{Shard: "b", Epoch: old},
		&events.Failed{Shard: "b", Epoch: old},
		&events.Floor{Shard: "never taken over"},
	} {
		assert.Empty(t, l.add(stale), "%#v", stale)
	}
}

func TestFailureStandsUntilTheNextFloor(t *testing.T) {
	l := newTestLog()
	failed := &events.Failed{Shard: "a", Epoch: l.Shard("a").Epoch}
	l.add(failed)
	l.add(&events.Takeover{Shard: "a", Replaces: failed.Epoch})
	assert.Same(t, failed, l.Shard("a").Failure)
	l.add(&events.Floor{Shard: "a", Epoch: l.Shard("a").Epoch, Needs: 1})
	assert.Nil(t, l.Shard("a").Failure)
}

func TestCopiesOfAMessageDoNotCount(t *testing.T) {
	l := newTestLog()
	send := func(writer events.WriterID, counter uint64) []ChangeKind {
		return l.store(events.Message{Writer: writer, Counter: counter, Events: []events.Event{transfers(1)}})
	}
	assert.Equal(t, changes(Opened), send(2, 5))
	assert.Empty(t, send(2, 5))
	assert.Empty(t, send(2, 4))
	assert.Equal(t, changes(Opened), send(3, 1))
}

func TestCheckpointRestoresTheState(t *testing.T) {
	l := newTestLog()
	l.add(l.open(transfers(1)).Abort(""))
	g := l.open(transfers(1))
	l.commit(g)
	l.add(l.appliedOn(g, "b"))
	l.add(&events.Takeover{Shard: "b", Replaces: l.Shard("b").Epoch})
	l.add(l.voteOf(l.open(transfers(2)), "a"))

	checkpoint := l.Snapshot()
	require.Equal(t, changes(Checkpointed), l.add(checkpoint))
	origin := &events.Origin{At: l.CheckpointAt, Checkpoint: *checkpoint}
	for _, at := range checkpoint.Trail {
		origin.Records = append(origin.Records, l.messages[at.Seq()-1].Record(at.Index()))
	}
	restored := Restore(origin)
	restored.Apply(l.messages[checkpoint.Through], func(Change) {})
	assert.Equal(t, l.State, restored)
	assert.Empty(t, l.add(checkpoint), "it is no newer")

	l.add(&events.Floor{Shard: "a", Epoch: l.Shard("a").Epoch, Needs: l.Seq})
	assert.Zero(t, l.Needed(), "b has no floor")
	l.add(&events.Floor{Shard: "b", Epoch: l.Shard("b").Epoch, Needs: l.Seq})
	assert.Equal(t, g.GTID().Seq(), l.Needed())
}

// BenchmarkFold takes groups of one from open to release, many to a message.
func BenchmarkFold(b *testing.B) {
	const groups = 256
	l := newTestLog()
	start := l.Snapshot()
	var messages [7]events.Message
	for i := range groups {
		g := newGroup(events.Record{Position: events.At(l.Seq+1, i)}, transfers(1))
		for step, event := range [...]events.Event{
			g.Spec, l.voteOf(g, "a"), l.voteOf(g, "b"), &events.Decision{Round: g.Round, Verdict: events.Commit},
			l.appliedOn(g, "a"), l.appliedOn(g, "b"), &events.Release{GTID: g.GTID()},
		} {
			m := &messages[step]
			m.Seq, m.Writer, m.Counter, m.Events = l.Seq+uint64(step+1), 2, uint64(step+1), append(m.Events, event)
		}
	}
	released := 0
	for b.Loop() {
		state := Restore(&events.Origin{Checkpoint: *start})
		for i := range messages {
			state.Apply(&messages[i], func(c Change) {
				if c.Kind == Released {
					released++
				}
			})
		}
	}
	require.Equal(b, groups*b.N, released)
	b.ReportMetric(float64(released)/b.Elapsed().Seconds(), "groups/s")
}

func TestACheckpointThatMayLackAPieceDoesNotCount(t *testing.T) {
	s := Restore(&events.Origin{})
	apply := func(m events.Message) {
		m.Seq, m.Writer, m.Counter = s.Seq+1, 1, s.Seq+1
		s.Apply(&m, func(Change) {})
	}
	endsAfter := func(through uint64) events.Message {
		return events.Message{Events: []events.Event{&events.CheckpointPiece{Through: through, Needs: through + 1, Offset: 1, Last: true}}}
	}
	apply(events.Message{})
	apply(events.Message{Skip: &events.Skip{}})
	apply(endsAfter(1))
	assert.Zero(t, s.CheckpointAt)
	apply(endsAfter(2))
	assert.Equal(t, events.At(4, 0), s.CheckpointAt)
}
