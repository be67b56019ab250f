package projector

import (
	"iter"
	"slices"

	"github.com/lockstep/lockstep/events"
)

// Attempt is all that a shard needs to run a round. A copy never changes, so
// it may leave the goroutine that folds.
type Attempt struct {
	Round events.Round
	Spec  *events.Group
	Plan  events.Plan
}

// Member is one intent of a round, with its fate; a zero Fate means that it runs.
type Member struct {
	events.Exclusion
	Transaction *events.Transaction
}

// Members yields every intent of the group, in order.
func (a Attempt) Members() iter.Seq[Member] {
	return func(yield func(Member) bool) {
		plan := a.Plan
		for i := range a.Spec.Transactions {
			m := Member{Exclusion: events.Exclusion{Intent: i}, Transaction: &a.Spec.Transactions[i]}
			if len(plan) > 0 && plan[0].Intent == i {
				m.Exclusion, plan = plan[0], plan[1:]
			}
			if !yield(m) {
				return
			}
		}
	}
}

// Member gives one intent of the group.
func (a Attempt) Member(intent int) Member {
	m := Member{Exclusion: events.Exclusion{Intent: intent}, Transaction: &a.Spec.Transactions[intent]}
	if i, found := slices.BinarySearchFunc(a.Plan, intent, func(x events.Exclusion, want int) int { return x.Intent - want }); found {
		m.Exclusion = a.Plan[i]
	}
	return m
}

// Stored is the outcome row that a commit of the round gives a member that Ends.
func (a Attempt) Stored(m Member) events.Stored {
	return events.Stored{Digest: m.Transaction.Digest, Round: a.Round, Intent: m.Intent, Clock: a.Spec.Clock, Error: m.Error}
}

// Touches reports whether one of the group's transactions involves a shard.
func (a Attempt) Touches(intent int, shard string) bool {
	txn := &a.Spec.Transactions[intent]
	return txn.Home == shard || slices.Contains(a.Spec.Shards, shard) ||
		slices.ContainsFunc(txn.Statements, func(s events.Statement) bool { return s.Shard == shard })
}

// Runs reports whether a commit of the round commits the intent.
func (m Member) Runs() bool { return m.Fate == 0 }

// Ends reports whether the round writes the intent's home row.
func (m Member) Ends() bool { return m.Runs() || m.Fate.Aborts() }

// Statements is what the round runs of the intent, on all shards. A witness
// runs all that came before its failure, so that its reason is the first one.
func (m Member) Statements() []events.Statement {
	switch {
	case m.Runs():
		return m.Transaction.Statements
	case m.Fate == events.FateWitness:
		return m.Transaction.Statements[:*m.Error.Statement+1]
	}
	return nil
}

// ReportOf finds an intent's report in a vote, which may be nil.
func ReportOf(vote *events.Vote, intent int) *events.Report {
	if vote == nil {
		return nil
	}
	// Usually every intent has a report.
	if uint(intent) < uint(len(vote.Reports)) && vote.Reports[intent].Intent == intent {
		return &vote.Reports[intent]
	}
	i, found := slices.BinarySearchFunc(vote.Reports, intent, func(r events.Report, want int) int { return r.Intent - want })
	if !found {
		return nil
	}
	return &vote.Reports[i]
}
