package protocol

import (
	"errors"
	"strings"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
)

// phase is how far a tenure has got.
type phase uint8

const (
	standby phase = iota
	connecting
	claiming // the takeover is on its way to the log
	recovering
	serving
)

// brokenBackoff is how often a failed shard is looked at again, in case an
// operator has mended it. Nothing is applied that does not match the log.
const brokenBackoff = timing.Heal - timing.Silence

func (m *Machine) logged() events.ShardState { return m.state.Shard(m.config.Shard) }

func (m *Machine) owner() bool { return m.epoch != 0 && m.epoch == m.logged().Epoch }

func (m *Machine) ownerHealth() events.Health { return m.pulse.Latest(m.now, m.logged()).Health }

// vacant reports whether the shard is this participant's to claim.
func (m *Machine) vacant() bool {
	if m.leaving || !m.caughtUp() {
		return false
	}
	if m.logged().Epoch == 0 || m.owner() {
		return true
	}
	health := m.ownerHealth()
	return health == events.Silent || health == events.Down
}

// connect comes before the claim, so that only who can serve deposes anyone.
func (m *Machine) connect() {
	m.phase = connecting
	m.start(Job{Kind: Connect})
}

func (m *Machine) connected() {
	if !m.vacant() {
		m.drop()
		return
	}
	m.phase = claiming
	m.append(&events.Takeover{Shard: m.config.Shard, Replaces: m.logged().Epoch})
}

func (m *Machine) takenOver(r events.Record) {
	// A takeover from before this participant's start says nothing of who is there now.
	if r.Position.Seq() > m.config.Head {
		m.pulse.Expect(m.now, m.logged())
	}
	if r.Writer != m.config.Writer {
		// What this participant found wrong may have been just that: a later epoch on the shard.
		if m.broken {
			m.trouble, m.broken, m.retryAt = "", false, time.Time{}
		}
		m.drop()
		return
	}
	m.epoch, m.beatAt = r.Position, time.Time{}
	if m.phase != claiming {
		m.drop()
		return
	}
	m.phase = recovering
	job := Job{Kind: Recover, Epoch: m.epoch, Replaces: r.Event.(*events.Takeover).Replaces}
	job.Directs, job.Accepted = m.logged().Directs(), m.logged().Accepted
	// An owner reports a floor before it votes, so a shard without one has no
	// commit. Only from its first takeover on is the log kept for it.
	if m.logged().Needs == 0 {
		job.Floor = new(floorOf(m.state.CheckpointAt, m.state.Checkpoint, nil))
	}
	m.start(job)
}

func (m *Machine) recovered(job Job, result Result) {
	if err := m.reconsider(job, result); err != nil {
		m.lose(err)
		return
	}
	m.phase, m.floor, m.failures, m.trouble, m.broken, m.beatAt = serving, result.Floor, 0, "", false, time.Time{}
	m.marks.found = result.Standing
	m.shardsChanged = true
	m.siftCopies()
	for _, g := range m.state.Unapplied() {
		if part := g.Part(m.config.Shard); part != nil && g.Committed() && !part.Applied {
			m.reportApplied(g.GTID())
			m.hints = append(m.hints, g.GTID())
		}
	}
	m.flushApplied()
	m.reportFloor()
}

// lose ends the tenure. Prepared transactions may be lost with it, so nothing
// more runs before the next recovery.
func (m *Machine) lose(err error) {
	failure, broken := errors.AsType[*Failure](err)
	m.trouble, m.broken = clip(err.Error()), broken
	wait := min(timing.FirstRetry<<min(m.failures, 8), timing.LastRetry)
	if m.failures++; errors.Is(err, errUndo) {
		wait = 0
	} else if broken {
		wait = brokenBackoff
		m.append(&events.Failed{
			Shard: m.config.Shard, Epoch: m.epoch, GTID: failure.GTID, Code: failure.Code, Evidence: clip(failure.Evidence),
			Loss: failure.Loss, IDs: failure.IDs, Transactions: failure.Transactions, Floor: failure.Floor,
		})
	}
	m.retryAt = m.now.Add(wait)
	m.drop()
}

// clip keeps a text that may quote rows of any size within a Beat or a Failed event.
func clip(text string) string {
	const limit = 16 << 10
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

func (m *Machine) drop() {
	if m.phase == standby {
		return
	}
	m.start(Job{Kind: Drop})
	m.flushApplied()
	m.closeMark()
	m.tenure++
	m.phase, m.runs, m.waits, m.raising, m.beatAt = standby, nil, nil, false, time.Time{}
	m.views, m.asks, m.marks, m.obstacle = nil, nil, marks{}, ""
	m.lookups, m.copies, m.collection = lookups{}, copies{}, collection{}
}
