package protocol

import (
	"slices"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/projector"
)

// Knows gives what the log and the queue say of an id, without asking a shard.
// A pending outcome may hide a final one that a shard has from before.
func (m *Machine) Knows(id string) (outcome events.Outcome, known bool) {
	if outcome, known = notUndone(m.state.Shards(), id); known {
		return outcome, true
	}
	for g, member := range m.state.WithID(id) {
		if g.Committed() && member.Ends() {
			return m.decided(g, member), true
		}
		if !m.flights[g.GTID()].finished {
			outcome, known = m.underWay(id, g), true
		}
	}
	if known {
		return outcome, true
	}
	// Several entries may have the id. The choice is fixed, so that a seed replays the same run.
	var first *entry
	for digest, e := range m.queue.entries {
		if e.Transaction.ID == id && (first == nil || slices.Compare(digest[:], first.Transaction.Digest[:]) < 0) {
			first = e
		}
	}
	if first == nil {
		return events.Outcome{}, false
	}
	return m.unfinished(first), true
}

func (m *Machine) decided(g *projector.Group, member projector.Member) events.Outcome {
	if f := m.failure(g.GTID(), member.Intent); f != nil {
		return failedOutcome(member.Transaction.ID, f)
	}
	if !m.flights[g.GTID()].hasAll(member.Intent) {
		return m.underWay(member.Transaction.ID, g)
	}
	outcome, _ := g.Outcome(member)
	return outcome
}

func (m *Machine) underWay(id string, g *projector.Group) events.Outcome {
	for _, part := range g.Parts {
		if why := m.firstUnavailable([]string{part.Shard}); why != nil && !part.Applied {
			return pending(id, why)
		}
	}
	return pending(id, stillRunning())
}

// Settle gives the outcome, without results, of an id that has a home row.
func (m *Machine) Settle(id string, stored *events.Stored) events.Outcome {
	if f := m.failure(stored.Round.GTID, stored.Intent); f != nil {
		return failedOutcome(id, f)
	}
	if m.settled(stored) {
		return events.Outcome{ID: id, State: stored.State(), Error: stored.Error}
	}
	if g := m.state.Group(stored.Round.GTID); g != nil {
		return m.underWay(id, g)
	}
	return pending(id, stillRunning())
}

// Unanswered says why a shard's owner gave no answer.
func (m *Machine) Unanswered(shard string) *events.Error {
	if why := m.firstUnavailable([]string{shard}); why != nil {
		return why
	}
	return &events.Error{Code: events.CodeUnavailable, Shard: shard, Message: "shard " + shard + " did not answer"}
}
