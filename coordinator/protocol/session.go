package protocol

import (
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
)

// Commit logs an interactive transaction, whose statements have run on r.Shards.
// It is never tried again: its caller is told that it was aborted.
func (m *Machine) Commit(now time.Time, r *Request) {
	m.now = now
	if m.logFull {
		m.out.Answers = append(m.out.Answers, Answer{Outcome: aborted(r.Transaction.ID, logIsFull), Callers: []Caller{r.Caller}, Private: true})
		return
	}
	e := m.queue.hold(r)
	m.queue.addCaller(now, e, r.Caller)
	m.joinWave(e)
}

// RolledBack is the cause kept for an interactive transaction that was aborted.
func RolledBack(why string) *events.Error {
	return &events.Error{Code: events.CodeSQL, MySQLErrno: events.ErrnoRetry, Message: why}
}

func aborted(id, why string) events.Outcome {
	return events.Outcome{ID: id, State: events.StateAborted, Error: RolledBack(why)}
}

// sessionAborted has the abort stored, as a caller that
// heard nothing can only ask for the id. Every coordinator does, since the
// group's owner may be gone.
func (m *Machine) sessionAborted(f *flight, again []*entry, cause events.Event) {
	g := f.group
	fate := g.Member(0).Fate
	if fate == events.FateStored {
		return
	}
	txn, why := g.Spec.Transactions[0], "a shard changed hands"
	if d, decided := cause.(*events.Decision); decided {
		why = d.Reason
	}
	if fate == events.FateDeferred {
		why = "another transaction may have the id " + txn.ID
	}
	for _, e := range again {
		m.answerAborted(f, e, why)
	}
	m.Submit(m.now, &Request{Transaction: txn, Interactive: true, Abort: RolledBack(why)})
}

// waited is how much of its callers' patience an entry has used. An intent is simply sent again, but
// an interactive caller who is given up on is left in doubt. So that waits for as long as its commit moves.
func (m *Machine) waited(e *entry) time.Duration {
	if f := e.flight; f != nil && f.lane == events.SessionLane {
		return m.standstill(f)
	}
	return m.now.Sub(e.asked)
}

// lateCommit is the answer to an interactive caller whose commit is decided, but slow to be applied.
func (m *Machine) lateCommit(e *entry) (Answer, bool) {
	f := e.flight
	if f == nil || f.lane != events.SessionLane || f.group == nil || !f.group.Committed() || m.now.Sub(f.moved) < timing.Lost {
		return Answer{}, false
	}
	outcome, _ := f.group.Outcome(f.group.Member(0))
	return Answer{Outcome: outcome, Unapplied: true, Private: true}, true
}

// Snapshot asks every shard to open a view for a reader.
func (m *Machine) Snapshot(reader events.Key) {
	if m.readers = append(m.readers, reader); !m.snapping {
		m.snap()
	}
}

// maxReaders keeps a Snapshot within one message.
const maxReaders = 16 << 10

// snap keeps one event in flight, so that readers that arrive together share the next.
func (m *Machine) snap() {
	if m.snapping = len(m.readers) > 0; m.snapping {
		n := min(len(m.readers), maxReaders)
		m.append(&events.Snapshot{Readers: m.readers[:n:n]})
		m.readers = m.readers[n:]
	}
}

// Owner gives the epoch of a shard's owner, and why that cannot take statements now, if so.
func (m *Machine) Owner(shard string) (events.Position, *events.Error) {
	epoch := m.state.Shard(shard).Epoch
	if m.latest(shard).Health == events.Stalled {
		return epoch, nil
	}
	return epoch, m.firstUnavailable([]string{shard})
}

// Deposed reports whether a shard's owner of that epoch has lost its transactions.
func (m *Machine) Deposed(shard string, epoch events.Position) bool {
	return m.state.Shard(shard).Epoch != epoch || gone(m.latest(shard).Health) || m.NeedsOperator(shard) != nil
}

// Offered takes a shard's vote on a one-phase round.
func (m *Machine) Offered(now time.Time, vote *events.Vote) {
	m.now = now
	m.offers.Hear(vote)
	if f := m.flights[vote.Round.GTID]; f != nil {
		m.decideOnOffers(f)
	}
}

// decideOnOffers commits a one-phase round once each shard that wrote has done so.
func (m *Machine) decideOnOffers(f *flight) {
	if !f.own || f.decided {
		return
	}
	d := m.offers.Judge(m.state, f.group.Round)
	if d != nil && !slices.ContainsFunc(d.Votes, func(v events.Vote) bool { return v.Wrote && !slices.Contains(f.hinted, v.Shard) }) {
		m.decide(f, d)
	}
}
