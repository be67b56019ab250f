package round

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/participant/wire"
	"github.com/lockstep/lockstep/projector"
)

const (
	// batchBytes bounds what is sent at once, and so what is sent again after an
	// error. The server also copies the rest of a batch for each statement.
	batchBytes = 16 << 10
	maxMessage = 512
)

// play runs steps, many to a round trip. An intent's own failure goes into its
// report; any other ends the run.
func (r *run) play(steps []step) error {
	var sql []byte
	var batch []*step
	for len(steps) > 0 {
		sql, batch = r.fill(sql[:0], batch[:0], steps)
		if len(batch) == 0 {
			break
		}
		if err := r.exchange(sql, batch); err != nil {
			return err
		}
		for &steps[0] != r.current {
			steps = steps[1:]
		}
		steps = steps[1:]
	}
	return nil
}

func (r *run) fill(sql []byte, batch []*step, steps []step) ([]byte, []*step) {
	for i := 0; i < len(steps) && len(sql) < batchBytes; i++ {
		s := &steps[i]
		if s.moot() {
			continue
		}
		if len(batch) > 0 {
			sql = append(sql, ';')
		}
		sql, batch = r.appendStep(sql, s), append(batch, s)
		// With no short time limit, what follows a failed guard could wait for long, and for nothing.
		if r.limits.statement == 0 && r.redo == nil && s.kind == statement && s.task.ExpectRows != nil {
			break
		}
	}
	return sql, batch
}

// exchange sends a batch and reads its replies, up to the first error.
func (r *run) exchange(sql []byte, batch []*step) error {
	r.await(batch[0])
	if err := r.session.Send(sql); err != nil {
		return err
	}
	for i, s := range batch {
		r.await(s)
		reply, err := r.session.Next()
		if err == nil && s.kind == statement {
			err = r.take(s.share, s.task, &reply)
		}
		if s.kind == statement && ownFault(err) {
			s.share.fail(s.task, sqlFailure(err))
			return r.checkStillOpen()
		}
		if err != nil {
			return err
		}
		if r.session.More() != (i < len(batch)-1) {
			return errors.New("the server read a batch as another number of statements")
		}
	}
	return nil
}

func (r *run) await(s *step) {
	idle := r.limits.chore
	if r.current = s; s.kind == statement {
		idle = r.limits.statement
	}
	r.session.Limit(idle, r.limits.deadline)
}

// checkStillOpen catches an error that took back more than its own statement.
func (r *run) checkStillOpen() error {
	r.session.Limit(r.limits.chore, r.limits.deadline)
	if err := r.session.Ping(); err != nil || r.session.InTransaction() {
		return err
	}
	if !r.wrote && r.size == 0 {
		return nil // nothing came before that could have been lost
	}
	return errRolledBack
}

// take records what a statement did.
func (r *run) take(s *share, t *task, reply *wire.Reply) error {
	result := events.Result{RowsAffected: reply.Affected, LastInsertID: reply.InsertID}
	if t.parsed.Verb == admit.Update {
		if result.RowsAffected = reply.Matched(); s.Runs() {
			r.updated += reply.Affected
		}
	}
	if reply.Columns != nil {
		if err := r.readRows(s, reply.Columns, &result); err != nil {
			return err
		}
	}
	size := projector.ResultSize(&result)
	s.size += size
	if r.size += size; r.size > events.MaxEventBytes {
		return errOversize
	}
	switch {
	case s.stopped():
	case t.ExpectRows != nil && *t.ExpectRows != result.RowsAffected:
		s.fail(t, guardFailure(t, result.RowsAffected))
	default:
		if drewID(t, reply) {
			s.report.Generated = append(s.report.Generated, len(s.report.Results))
		}
		s.report.Results = append(s.report.Results, result)
	}
	return nil
}

func (r *run) readRows(s *share, columns []mysql.Field, result *events.Result) error {
	result.Columns, result.Rows = make([]string, len(columns)), [][]events.Value{}
	for i := range columns {
		result.Columns[i] = string(columns[i].Name)
	}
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
