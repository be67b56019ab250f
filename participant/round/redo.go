package round

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
)

// repeatSteps is repeat for an interactive transaction.
func (e *Executor) repeatSteps(ctx context.Context, r *run, setup *setup) (evidence string, err error) {
	t, id := e.interact(ctx, r.session), r.attempt.Spec.Transactions[0].ID
	t.pending = append(t.pending, "START TRANSACTION")
	evidence, err = t.repeat(ctx, setup)
	if why, ok := errors.AsType[unfit](err); ok {
		return "", unfit(fmt.Sprintf("in transaction %s, %s", id, why))
	}
	if evidence != "" {
		return fmt.Sprintf("transaction %s, %s", id, evidence), nil
	}
	if err == nil {
		err = t.flush()
	}
	if err != nil {
		return "", err
	}
	r.wrote = true
	return "", r.finish(ctx)
}

// repeat runs a redo log, and says how that departs from it, or gives "".
func (t *Interactive) repeat(ctx context.Context, setup *setup) (evidence string, err error) {
	i := 0
	for step, err := range events.Steps(setup.vote.Redo) {
		if err != nil {
			return "", err
		}
		got, err := t.repeatStep(ctx, step, setup)
		if refused, ok := errors.AsType[*events.Condition](err); ok && !circumstantial(refused.Errno) {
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

func (t *Interactive) repeatStep(ctx context.Context, step *events.Step, setup *setup) (events.Counts, error) {
	st, err := t.parse(ctx, &step.Query, false)
	if err != nil {
		return events.Counts{}, err
	}
	admission, err := t.admit(st, step.Args)
	if err != nil {
		return events.Counts{}, err
	}
	zone := setup.vote.TimeZone
	if setting := zoneSetting(&step.Query); setting != nil {
		zone = zoneName(setting)
		setting.Value = quote(setup.standIn(zone).name)
	}
	if err := setup.check(t.pins, write{st, step.Args, zone, step.Clock}); err != nil {
		return events.Counts{}, err
	}
	if t.setUp(&step.Query, st, admission.Traits); step.Generated {
		t.pending = append(t.pending, fmt.Sprint("SET insert_id = ", step.InsertID))
	}
	var done events.Done
	_, err = t.send(&events.Call{Query: step.Query}, st.AppendSQL(nil, step.Args), false, discard{}, &done)
	return done.Counts, err
}

// zoneSetting is the time_zone that a statement's session had set, or nil.
func zoneSetting(q *events.Query) *events.Setting {
	i := slices.IndexFunc(q.Settings, func(s events.Setting) bool { return s.Name == "time_zone" })
	if i < 0 {
		return nil
	}
	return &q.Settings[i]
}

// zoneName needs to undo no escapes: a server has spelled the name, and takes none with a quote in it.
func zoneName(setting *events.Setting) string { return strings.Trim(setting.Value, "'") }

type discard struct{}

func (discard) Columns([]mysql.Field) error { return nil }
func (discard) Row([]byte) error            { return nil }
