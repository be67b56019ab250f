package projector

import (
	"github.com/lockstep/lockstep/events"
)

// testLog appends each event as a message of its own, and folds it.
type testLog struct {
	*State
	messages []*events.Message
}

// newTestLog has shards a and b taken over.
func newTestLog() *testLog {
	l := &testLog{State: Restore(&events.Origin{})}
	l.add(&events.Takeover{Shard: "a"})
	l.add(&events.Takeover{Shard: "b"})
	return l
}

func (l *testLog) add(event events.Event) []ChangeKind {
	return l.store(events.Message{Writer: 1, Counter: l.Seq + 1, Events: []events.Event{event}})
}

func (l *testLog) store(m events.Message) (kinds []ChangeKind) {
	m.Seq = l.Seq + 1
	l.messages = append(l.messages, &m)
	l.Apply(&m, func(c Change) { kinds = append(kinds, c.Kind) })
	return kinds
}

// transfers is a group of intents that each run a statement on a, their home, and then one on b.
func transfers(count int, plan ...events.Exclusion) *events.Group {
	g := &events.Group{Lane: events.MainLane, Plan: plan}
	for range count {
		g.Transactions = append(g.Transactions, events.Transaction{Home: "a", Statements: []events.Statement{{Shard: "a"}, {Shard: "b"}}})
	}
	return g
}

func (l *testLog) open(spec *events.Group) *Group {
	l.add(spec)
	return l.Group(events.At(l.Seq, 0))
}

// voteOf says that every intent passed, but for those given.
func (l *testLog) voteOf(g *Group, shard string, others ...events.Report) *events.Vote {
	vote := &events.Vote{Shard: shard, Epoch: l.Shard(shard).Epoch, Round: g.Round, Suspect: events.NoSuspect}
	for i := range g.Spec.Transactions {
		vote.Reports = append(vote.Reports, events.Report{Intent: i, Results: []events.Result{{RowsAffected: 1}}})
	}
	for _, report := range others {
		vote.Reports[report.Intent] = report
	}
	return vote
}

func (l *testLog) commit(g *Group) []ChangeKind {
	l.add(l.voteOf(g, "a"))
	l.add(l.voteOf(g, "b"))
	return l.add(&events.Decision{Round: g.Round, Verdict: events.Commit})
}

func (l *testLog) appliedOn(g *Group, shard string) *events.Applied {
	return &events.Applied{Shard: shard, Epoch: l.Shard(shard).Epoch, GTID: g.GTID()}
}
