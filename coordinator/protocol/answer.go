package protocol

import (
	"fmt"
	"maps"
	"slices"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/projector"
)

func pending(id string, why *events.Error) events.Outcome {
	return events.Outcome{ID: id, State: events.StatePending, Error: why}
}

// answer is an entry's last.
func (m *Machine) answer(e *entry, a Answer) {
	a.Callers = m.queue.remove(e)
	m.out.Answers = append(m.out.Answers, a)
}

func (m *Machine) answerStored(e *entry, stored *events.Stored) {
	a := Answer{Outcome: projector.StoredOutcome(&e.Transaction, stored), Private: e.Interactive, Unapplied: !m.settled(stored)}
	if a.Outcome.State == events.StateCommitted {
		a.Earlier = stored
	}
	m.answer(e, a)
}

// settled reports whether all of its shards have the commit that wrote a home row.
func (m *Machine) settled(stored *events.Stored) bool {
	f := m.flights[stored.Round.GTID]
	return stored.Round.GTID.Seq() <= m.state.Seq && (f == nil || f.hasAll(stored.Intent))
}

// sweep answers the callers that have waited long enough, or that wait for an
// operator. Their intents go on.
func (m *Machine) sweep() {
	if m.now.Sub(m.swept) < timing.Check {
		return
	}
	m.swept = m.now
	failed, shards := m.failed(), m.state.Shards()
	m.answerWaiting(func(e *entry) (Answer, bool) {
		if outcome, ok := failed[e.Transaction.Digest]; ok {
			return Answer{Outcome: outcome}, true
		}
		if outcome, ok := notUndone(shards, e.Transaction.ID); ok {
			return Answer{Outcome: outcome}, true
		}
		for _, shard := range e.Shards {
			if why := m.NeedsOperator(shard); why != nil && e.flight == nil {
				return Answer{Outcome: pending(e.Transaction.ID, why)}, true
			}
		}
		if a, ok := m.lateCommit(e); ok || m.waited(e) < timing.Patience {
			return a, ok
		}
		return Answer{Outcome: m.unfinished(e)}, true
	})
}

// Leave tells every caller to ask again.
func (m *Machine) Leave() {
	m.answerWaiting(func(e *entry) (Answer, bool) {
		return Answer{Outcome: pending(e.Transaction.ID, &events.Error{Code: events.CodeUnavailable, Message: "the coordinator is stopping"})}, true
	})
	m.answerUndone(0)
	m.queue.waiting = nil
	m.flushReleases()
}

func (m *Machine) answerWaiting(answerOf func(*entry) (Answer, bool)) {
	due := map[events.Digest]Answer{}
	for digest, e := range m.queue.entries {
		if len(e.callers) == 0 {
			continue
		}
		if a, ok := answerOf(e); ok {
			due[digest] = a
		}
	}
	// Sorted, so that a seed replays the same run.
	for _, digest := range slices.SortedFunc(maps.Keys(due), func(a, b events.Digest) int { return slices.Compare(a[:], b[:]) }) {
		a := due[digest]
		a.Callers = m.queue.takeCallers(m.queue.entries[digest])
		m.out.Answers = append(m.out.Answers, a)
	}
}

// unfinished says why an entry has no outcome yet.
func (m *Machine) unfinished(e *entry) events.Outcome {
	shards := m.survey()
	if e.flight == nil {
		shards.place(e)
	}
	why := m.firstUnavailable(slices.Concat(e.Shards, shards.asked(&e.Transaction)))
	switch {
	case why != nil:
	case e.held != nil && e.stored == nil:
		why = e.held
	case e.flight != nil || e.stored != nil:
		why = stillRunning()
	default:
		why = &events.Error{Code: events.CodeOverloaded, Message: "the intent is waiting for its turn"}
	}
	return pending(e.Transaction.ID, why)
}

func stillRunning() *events.Error {
	return &events.Error{Code: events.CodeUnavailable, Message: "the intent is under way"}
}

func (m *Machine) firstUnavailable(shards []string) *events.Error {
	for _, shard := range shards {
		if why := m.NeedsOperator(shard); why != nil {
			return why
		}
		beat := m.latest(shard)
		if beat.Health == events.Serving {
			continue
		}
		message := fmt.Sprintf("shard %s is %s", shard, beat.Health)
		// The detail of a failure is its evidence, which the log is about to have.
		if beat.Detail != "" && beat.Health != events.Broken {
			message += ": " + beat.Detail
		}
		return &events.Error{Code: events.CodeUnavailable, Shard: shard, Message: message}
	}
	return nil
}
