package round

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/participant/protocol"
	"github.com/lockstep/lockstep/participant/shard"
	"github.com/lockstep/lockstep/participant/wire"
	"github.com/lockstep/lockstep/projector"
)

// Replay implements protocol.Shard.
func (e *Executor) Replay(ctx context.Context, attempt projector.Attempt, vote *events.Vote) error {
	setup, err := newSetup(ctx, e.Server, vote)
	if err != nil {
		return err
	}
	r := newRun(e.Server, attempt, vote)
	repeat, end := e.repeat, "COMMIT; "+setup.restoreSQL()
	if attempt.Spec.Lane == events.SessionLane {
		t, err := e.beginRedo(ctx, vote)
		if err != nil {
			return err
		}
		r.session, repeat, end = t.session, t.repeat, "COMMIT"
	} else if r.session, err = e.Server.Session(ctx, shard.Rounds); err != nil {
		return err
	}
	session := r.session
	e.Began(attempt.Round, session.ID)
	evidence, err := repeat(ctx, r, setup)
	if why, ok := errors.AsType[unfit](err); ok {
		err = mismatch(attempt.Round, fmt.Sprintf(
			"round %s cannot be replayed on shard %s, since %s", attempt.Round, e.Server.Name, why))
	} else if evidence != "" {
		err = mismatch(attempt.Round, fmt.Sprintf(
			"the replay of round %s on shard %s differs from its vote, "+
				"so another program has changed the rows or the schema: %s%s",
			attempt.Round, e.Server.Name, evidence, setup.hint()))
	}
	if err != nil {
		return errors.Join(err, session.Discard())
	}
	return (&Transaction{session: session}).end(end)
}

func mismatch(round events.Round, evidence string) error {
	return &protocol.Failure{GTID: round.GTID, Code: events.CodeReplayMismatch, Evidence: evidence}
}

// repeat runs a round again and leaves it open. It says how that departs from the vote, or gives "".
func (e *Executor) repeat(ctx context.Context, r *run, setup *setup) (evidence string, err error) {
	if err := setup.apply(r.session, r.attempt.Spec.Clock); err != nil {
		return "", err
	}
	if err := r.checkZones(ctx, setup); err != nil {
		return "", err
	}
	signals, err := countSignals(r.session)
	if err != nil {
		return "", err
	}
	switch err := r.performUntil(ctx, ""); {
	case err == nil:
		return r.difference(), nil
	case ownFault(err), errors.Is(err, wire.ErrRowTooLarge), errors.Is(err, errOversize), signalled(r.session, err, signals):
		return err.Error(), nil
	default:
		return "", err
	}
}

func (r *run) checkZones(ctx context.Context, setup *setup) error {
	pins := r.server.Catalog.Pins(r.session, &r.session.Tripwires, r.server.Aside(ctx))
	for i := range r.shares {
		for _, t := range r.shares[i].tasks {
			if t.parsed == nil || !t.parsed.MayWrite() {
				continue
			}
			err := setup.check(pins, write{t.parsed, t.args, r.redo.TimeZone, r.attempt.Spec.Clock})
			if why, ok := errors.AsType[unfit](err); ok {
				return unfit(fmt.Sprintf("in intent %s, statement %d, %s", r.shares[i].Transaction.ID, t.index, why))
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// difference says how a replay departs from its vote, or gives "".
func (r *run) difference() string {
	for i := range r.shares {
		s := &r.shares[i]
		voted := projector.ReportOf(r.redo, s.Intent)
		for j := range s.tasks {
			if how := s.difference(j, voted); how != "" {
				return fmt.Sprintf("intent %s, statement %d: %s", s.Transaction.ID, s.tasks[j].index, how)
			}
		}
	}
	if r.updated != r.redo.Updated {
		return fmt.Sprintf("its UPDATE statements changed %d rows, and the vote says %d", r.updated, r.redo.Updated)
	}
	return ""
}

func (s *share) difference(task int, voted *events.Report) string {
	switch {
	case task >= len(s.report.Results) && s.report.Failure != nil:
		return s.report.Failure.Message
	case task >= len(s.report.Results) || voted == nil || task >= len(voted.Results):
		return "it has no result"
	}
	switch got, want := &s.report.Results[task], &voted.Results[task]; {
	case got.RowsAffected != want.RowsAffected:
		return fmt.Sprintf("it counted %d rows, and the vote says %d", got.RowsAffected, want.RowsAffected)
	case got.LastInsertID != want.LastInsertID:
		return fmt.Sprintf("it gave id %d, and the vote says %d", got.LastInsertID, want.LastInsertID)
	case !s.tasks[task].traits.LooseRows && !sameRows(got.Rows, want.Rows):
		return "it read other values than the vote has"
	}
	return ""
}

// sameRows ignores order, which the server may choose anew.
func sameRows(a, b [][]events.Value) bool {
	compare := func(x, y []events.Value) int {
		return slices.CompareFunc(x, y, func(v, w events.Value) int { return cmp.Or(cmp.Compare(v.Kind, w.Kind), cmp.Compare(v.Text, w.Text)) })
	}
	return slices.EqualFunc(slices.SortedFunc(slices.Values(a), compare), slices.SortedFunc(slices.Values(b), compare), slices.Equal)
}
