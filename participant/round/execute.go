package round

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/participant/shard"
	"github.com/lockstep/lockstep/participant/undo"
	"github.com/lockstep/lockstep/participant/wire"
	"github.com/lockstep/lockstep/projector"
)

// sluggishRuns is how many times in a row a statement must take limits.sluggish to be slow by nature.
const sluggishRuns = 3

// limits bound the wait for one of an intent's statements, for one of
// Lockstep's own, and for all. Zero is no bound.
type limits struct {
	statement, chore time.Duration
	// sluggish is how long a statement may take each time.
	sluggish time.Duration
	deadline time.Time
}

// Executor runs rounds on a server.
type Executor struct {
	Server *shard.Server
	// IntentTime is how long an intent may run in a lane of its own.
	IntentTime time.Duration
	// Began is told which connection runs a round.
	Began  func(round events.Round, connection uint64)
	IDs    *IDs
	Undoer *undo.Undoer

	// waryUntil is the Unix time up to which intents that run alone are watched for a SIGNAL.
	waryUntil atomic.Int64
}

// waryTime is how long that goes on after one has met a passing error. It costs a round trip.
const waryTime = timing.Overdue

// Execute runs a round. The transaction is nil if the round cannot commit and
// has been rolled back. An error means that the server is lost.
func (e *Executor) Execute(ctx context.Context, attempt projector.Attempt) (*Transaction, *events.Vote, error) {
	r := newRun(e.Server, attempt, nil)
	if !r.solo() {
		r.fusing = hopeful
	}
	txn, vote, err := e.execute(ctx, r)
	if err == nil && vote.Stall == events.StallSlow && r.current != nil && r.current.tasks != nil && !r.lent {
		// Only statements of their own can show which intent is the slow one.
		r = newRun(e.Server, attempt, nil)
		txn, vote, err = e.execute(ctx, r)
	}
	if r.lend(true); r.borrows {
		e.IDs.forget(attempt.Round)
	}
	return txn, vote, err
}

func (e *Executor) execute(ctx context.Context, r *run) (*Transaction, *events.Vote, error) {
	r.ids = e.IDs
	session, err := e.Server.RoundSession(ctx, r.solo())
	if errors.Is(err, shard.ErrFenced) {
		return nil, nil, err
	}
	if err != nil {
		return nil, Stall(events.StallBusy, events.NoSuspect), nil
	}
	e.Began(r.attempt.Round, session.ID)
	r.session = session
	r.probeWith(ctx, e.Undoer)
	r.limits = e.limits(r)
	txn, begin := &Transaction{session: session}, ""
	if r.wrote && !e.Server.Config.SoleWriter {
		txn.xid = e.Server.XID(events.Branch{Round: r.attempt.Round})
		begin = "; XA START " + txn.xid
	}

	err = e.performWarily(ctx, r, begin)
	vote := r.vote()
	if err == nil {
		err = r.recordSettings(ctx, vote, nil)
	}
	// Failures take room too, which the size of the results does not count.
	if err == nil && r.size+len(vote.Reports)*2*maxMessage > events.MaxEventBytes/2 && events.EncodedSize(vote) > events.MaxEventBytes-1<<10 {
		err = errOversize
	}
	if err != nil {
		return nil, r.giveUp(err, e.IntentTime), session.Discard()
	}
	session.Limit(0, time.Time{}) // its end takes as long as it takes
	txn.open, vote.XA = session.InTransaction(), txn.xid != ""
	return txn, vote, nil
}

// performWarily is performUntil, but finds out if a passing error is really a lone intent's own.
// That takes a count from before the run, so it shows at the intent's next try.
func (e *Executor) performWarily(ctx context.Context, r *run, begin string) (err error) {
	wary := r.solo() && time.Now().Unix() < e.waryUntil.Load()
	var signals uint64
	if wary {
		// With a transaction open from the start, a real deadlock always shows as its end.
		begin = cmp.Or(begin, "; START TRANSACTION")
		if signals, err = countSignals(r.session); err != nil {
			return err
		}
	}
	err = r.performUntil(ctx, begin)
	if !r.solo() || wire.Errno(err) == 0 || lasting(err) || !r.atStatement() {
		return err
	}
	e.waryUntil.Store(time.Now().Add(waryTime).Unix())
	if wary && signalled(r.session, err, signals) {
		return ownSignal{err}
	}
	return err
}

// ownSignal is a passing error that the intent's stored code raised.
type ownSignal struct{ error }

func (s ownSignal) Unwrap() error { return s.error }

// atStatement reports whether the run was waiting for an intent's statement, and not for one of Lockstep's.
func (r *run) atStatement() bool {
	return r.current != nil && (r.current.task != nil || r.current.tasks != nil)
}

func (r *run) performUntil(ctx context.Context, begin string) error {
	r.session.LimitRows(2 * events.MaxResultBytes)
	stop := context.AfterFunc(ctx, r.session.Close)
	if err := r.perform(ctx, begin); stop() {
		return err
	}
	return errBusy
}

func (r *run) solo() bool { return r.attempt.Spec.Lane == events.SoloLane }

func (e *Executor) limits(r *run) limits {
	if r.solo() {
		return limits{deadline: time.Now().Add(e.IntentTime)}
	}
	// What a ping takes is no statement's fault. Without this, a starved machine would find every
	// intent slow, and spend what CPU it has on running each alone.
	lag := e.Server.Lag()
	budget := timing.SharedRound + 16*lag
	for i := range r.shares {
		budget += timing.SharedPerTask * time.Duration(len(r.shares[i].tasks)+1)
	}
	return limits{
		sluggish: timing.Sluggish + 2*lag, statement: timing.SharedStatement + 8*lag, chore: timing.SharedRound + 8*lag,
		deadline: time.Now().Add(budget),
	}
}

// Stall is the vote of a shard that gave a round up.
func Stall(why events.Stall, suspect int) *events.Vote {
	return &events.Vote{Stall: why, Suspect: suspect}
}

// giveUp gives the vote of a run that ended early.
func (r *run) giveUp(err error, limit time.Duration) *events.Vote {
	if r.solo() {
		return r.giveUpAlone(err, limit)
	}
	suspect := events.NoSuspect
	if r.current != nil && r.current.share != nil {
		suspect = r.current.share.Intent
	}
	switch {
	case errors.Is(err, errOversize), errors.Is(err, wire.ErrLate):
		return Stall(events.StallOversize, events.NoSuspect)
	case errors.Is(err, wire.ErrIdle), errors.Is(err, wire.ErrRowTooLarge), errors.Is(err, errRolledBack), errors.Is(err, errSluggish),
		lasting(err), wire.Errno(err) == mysql.ER_LOCK_DEADLOCK, wire.Errno(err) != 0 && r.atStatement():
		return Stall(events.StallSlow, suspect)
	}
	return r.busy(err)
}

// busy gives the vote of a run that may pass another time. Its cause is what the intent
// is aborted with if none does. A deadlock is no such cause, as it has a winner.
func (r *run) busy(err error) *events.Vote {
	vote := Stall(events.StallBusy, events.NoSuspect)
	switch wire.Errno(err) {
	case mysql.ER_LOCK_DEADLOCK:
		return vote
	case 0:
		vote.Cause = &events.Error{Code: events.CodeTimeout, Message: err.Error()}
	default:
		vote.Cause = sqlFailure(err)
	}
	message := vote.Cause.Message
	vote.Cause.Shard = r.server.Name
	vote.Cause.Message = strings.ToValidUTF8(message[:min(len(message), maxMessage)], "\uFFFD")
	if r.atStatement() && r.current.task != nil {
		vote.Cause.Statement = new(r.current.task.index)
	}
	return vote
}

// giveUpAlone makes the end of a run its one intent's failure, if that is to blame.
func (r *run) giveUpAlone(err error, limit time.Duration) *events.Vote {
	if len(r.shares) == 0 || len(r.shares[0].tasks) == 0 || r.current != nil && r.current.kind != statement {
		return r.busy(err)
	}
	s := &r.shares[0]
	s.report.Results = slices.Clip(s.report.Results[:min(len(s.report.Results), len(s.tasks)-1)])
	t := &s.tasks[len(s.report.Results)]
	switch {
	case s.stopped():
	case errors.Is(err, wire.ErrLate):
		s.fail(t, &events.Error{Code: events.CodeTimeout, Message: fmt.Sprintf("the intent ran, or waited for a lock, for more than %s", limit)})
	case errors.Is(err, wire.ErrRowTooLarge), errors.Is(err, errOversize):
		s.fail(t, projector.TooLarge(t.Shard, t.index))
	case lasting(err):
		s.fail(t, sqlFailure(err))
	default:
		return r.busy(err)
	}
	// The results only have to count up to the failure, and rows might not fit.
	clear(s.report.Results)
	return r.vote()
}
