package round

import (
	"fmt"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/participant/wire"
	"github.com/lockstep/lockstep/projector"
)

const maxMessage = 512

// take records what a statement did.
func (r *run) take(t *task, reply *wire.Reply) error {
	t.result, t.drewID = events.Result{RowsAffected: r.count(t, reply), LastInsertID: reply.InsertID}, drewID(t, reply)
	if reply.Columns != nil {
		if err := r.readRows(t.share, reply.Columns, &t.result); err != nil {
			return err
		}
		t.parsed.Label(len(reply.Columns), func(i int, name string) { t.result.Columns[i] = name })
	}
	return r.record(t)
}

// count gives the rows that a write matched.
func (r *run) count(t *task, reply *wire.Reply) uint64 {
	if t.parsed.Verb != admit.Update {
		return reply.Affected
	}
	if t.share.Runs() {
		r.updated += reply.Affected
	}
	return reply.Matched()
}

// record ends a task that has its result.
func (r *run) record(t *task) error {
	size := projector.ResultSize(&t.result)
	t.share.size += size
	if r.size += size; r.size > events.MaxEventBytes {
		return errOversize
	}
	if t.ExpectRows != nil && *t.ExpectRows != t.result.RowsAffected {
		t.failure = guardFailure(t, t.result.RowsAffected)
	}
	r.settle(t)
	return nil
}

// settle ends a task, and moves what it can into the report, in the intent's order.
func (r *run) settle(ended *task) {
	s := ended.share
	ended.done, r.doomed = true, r.doomed || ended.failure != nil && s.Runs()
	for n := len(s.report.Results); n < len(s.tasks) && s.tasks[n].done && !s.stopped(); n++ {
		t := &s.tasks[n]
		if t.failure != nil {
			s.fail(t, t.failure)
			return
		}
		if t.drewID {
			s.report.Generated = append(s.report.Generated, n)
		}
		s.report.Results = append(s.report.Results, t.result)
	}
}

func names(columns []mysql.Field) []string {
	names := make([]string, len(columns))
	for i := range columns {
		names[i] = string(columns[i].Name)
	}
	return names
}

func (r *run) readRows(s *share, columns []mysql.Field, result *events.Result) error {
	result.Columns, result.Rows = names(columns), [][]events.Value{}
	for size := s.size; size <= events.MaxResultBytes; {
		row, err := r.session.Row(columns)
		if row == nil {
			result.RowsAffected = uint64(len(result.Rows))
			return err
		}
		result.Rows = append(result.Rows, row)
		size += projector.RowSize(row)
	}
	return wire.ErrRowTooLarge
}

// drewID reports whether the reply's id is a new one. An upsert that only
// updates gives the id of the row that it found.
func drewID(t *task, reply *wire.Reply) bool {
	if !t.traits.GeneratesID || reply.InsertID == 0 {
		return false
	}
	upsert := t.parsed.Write != nil && len(t.parsed.Write.Sets) > 0
	return reply.Affected == 1 || reply.Affected > 1 && !upsert
}

// fail records an intent's first failure.
func (s *share) fail(t *task, failure *events.Error) {
	if !s.stopped() {
		failure.Shard, failure.Statement = t.Shard, new(t.index)
		failure.Message = strings.ToValidUTF8(failure.Message[:min(len(failure.Message), maxMessage)], "\uFFFD")
		s.report.Failure = failure
	}
}

func (s *share) refuse(t *task, refusal *events.Error) {
	s.fail(t, &events.Error{Code: refusal.Code, MySQLErrno: refusal.MySQLErrno, Message: fmt.Sprintf("statement %d: %s", t.index, refusal.Message)})
}

func guardFailure(t *task, rows uint64) *events.Error {
	verb := "affected"
	switch t.parsed.Verb {
	case admit.Update:
		verb = "matched"
	case admit.Select:
		verb = "returned"
	}
	return &events.Error{Code: events.CodeExpectRows, Message: fmt.Sprintf("%s %d rows, expected %d", verb, rows, *t.ExpectRows)}
}
