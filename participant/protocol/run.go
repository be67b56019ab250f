package protocol

import (
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/projector"
)

// run is one round on this shard, from its place in the log to its commit or rollback.
type run struct {
	attempt projector.Attempt
	begun   bool
	// job is the one under way, since jobAt, or zero.
	job   JobKind
	jobAt time.Time

	vote  *events.Vote
	voted bool
	// open says that the run has a transaction that waits for its end.
	open bool
	// clean says that every shard has voted, and that nothing failed.
	clean    bool
	prepared bool

	aborted   bool
	cancelled bool
	decidedAt events.Position // of the decision to commit
	committed bool

	idCheck
	proof
	onePhase
}

func (r *run) solo() bool { return r.attempt.Spec.Lane == events.SoloLane }

func (r *run) interactive() bool { return r.attempt.Spec.Lane == events.SessionLane }

// spoke reports whether anyone else may know the run's vote.
func (r *run) spoke() bool { return r.voted || !r.offeredAt.IsZero() }

func (m *Machine) newRun(g *projector.Group) *run {
	r := &run{attempt: g.Attempt}
	r.onlyAsked = g.Part(m.config.Shard).OnlyAsked
	return r
}

func (m *Machine) groupChanged(kind projector.ChangeKind, g *projector.Group) {
	if kind == projector.Opened {
		m.runs = append(m.runs, m.newRun(g))
		return
	}
	i := slices.IndexFunc(m.runs, func(r *run) bool { return r.attempt.Round.GTID == g.GTID() && !r.aborted })
	if i < 0 {
		return // it is older than the epoch, and recovery has it
	}
	switch r := m.runs[i]; kind {
	case projector.Voted:
		r.rivalVoted = true
		if r.voted && r.vote.XA && !r.clean {
			d := g.Judge()
			r.clean = d != nil && d.Verdict == events.Commit
		}
	case projector.Committed:
		r.decidedAt = g.DecidedAt
	case projector.Aborted, projector.Retried:
		if r.aborted = true; r.early {
			m.lose(errUndo)
		} else if kind == projector.Retried {
			m.runs = slices.Insert(m.runs, i+1, m.newRun(g))
		}
	}
}

// advance gives each run its next step.
func (m *Machine) advance() {
	m.runs = slices.DeleteFunc(m.runs, m.ended)
	m.noteSlowSeals()
	h := m.horizon()
	if m.pingDebt.Sub(m.now) > pingBurst*timing.Ping {
		h.waiting = 0
	}
	m.grant(h)
	m.openView()
	for i, r := range m.runs {
		if !r.checked && !m.leaving {
			m.checkIDs(r)
		}
		if r.job == 0 {
			m.step(r, m.runs[:i], h)
		} else if r.job == Execute && r.aborted && !r.cancelled && m.worthCancelling(r) {
			r.cancelled = true
			m.start(Job{Kind: Cancel, Attempt: r.attempt})
		}
	}
}

// worthCancelling spares a seal that is about to end, since its connection may have a client's temporary tables.
func (m *Machine) worthCancelling(r *run) bool {
	return !r.interactive() || m.now.Sub(r.jobAt) > timing.Stall
}

func (m *Machine) ended(r *run) bool {
	if r.onlyAsked && r.decidedAt != 0 {
		return true
	}
	applied := r.committed && r.decidedAt != 0
	if applied {
		m.reportApplied(r.attempt.Round.GTID)
	}
	ended := applied || r.aborted && r.job == 0 && !r.open
	if ended {
		m.out.Ended = append(m.out.Ended, r.attempt.Round)
	}
	return ended
}

func (m *Machine) step(r *run, earlier []*run, h horizon) {
	if r.vote != nil && !r.voted && !r.aborted && r.decidedAt == 0 && (!r.open || h.clears(r.lockedAt) && !h.gathers(r)) {
		m.speak(r)
	}
	switch {
	case r.committed, r.onlyAsked:
	case r.aborted:
		m.do(r, Rollback)
	case r.decidedAt != 0 && !m.heldBack(r):
		m.do(r, Commit)
	case !r.begun:
		if !m.leaving && (r.interactive() || !slices.ContainsFunc(earlier, r.follows)) {
			r.begun, r.aliveAfter = true, m.clock
			m.do(r, Execute)
		}
	case r.clean && !r.prepared:
		// Change-capture tools read prepared rows, so no round that may yet fail is prepared.
		m.do(r, Prepare)
	case m.mayCommitEarly(r):
		r.early, r.earlyAfter = true, m.clock
		m.do(r, Commit)
	case r.doubtedFrom() <= h.waiting:
		m.chargePing()
		m.do(r, Ping)
	}
}

// follows reports whether r must wait for an earlier run to end.
func (r *run) follows(earlier *run) bool {
	if r.solo() {
		return earlier.attempt.Round.GTID == r.attempt.Round.GTID
	}
	return earlier.attempt.Spec.Lane == r.attempt.Spec.Lane && !earlier.committed && !earlier.onlyAsked
}

func (m *Machine) do(r *run, kind JobKind) {
	r.job, r.jobAt = kind, m.now
	m.start(Job{Kind: kind, Attempt: r.withoutTaken(), startedAfter: m.clock})
}

func (m *Machine) runDone(job Job, result Result) {
	i := slices.IndexFunc(m.runs, func(r *run) bool { return r.attempt.Round == job.Attempt.Round })
	r := m.runs[i]
	r.job = 0
	switch job.Kind {
	case Execute:
		m.takeVote(r, result.Vote)
		if r.lockedAt = result.LockedAt; r.lockedAt == 0 || r.slowSeal {
			m.tookLocks(r, job.startedAfter)
		}
	case Ping:
		r.aliveAfter = job.startedAfter
	case Prepare:
		r.prepared, m.syncedAt = true, m.now
		m.append(&events.Prepared{Shard: m.config.Shard, Epoch: m.epoch, Round: r.attempt.Round})
	case Commit:
		r.committed, m.syncedAt = true, m.now
		m.hints = append(m.hints, r.attempt.Round.GTID)
	case Rollback:
		m.runs = slices.Delete(m.runs, i, i+1)
		m.out.Ended = append(m.out.Ended, r.attempt.Round)
	}
}

// Applying reports whether the log has committed a round that has yet to end here.
func (m *Machine) Applying(round events.Round) bool {
	return slices.ContainsFunc(m.runs, func(r *run) bool { return r.attempt.Round == round && r.decidedAt != 0 })
}
