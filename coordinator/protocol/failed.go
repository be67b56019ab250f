package protocol

import (
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/projector"
)

// explain describes a shard's failure to a caller. The evidence of a replay or
// an undo is for operators alone, as it may quote any transaction's rows.
func explain(f *events.Failed) string {
	cause := "its rows or its schema are not as the log expects"
	if f.Code == events.CodeDataLost {
		cause = f.Evidence
	}
	return fmt.Sprintf("shard %s is failed with %s, and needs an operator (see `lockstep resolve --shard %[1]s`): %[3]s", f.Shard, f.Code, cause)
}

func failedOutcome(id string, f *events.Failed) events.Outcome {
	return events.Outcome{ID: id, State: events.StateFailed, Error: &events.Error{Code: f.Code, Shard: f.Shard, Message: explain(f)}}
}

// NeedsOperator says so if a shard has failed, in which case waiting for it is of no use. Else it gives nil.
func (m *Machine) NeedsOperator(name string) *events.Error {
	shard := m.state.Shard(name)
	f := shard.Failure
	accepted := func(a events.Accept) bool { return a.GTID == f.GTID && a.Code == f.Code && a.Loss == f.Loss }
	if f == nil || slices.ContainsFunc(shard.Accepted, accepted) {
		return nil
	}
	return &events.Error{Code: events.CodeUnavailable, Shard: name, Message: explain(f)}
}

// failure is why a committed transaction needs an operator, or nil: a shard has
// lost its group, or has failed before it applied that.
func (m *Machine) failure(gtid events.Position, intent int) *events.Failed {
	flight := m.flights[gtid]
	for _, shard := range m.state.Shards() {
		f := shard.Failure
		if f == nil || flight == nil && f.GTID != gtid {
			continue
		}
		if flight == nil || flight.group.Committed() && flight.group.Touches(intent, f.Shard) && (f.GTID == gtid || !flight.has(f.Shard)) {
			return f
		}
	}
	return nil
}

// failed gives the outcomes of the intents in open groups that need an operator.
func (m *Machine) failed() map[events.Digest]events.Outcome {
	var groups []*projector.Group
	failing := false
	for _, shard := range m.state.Shards() {
		if shard.Failure == nil {
			continue
		}
		failing = true
		if g := m.state.Group(shard.Failure.GTID); g != nil {
			groups = append(groups, g)
		}
	}
	if !failing {
		return nil
	}
	outcomes := map[events.Digest]events.Outcome{}
	for _, g := range append(groups, m.state.Unapplied()...) {
		for member := range g.Members() {
			if f := m.failure(g.GTID(), member.Intent); f != nil && member.Ends() {
				outcomes[member.Transaction.Digest] = failedOutcome(member.Transaction.ID, f)
			}
		}
	}
	return outcomes
}
