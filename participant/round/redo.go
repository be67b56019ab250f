package round

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/projector"
)

// replaySteps is Replay for an interactive transaction.
func (e *Executor) replaySteps(ctx context.Context, attempt projector.Attempt, vote *events.Vote) error {
	t, err := e.Begin(ctx, events.Key{}, events.Serializable, false)
	if err != nil {
		return err
	}
	e.Began(attempt.Round, t.Connection())
	t.pending = append(t.pending, settings(vote.SQLMode, vote.TimeZone))
	evidence, err := t.repeat(ctx, vote.Redo)
	if evidence != "" {
		err = e.mismatch(attempt.Round, fmt.Sprintf("transaction %s, %s", attempt.Spec.Transactions[0].ID, evidence))
	}
	if err == nil {
		err = t.flush()
	}
	if err == nil {
		r := newRun(e.Server, attempt, vote)
		r.session, r.wrote = t.session, true
		err = r.finish(ctx)
	}
	if err != nil {
		return errors.Join(err, t.Discard())
	}
	return e.commitReplay(t.session)
}

// repeat runs a redo log, and says how that departs from it, or gives "".
func (t *Interactive) repeat(ctx context.Context, redo string) (evidence string, err error) {
	i := 0
	for step, err := range events.Steps(redo) {
		if err != nil {
			return "", err
		}
		got, err := t.repeatStep(ctx, step)
		if refused, ok := errors.AsType[*events.Condition](err); ok && refused.Errno != mysql.ER_LOCK_WAIT_TIMEOUT {
			return fmt.Sprintf("write %d: %s", i, refused.Message), nil
		}
		if err != nil {
			return "", err
		}
		if got != step.Counts {
			return fmt.Sprintf("write %d: it gave %+v, and the vote says %+v", i, got, step.Counts), nil
		}
		i++
	}
	return "", nil
}

func (t *Interactive) repeatStep(ctx context.Context, step *events.Step) (events.Counts, error) {
	st, err := t.parse(ctx, &step.Query, false)
	if err != nil {
		return events.Counts{}, err
	}
	admission, err := t.admit(st, step.Args)
	if err != nil {
		return events.Counts{}, err
	}
	if t.setUp(&step.Query, st, admission.Traits); step.Generated {
		t.pending = append(t.pending, fmt.Sprint("SET insert_id = ", step.InsertID))
	}
	var done events.Done
	_, err = t.send(&events.Call{Query: step.Query}, st.AppendSQL(nil, step.Args), false, discard{}, &done)
	return done.Counts, err
}

type discard struct{}

func (discard) Columns([]mysql.Field) error { return nil }
func (discard) Row([]byte) error            { return nil }
