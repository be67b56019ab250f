package protocol

import (
	"errors"
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
)

// In a one-phase round, shards offer their votes to each other outside the log.
// One that has them all, and finds them clean, commits early. The decision then
// follows the commits, and carries the votes. Any shard may fall back to logging
// its vote, and the others follow it, whether they have committed or not.

// errUndo ends the tenure: recovery rolls back whatever may have seen the
// commit, and then undoes it.
var errUndo = errors.New("a one-phase commit was aborted, and has to be undone")

type onePhase struct {
	offeredAt time.Time
	// rivalVoted says that another shard has logged its vote.
	rivalVoted bool
	// early says that a commit began before the decision, after earlyAfter.
	early      bool
	earlyAfter Stamp
}

// Offered takes another shard's offer.
func (m *Machine) Offered(now time.Time, vote *events.Vote) {
	if m.now = now; m.phase == serving {
		m.offers.Hear(vote)
	}
}

// speak gives a run's vote to the log, or offers it.
func (m *Machine) speak(r *run) {
	switch {
	case !r.spoke() && m.mayOffer(r):
		r.offeredAt = m.now
		m.offers.Hear(r.vote)
		m.out.Offers = append(m.out.Offers, r.vote)
	case !r.spoke() || r.rivalVoted || m.now.Sub(r.offeredAt) >= timing.Gather:
		r.voted = true
		m.out.Append = append(m.out.Append, r.vote.Split()...)
	}
}

// mayOffer notes in the vote why not, if that is this shard's doing.
func (m *Machine) mayOffer(r *run) bool {
	if !r.attempt.Spec.OnePhase || r.vote.Stall != events.NoStall || r.rivalVoted || r.vote.XA || r.vote.TwoPhase != "" {
		return false
	}
	gtid := r.attempt.Round.GTID
	switch {
	case m.logged().Needs == 0:
		// A successor would take the shard to have no commit, and not look for this one.
		r.vote.TwoPhase = "the log has yet to learn that the shard serves"
	case slices.ContainsFunc(m.views, func(v *view) bool { return v.position < gtid }):
		r.vote.TwoPhase = "a snapshot is being taken"
	case len(r.vote.Redo) > events.MaxEventBytes, events.EncodedSize(r.vote)+64 > events.MaxEventBytes/len(m.state.Group(gtid).Parts):
		r.vote.TwoPhase = "its results do not fit in one message"
	}
	return r.vote.TwoPhase == ""
}

func (m *Machine) mayCommitEarly(r *run) bool {
	if r.offeredAt.IsZero() || r.voted || r.early || !r.vote.Wrote {
		return false
	}
	d := m.offers.Judge(m.state, r.attempt.Round)
	return d != nil && d.Verdict == events.Commit
}
