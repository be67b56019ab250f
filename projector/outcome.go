package projector

import (
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/events"
)

// Outcome is what a member's caller is told once the group has ended, or false
// if the intent must join another group. For FateStored, see StoredOutcome.
func (g *Group) Outcome(m Member) (events.Outcome, bool) {
	outcome := events.Outcome{ID: m.Transaction.ID, Error: m.Error}
	switch {
	case m.Fate == events.FateStored:
		outcome = StoredOutcome(m.Transaction, m.Stored)
	case m.Fate == events.FateRejected:
		outcome.State = events.StateRejected
	case !g.Committed() || !m.Ends():
		return events.Outcome{}, false
	case m.Runs():
		outcome.State = events.StateCommitted
		outcome.Results = g.Results(m.Intent)
	default:
		outcome.State = events.StateAborted
	}
	return outcome, true
}

// StoredOutcome answers an intent whose id has a home row. It has no results.
func StoredOutcome(txn *events.Transaction, stored *events.Stored) events.Outcome {
	if stored.Digest == txn.Digest {
		return events.Outcome{ID: txn.ID, State: stored.State(), Error: stored.Error}
	}
	return events.Outcome{ID: txn.ID, State: events.StateRejected, Error: &events.Error{
		Code:       events.CodeIDReused,
		FirstState: stored.State(),
		Message:    fmt.Sprintf("this id belongs to an intent with other statements, whose state is %s", stored.State()),
	}}
}

// Recall rebuilds a round that has ended from its group's record, or gives nil.
// Once its parts have their votes, Results works.
func Recall(r events.Record, round events.Round) *Group {
	spec, ok := r.Event.(*events.Group)
	if !ok {
		return nil
	}
	g := newGroup(r, spec)
	if g != nil {
		g.Round = round
	}
	return g
}

// Results gives the results of an intent that ran, one for each statement.
func (g *Group) Results(intent int) []events.Result {
	if uint(intent) >= uint(len(g.Spec.Transactions)) {
		return nil
	}
	m := Member{events.Exclusion{Intent: intent}, &g.Spec.Transactions[intent]}
	results, _ := g.results(m, make([]events.Result, 0, len(m.Statements())))
	return results
}

// results gathers a member's results from the votes, in statement order. It
// stops at the first statement that has none, and gives that shard's report.
func (g *Group) results(m Member, into []events.Result) ([]events.Result, *events.Report) {
	type cursor struct {
		shard  string
		report *events.Report
		next   int
	}
	cursors := make([]cursor, 0, 4)
	for _, st := range m.Statements() {
		i := slices.IndexFunc(cursors, func(c cursor) bool { return c.shard == st.Shard })
		if i < 0 {
			i = len(cursors)
			cursors = append(cursors, cursor{shard: st.Shard, report: ReportOf(g.Part(st.Shard).Vote, m.Intent)})
		}
		c := &cursors[i]
		if c.report == nil || c.next == len(c.report.Results) {
			return into, c.report
		}
		into = append(into, c.report.Results[c.next])
		c.next++
	}
	return into, nil
}

// ResultSize is how many bytes a result adds to an outcome's JSON, short of a
// few for punctuation.
func ResultSize(r *events.Result) int {
	size := len(`{"rows_affected":0},`)
	for _, name := range r.Columns {
		size += len(name) + len(`"",`)
	}
	for _, row := range r.Rows {
		size += RowSize(row)
	}
	return size
}

// RowSize is how many bytes a row adds to an outcome's JSON.
func RowSize(row []events.Value) int {
	size := len("[]")
	for _, cell := range row {
		size += cell.JSONSize() + len(",")
	}
	return size
}

// TooLarge is the failure of the statement at which an intent's results pass their limit.
func TooLarge(shard string, statement int) *events.Error {
	return &events.Error{
		Code: events.CodeTooLarge, Shard: shard, Statement: &statement,
		Message: fmt.Sprintf("the intent's results are larger than %d KiB; select fewer rows or columns", events.MaxResultBytes>>10),
	}
}
