package protocol

import (
	"math"

	"github.com/lockstep/lockstep/internal/timing"
)

// Stamp is a reading of a clock that ticks whenever a transaction has taken locks.
type Stamp int

// Stamp is for a transaction whose statement has just read or locked rows.
func (m *Machine) Stamp() Stamp {
	m.clock++
	return m.clock
}

// proof guards against a prepared transaction whose connection died unseen. Its
// locks are then free, and a newcomer may have read or written as if it had
// never run, though the log may yet commit it.
//
// So a transaction votes, or commits directly, only once every run that took
// its locks before it has committed, has been aborted, or has answered a ping
// sent after the newcomer took its own.
type proof struct {
	// lockedAt is when the run had all its locks.
	lockedAt Stamp
	// aliveAfter is the latest time after which its transaction was seen open.
	aliveAfter Stamp
	// slowSeal says that an interactive transaction's seal seems to wait for a lock.
	slowSeal bool
}

func (m *Machine) noteSlowSeals() {
	for _, r := range m.runs {
		r.slowSeal = r.slowSeal || r.interactive() && r.job == Execute && m.now.Sub(r.jobAt) > timing.Seal
	}
}

// sealing reports whether others may wait for the run's seal. A slow one is
// stamped afresh, and pinged as any round is.
func (r *run) sealing() bool { return r.interactive() && r.job == Execute && !r.slowSeal }

func (m *Machine) tookLocks(r *run, startedAfter Stamp) {
	// The news of r may have been overtaken by that of a run that took r's locks
	// after r died. If any ended meanwhile, r must answer a ping as well.
	alone := startedAfter == m.clock
	if r.lockedAt = m.Stamp(); alone {
		r.aliveAfter = r.lockedAt
	}
}

// doubtedFrom is the earliest newcomer that must wait for news of the run.
func (r *run) doubtedFrom() Stamp {
	// An XA branch that is being prepared either keeps its write locks or never
	// commits, and it may lose its read locks, as every shard has all of its own.
	if r.aborted || r.clean || r.committed || !r.open && !r.sealing() {
		return math.MaxInt
	}
	return max(r.lockedAt, r.aliveAfter+1)
}

// horizon says which transactions may go on, by when they took their locks.
type horizon struct {
	// doubted is the earliest that lacks proof.
	doubted Stamp
	// exposed is the earliest that may have seen a commit that can still be undone.
	exposed Stamp
	// waiting is the latest that waits for proof.
	waiting Stamp
	// sealing is the earliest log message with a transaction whose seal will soon end.
	sealing uint64
}

func (m *Machine) horizon() horizon {
	h := horizon{doubted: math.MaxInt, exposed: math.MaxInt, sealing: math.MaxUint64}
	for _, r := range m.runs {
		h.doubted = min(h.doubted, r.doubtedFrom())
		if r.sealing() {
			h.sealing = min(h.sealing, r.attempt.Round.GTID.Seq())
		}
		if r.early && r.decidedAt == 0 {
			h.exposed = min(h.exposed, r.earlyAfter+1)
		}
		if r.open && !r.spoke() && !r.aborted {
			h.waiting = max(h.waiting, r.lockedAt)
		}
	}
	for _, a := range m.asks {
		if a.kind != Show && !a.granted {
			h.waiting = max(h.waiting, a.lockedAt)
		}
	}
	return h
}

func (h horizon) clears(lockedAt Stamp) bool { return lockedAt < min(h.doubted, h.exposed) }

// gathers reports whether a vote waits for those that came in the same message,
// so that one append, one decision and one sync of the server serve them all.
func (h horizon) gathers(r *run) bool {
	return r.interactive() && r.attempt.Round.GTID.Seq() >= h.sealing
}

// With many transactions open, each newcomer would cost a ping of them all. So
// after a burst, pings wait until they serve several newcomers.
const pingBurst = 8

func (m *Machine) chargePing() {
	if m.pingDebt.Before(m.now) {
		m.pingDebt = m.now
	}
	m.pingDebt = m.pingDebt.Add(timing.Ping)
}
