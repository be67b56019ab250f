package round

import (
	"cmp"
	"errors"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/participant/wire"
)

// batchBytes bounds what is sent at once, and so what is sent again after an
// error. The server also copies the rest of a batch for each statement.
const batchBytes = 16 << 10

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
		if !r.due(s) {
			continue
		}
		if len(batch) > 0 {
			sql = append(sql, ';')
		}
		sql, batch = r.appendStep(sql, s), append(batch, s)
		if s.kind == probe {
			break
		}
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
	var miscount error
	for i, s := range batch {
		r.await(s)
		switch err := r.receive(s); {
		case errors.Is(err, errMiscount):
			miscount = err
		case ownFault(err) && (s.task != nil || s.tasks != nil):
			r.blame(s, err)
			return cmp.Or(r.checkStillOpen(), miscount)
		case err != nil:
			return err
		}
		if r.session.More() != (i < len(batch)-1) {
			return errors.New("the server read a batch as another number of statements")
		}
	}
	return miscount
}

func (r *run) await(s *step) {
	idle := r.limits.chore
	if r.current = s; s.task != nil || s.tasks != nil {
		idle = r.limits.statement + timing.SharedPerTask*time.Duration(len(s.tasks))
	}
	r.session.Limit(idle, r.limits.deadline)
}

func (r *run) receive(s *step) error {
	began := time.Now()
	reply, err := r.replyTo(s)
	if err != nil {
		return err
	}
	switch s.kind {
	case statement:
		return cmp.Or(r.take(s.task, &reply), r.pace(s.task, time.Since(began)))
	case fused:
		return r.takeFused(s.tasks, &reply)
	case probe:
		return r.takeProbe(s.tasks, &reply)
	case readStride:
		return r.eachRow(&reply, func(_ []events.Value, stride uint64) error { r.stride = stride; return nil })
	}
	return nil
}

// replyTo reads a step's reply, past those that only prepare for it.
func (r *run) replyTo(s *step) (wire.Reply, error) {
	for i := 0; s.kind == statement && s.task.prepared && i < admit.PreparedReplies; i++ {
		_, err := r.session.Next()
		if err != nil {
			return wire.Reply{}, err
		}
	}
	return r.session.Next()
}

// pace ends a shared round that one kind of statement drags out, though each is within its limit.
func (r *run) pace(t *task, took time.Duration) error {
	switch slow := took > r.limits.sluggish && r.limits.statement > 0; {
	case slow && t.parsed == r.sluggish:
		if r.slowRuns++; r.slowRuns >= sluggishRuns {
			return errSluggish
		}
	case slow:
		r.sluggish, r.slowRuns = t.parsed, 1
	case t.parsed == r.sluggish:
		r.slowRuns = 0
	}
	return nil
}

// blame handles a statement that the server has refused and taken back. The
// tasks of a fused one go on to their own statements, which follow it.
func (r *run) blame(s *step, err error) {
	for _, t := range s.tasks {
		t.fused = false
	}
	if s.task != nil {
		s.task.failure = sqlFailure(err)
		r.settle(s.task)
	}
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
