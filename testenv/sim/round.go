package sim

import (
	"errors"
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/participant/protocol"
	"github.com/lockstep/lockstep/projector"
)

// round does what package round does: a shard's share of a round, from its
// Execute or replay to its end.
type round struct {
	*tenure
	attempt projector.Attempt
	// redo is the vote that a replay repeats, or nil.
	redo *events.Vote
	locker
	cancelled bool
	runner    *task

	shares   []share
	wrote    bool
	deadline time.Duration
	// current is the intent whose statement is under way, or nil.
	current *share
}

func (t *tenure) newRound(attempt projector.Attempt, redo *events.Vote) *round {
	r := &round{tenure: t, attempt: attempt, redo: redo, locker: locker{party: attempt.Party()}}
	if r.patient = r.solo() || redo != nil; r.patient {
		t.watchWaits()
	}
	r.gather()
	t.rounds = append(t.rounds, r)
	return r
}

func (t *tenure) round(id events.Round) *round {
	return t.rounds[slices.IndexFunc(t.rounds, func(r *round) bool { return r.attempt.Round == id })]
}

func (r *round) solo() bool { return r.attempt.Spec.Lane == events.SoloLane }

func (r *round) forget() {
	r.rounds = slices.DeleteFunc(r.rounds, func(other *round) bool { return other == r })
}

func (r *round) cancel() {
	r.took(cancelled, r.name)
	if r.cancelled = true; r.runner != nil {
		r.runner.wake(r.runner.turn, 0, errGone)
	}
}

func (r *round) execute(k *task) (result protocol.Result) {
	result.Vote, result.Err = r.vote(k)
	if r.patient = false; result.Err != nil || result.Vote.Stall != events.NoStall {
		r.forget()
	}
	return result
}

// begin has nothing to do for an interactive transaction.
func (r *round) begin(k *task) (err error) {
	if r.conn != nil {
		return nil
	}
	r.conn, err = r.session(k)
	if r.deadline = r.now + sharedRound; r.solo() {
		r.deadline = r.now + intentTime
	}
	return err
}

func (r *round) vote(k *task) (vote *events.Vote, err error) {
	if err = r.begin(k); errors.Is(err, errFenced) {
		return nil, err
	} else if err != nil {
		return stall(events.StallBusy, events.NoSuspect), nil
	}
	if err = r.play(k); err != nil {
		return r.giveUp(err), r.discard(k)
	}
	vote = r.reports()
	vote.XA = r.wrote && r.shard.xa
	if r.attempt.Spec.OnePhase && r.strikes(cannotUndo, r.name) {
		vote.TwoPhase = "it cannot be undone"
	}
	// The news may be overtaken by that of a later round.
	if r.strikes(newsLate, r.name) {
		err = k.sleep(r.between(0, 100*ms))
	}
	return vote, err
}

func stall(why events.Stall, suspect int) *events.Vote {
	return &events.Vote{Stall: why, Suspect: suspect}
}

func (r *round) giveUp(err error) *events.Vote {
	late, suspect := errors.Is(err, errLate), events.NoSuspect
	if r.current != nil {
		suspect = r.current.Intent
	}
	switch {
	case r.solo() && late && r.heldUp:
		r.took(waiterRetried, r.name)
	case r.solo() && late && r.current != nil:
		if r.hindered || r.storm.odds[networkSlow] > 0 || r.pausedUntil > r.deadline-intentTime {
			r.oracle.hindered[r.current.Transaction.ID] = true
		}
		r.current.fail(r.current.statements[len(r.current.report.Results)], events.CodeTimeout)
		return r.reports()
	case r.solo():
	case late && r.now >= r.deadline:
		return stall(events.StallOversize, events.NoSuspect)
	case late, errors.Is(err, errDeadlock):
		return stall(events.StallSlow, suspect)
	}
	return stall(events.StallBusy, events.NoSuspect)
}

func (r *round) discard(k *task) error {
	c := r.conn
	r.conn = nil
	c.close()
	return k.exec(r.anchor, func() error { c.kill(); return nil })
}

func (r *round) replay(k *task) (err error) {
	defer r.forget()
	if r.conn, err = r.session(k); err != nil {
		return err
	}
	r.deadline = forever
	if err = r.play(k); err == nil {
		err = r.repeat(k)
	}
	if err != nil {
		return errors.Join(err, r.discard(k))
	}
	for i := range r.shares {
		s := &r.shares[i]
		if len(s.statements) > 0 && !sameResults(s.report.Results, projector.ReportOf(r.redo, s.Intent).Results) {
			return errors.Join(r.mismatch(s.Transaction.ID), r.discard(k))
		}
	}
	return r.commit(k)
}

func (r *round) mismatch(id string) error {
	return &protocol.Failure{GTID: r.attempt.Round.GTID, Code: events.CodeReplayMismatch, Evidence: id}
}

func (r *round) ping(k *task) error {
	if r.conn == nil {
		return nil
	}
	err := k.exec(r.conn, func() error { return nil })
	if err != nil {
		r.took(pingFailed, r.name)
	}
	return err
}

func (r *round) prepare(k *task) error { return r.durably(k, r.conn, r.server.prepare) }

func (r *round) commit(k *task) error {
	if r.forget(); r.conn == nil {
		r.violate(Atomic, "the log commits round %s, which shard %s has given up", r.attempt.Round, r.shard.name)
		return errRefused
	}
	return r.release(r.durably(k, r.conn, r.server.commit))
}

func (r *round) rollBack(k *task) error {
	if r.forget(); r.conn == nil {
		return nil
	}
	return r.release(k.exec(r.conn, func() error { r.server.rollBack(r.conn.txn); return nil }))
}

func (r *round) release(err error) error {
	if err == nil {
		r.conn.txn = nil
		r.conn.kill()
	}
	return err
}

// durably sends a statement that syncs, with all that may go wrong.
func (t *tenure) durably(k *task, conn *connection, do func(*transaction)) error {
	q := query{deadline: t.now + 3*time.Second, do: func() error {
		if !conn.txn.prepared && t.strikes(commitRefused, t.name) {
			t.server.rollBack(conn.txn)
			return errRefused
		}
		if do(conn.txn); t.strikes(commitReplyLost, t.name) {
			return errGone
		}
		return nil
	}}
	if q.takes = t.latency(); t.strikes(commitStalled, t.name) {
		q.takes += t.outage()
	}
	return k.ask(conn, q)
}
