package protocol

import (
	"errors"
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
)

// The log cannot repeat a direct commit, so it holds the evidence that tells
// whether a server has lost one. There are two kinds.
//
// Tallies are exact. Each direct commit takes a slot that no other is using, and
// raises that slot's row on the shard in its own transaction. So a server has a
// commit if and only if the row is high enough, and no committer waits for
// another. The owner remembers the highest that it has acknowledged in each slot.
// It logs them now and then, and finally when it closes: once the commits have
// paused, or the tenure has ended. That takes no server, and counts even after
// a takeover, so whatever a living owner knows reaches the log.
//
// The mark is for an owner that dies. It is stored in the shard, and logged as
// open, before the first commit. While the log says open, commits may have been
// acknowledged that its tallies lack, and only the very same server is trusted
// to have them.
// closeAfter is how long commits must pause. The next one waits for a new mark.
const closeAfter = timing.Silence / 2

// Tally is what a direct commit writes in its own transaction.
type Tally struct {
	Epoch events.Position
	Slot  int
	// The slot's row becomes Number, unless it is higher, or is lower than After,
	// the last that was acknowledged. So no later commit hides a loss.
	After, Number uint64
}

// marks is a tenure's part of the evidence.
type marks struct {
	// found is what the server had at recovery.
	found Standing
	slots []slot
	// storing says that a mark is being stored, since storingAt.
	storing   bool
	storingAt time.Time
	// said is the tenure's latest event. While pending, one is on its way to the log.
	said    events.Direct
	saidAt  time.Time
	pending bool
	// open says that direct commits may begin.
	open bool
	// ackedAt is when the last was acknowledged, and news says that the log has not been told.
	ackedAt time.Time
	news    bool
}

type slot struct {
	busy          bool
	issued, acked uint64
}

func (m *Machine) takeSlot() Tally {
	i := slices.IndexFunc(m.marks.slots, func(s slot) bool { return !s.busy })
	if i < 0 {
		i = len(m.marks.slots)
		m.marks.slots = append(m.marks.slots, slot{})
	}
	s := &m.marks.slots[i]
	s.busy = true
	s.issued++
	return Tally{Epoch: m.epoch, Slot: i, After: s.acked, Number: s.issued}
}

// Tally gives what a granted Write must commit with. It is false once the tenure has ended.
func (m *Machine) Tally(ticket Ticket) (Tally, bool) {
	i := slices.IndexFunc(m.asks, func(a *ask) bool { return a.ticket == ticket && a.granted })
	if i < 0 {
		return Tally{}, false
	}
	return m.asks[i].tally, true
}

// Acknowledge takes the news that a Write has committed, before its Finish, and
// reports whether the client may be told. Once the tenure has ended it may not,
// as the final tallies have gone to the log without it.
func (m *Machine) Acknowledge(ticket Ticket) bool {
	tally, current := m.Tally(ticket)
	if current {
		m.marks.slots[tally.Slot].acked = tally.Number
		m.marks.ackedAt, m.marks.news = m.now, true
	}
	return current
}

// mark opens, keeps the log's tallies fresh, and closes.
func (m *Machine) mark() {
	k := &m.marks
	writing := slices.ContainsFunc(m.asks, func(a *ask) bool { return a.kind == Write })
	switch {
	case k.pending:
	case !k.open && (writing || m.needsMark()):
		k.pending, k.storing, k.storingAt = true, true, m.now
		m.start(Job{Kind: Mark, Direct: &events.Direct{
			Shard: m.config.Shard, Epoch: m.epoch, Mark: m.state.Seq, Open: writing,
			Server: k.found.Server, Identity: k.found.Identity,
		}})
	case k.open && !writing && (m.now.Sub(k.ackedAt) >= closeAfter || m.winding()):
		m.closeMark()
	case k.open && k.news && m.now.Sub(k.saidAt) >= timing.Beat:
		m.say(k.said)
	}
}

// needsMark reports whether this server should become the one that later ones
// are held to: an earlier owner never closed, or an operator has accepted a loss.
func (m *Machine) needsMark() bool {
	last := m.logged().Direct
	if last == nil {
		return m.marks.found.Mark != 0
	}
	return last.Open && last.Epoch != m.epoch
}

// unheard reports whether the log has long been without this owner's tallies, which must not run further ahead.
func (m *Machine) unheard() bool { return m.marks.pending && m.now.Sub(m.marks.saidAt) > closeAfter }

func (m *Machine) closeMark() {
	if last := m.marks.said; last.Open {
		last.Open, m.marks.open = false, false
		m.say(last)
	}
}

// say logs an event with the tallies as they are now.
func (m *Machine) say(d events.Direct) {
	k := &m.marks
	d.Tallies = nil
	for _, s := range k.slots {
		d.Tallies = append(d.Tallies, s.acked)
	}
	k.said, k.saidAt, k.pending, k.news = d, m.now, true, false
	m.append(&d)
}

// directLogged takes a Direct event that counts: this tenure's own, or the late word of an earlier owner.
func (m *Machine) directLogged(d *events.Direct) {
	switch {
	case m.phase == standby && m.broken && d.Epoch != m.epoch:
		m.retryAt = time.Time{} // it may settle a doubt that has failed the shard
	case m.phase != serving:
	case d.Epoch == m.epoch:
		m.marks.pending, m.marks.open = false, d.Open
	default:
		if failure := m.marks.found.checkTallies(*d); failure != nil {
			m.lose(failure)
		}
	}
}

var errLateWord = errors.New("an earlier owner has said more about its direct commits")

// reconsider gives a recovery's result in the light of what the log has learnt meanwhile.
func (m *Machine) reconsider(job Job, result Result) error {
	directs := m.logged().Directs()
	if result.Err == nil {
		if failure := result.Standing.checkTallies(directs...); failure != nil {
			return failure
		}
		return nil
	}
	failure, failed := errors.AsType[*Failure](result.Err)
	same := slices.EqualFunc(directs, job.Directs, func(a, b events.Direct) bool { return a.Open == b.Open })
	if failed && failure.Loss == events.LossDirect && !same {
		return errLateWord
	}
	return result.Err
}

// checkDirects fails unless the evidence rules out that the server has lost a direct commit.
func (s Standing) checkDirects(directs []events.Direct) *Failure {
	if failure := s.checkTallies(directs...); failure != nil || len(directs) == 0 {
		return failure
	}
	// Each mark is stored on a server that has passed this check, so the latest stands for all.
	switch d := directs[len(directs)-1]; {
	case s.Mark < d.Mark:
		return lost(0, "the server is an older copy of the shard, and may lack direct commits, "+
			"which the log cannot repeat").of(events.LossDirect)
	case d.Open && !s.took(d):
		return lost(0, "the server (server_id %d) may lack direct commits: it is not the one that was taking them "+
			"(server_id %d), or is a copy of it, or its host name, port or data directory has changed; "+
			"and the participant that acknowledged them has not said which were the last", s.Server, d.Server).of(events.LossDirect)
	}
	return nil
}

// took reports whether the event is about this very server. One of log format 1 has no Identity.
func (s Standing) took(d events.Direct) bool {
	return s.Server == d.Server && (d.Identity == 0 || s.Identity == d.Identity)
}

func (s Standing) checkTallies(directs ...events.Direct) *Failure {
	var lacking uint64
	for _, d := range directs {
		for slot, acked := range d.Tallies {
			lacking += acked - min(acked, s.Tallies[TallyRow{d.Epoch, slot}])
		}
	}
	if lacking > 0 {
		// A commit that failed has used up a number too.
		return lost(0, "the server is an older copy of the shard: it lacks up to %d of the direct commits that were "+
			"acknowledged, which the log cannot repeat", lacking).of(events.LossDirect)
	}
	return nil
}
