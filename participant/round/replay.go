package round

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/participant/protocol"
	"github.com/lockstep/lockstep/participant/shard"
	"github.com/lockstep/lockstep/participant/wire"
	"github.com/lockstep/lockstep/projector"
)

// Replay implements protocol.Shard.
func (e *Executor) Replay(ctx context.Context, attempt projector.Attempt, vote *events.Vote) error {
	if attempt.Spec.Lane == events.SessionLane {
		return e.replaySteps(ctx, attempt, vote)
	}
	session, err := e.Server.Session(ctx, shard.Rounds)
	if err != nil {
		return err
	}
	e.Began(attempt.Round, session.ID)
	r := newRun(e.Server, attempt, vote)
	r.session = session
	err = r.performUntil(ctx, "; "+settings(vote.SQLMode, vote.TimeZone))
	evidence := r.difference()
	switch {
	case ownFault(err), errors.Is(err, wire.ErrRowTooLarge), errors.Is(err, errOversize):
		evidence = err.Error()
	case err != nil:
		return errors.Join(err, session.Discard())
	}
	if evidence != "" {
		return errors.Join(e.mismatch(attempt.Round, evidence), session.Discard())
	}
	return e.commitReplay(session)
}

func (e *Executor) mismatch(round events.Round, evidence string) error {
	return &protocol.Failure{GTID: round.GTID, Code: events.CodeReplayMismatch, Evidence: fmt.Sprintf(
		"the replay of round %s on shard %s differs from its vote, so another program has changed the rows or the schema: %s",
		round, e.Server.Name, evidence)}
}

func (e *Executor) commitReplay(session *shard.Session) error {
	return (&Transaction{session: session}).end("COMMIT; "+settings(e.Server.SQLMode, e.Server.TimeZone), 0)
}

func settings(sqlMode, timeZone string) string {
	return fmt.Sprintf("SET sql_mode = %s, time_zone = %s", admit.AppendString(nil, sqlMode), admit.AppendString(nil, timeZone))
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
