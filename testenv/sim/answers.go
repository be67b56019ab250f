package sim

import (
	"slices"

	"github.com/lockstep/lockstep/coordinator/protocol"
	"github.com/lockstep/lockstep/events"
)

// told checks an outcome that anyone may hear: an answer, a status or a publication.
// As each must be the id's one end in the log, they all agree.
func (o *oracle) told(outcome events.Outcome) {
	state := outcome.State
	switch {
	case state == events.StateRejected && outcome.Error.Code == events.CodeIDReused:
		state = outcome.Error.FirstState
	case state == events.StateFailed && !o.c.shard(outcome.Error.Shard).mayFail(outcome.Error.Message):
		o.c.violate(NoFalseAlarm, "%s is failed: %v", outcome.ID, outcome.Error)
	}
	if state != events.StateCommitted && state != events.StateAborted {
		return
	}
	end, ended := o.ends[outcome.ID]
	switch {
	case !ended:
		o.c.violate(TrueAnswer, "%s is said to be %s, but the log has not ended it", outcome.ID, state)
		return
	case end.Runs() != (state == events.StateCommitted), outcome.State == events.StateAborted && outcome.Error.Code != end.Error.Code:
		o.c.violate(SameOutcome, "%s is said to be %s (%v), but ended with %v", outcome.ID, state, outcome.Error, end.Error)
	case outcome.Results != nil && !sameResults(outcome.Results, end.group.Results(end.Intent)):
		o.c.violate(TrueAnswer, "%s is given results that are not those of its commit", outcome.ID)
	}
	// Whatever the caller reads next must show it.
	o.checkApplied(end.commit, end.Transaction.Home, TrueAnswer)
	if end.Runs() {
		o.acknowledge(events.Branch{Round: end.group.Round})
		for _, shard := range end.group.Spec.Shards {
			o.checkApplied(end.commit, shard, TrueAnswer)
		}
		for _, st := range end.Transaction.Statements {
			o.checkApplied(end.commit, st.Shard, TrueAnswer)
		}
	}
}

// answered checks that an outcome is the right one for a request.
func (o *oracle) answered(r *request, a protocol.Answer) {
	id, outcome := r.Transaction.ID, a.Outcome
	end, ended := o.ends[id]
	same := ended && end.Transaction.Digest == r.Transaction.Digest
	right := outcome.ID == id
	switch {
	case outcome.State == events.StatePending, outcome.State == events.StateFailed:
	case outcome.State == events.StateCommitted && a.Earlier != nil:
		o.c.took(storedAnswer, "client")
		right = right && same && a.Earlier.Round == end.group.Round && a.Earlier.Intent == end.Intent
	case outcome.State == events.StateCommitted:
		right = right && same && len(outcome.Results) == len(r.Transaction.Statements)
	case outcome.State == events.StateAborted:
		right = right && same
	case outcome.Error.Code == events.CodeIDReused:
		o.c.took(idReused, "client")
		right = right && ended && !same
	default:
		o.c.took(intentRefused, "client")
		right = right && slices.ContainsFunc(r.Transaction.Statements, func(st events.Statement) bool { return st.SQL == opRefused })
	}
	if !right {
		o.c.violate(TrueAnswer, "%s is answered %s (%v)", describeTransaction(&r.Transaction), outcome.State, outcome.Error)
	}
}
