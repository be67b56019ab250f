package protocol

import (
	"math"
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
)

// reportApplied tells the log with the next tick, as it would only delay the
// next group's append. Coordinators have it from a heartbeat.
func (m *Machine) reportApplied(gtid events.Position) {
	m.applied = append(m.applied, &events.Applied{Shard: m.config.Shard, Epoch: m.epoch, GTID: gtid})
}

func (m *Machine) flushApplied() {
	m.out.Append = append(m.out.Append, m.applied...)
	m.applied = nil
}

func (m *Machine) beat() {
	// A beat that is due just after a tick should not wait for the next.
	if !m.owner() || len(m.hints) == 0 && m.now.Sub(m.beatAt) < timing.Beat-timing.ParticipantTick/2 {
		return
	}
	beat := &events.Beat{Shard: m.config.Shard, Epoch: m.epoch, Applied: m.hints, Waits: m.waits}
	beat.Health, beat.Detail = m.health()
	beat.Working = m.obstacle == "" && m.working()
	m.out.Beat, m.hints, m.beatAt = beat, nil, m.now
}

func (m *Machine) health() (events.Health, string) {
	switch {
	case m.leaving:
		return events.Down, "its participant is stopping"
	case m.broken:
		return events.Broken, m.trouble
	case m.phase == claiming || m.phase == recovering:
		return events.Recovering, m.blocker()
	case m.phase != serving:
		return events.Down, m.trouble
	case m.obstacle != "":
		return events.Stalled, m.obstacle
	case slices.ContainsFunc(m.runs, m.stalled), m.commitsStalled():
		return events.Stalled, "the server is slow to end a transaction"
	case m.now.Sub(m.lookups.failedAt) < timing.Stall:
		// Coordinators then turn to each id's other keeper.
		return events.Stalled, "the server has failed to look ids up"
	}
	return events.Serving, ""
}

// stalled reports whether a run has long held up a lane: by being in it, or by keeping newcomers in doubt.
func (m *Machine) stalled(r *run) bool {
	shared, took := r.attempt.Spec.Lane.Shared(), m.now.Sub(r.jobAt)
	if r.job == Execute {
		return shared && took > timing.Heal // far past its own limits, so even giving it up hangs
	}
	return r.job != 0 && took > timing.Stall && (shared || r.doubtedFrom() != math.MaxInt)
}

// commitsStalled reports whether something has long been waiting for the server to sync, and nothing has been synced meanwhile.
func (m *Machine) commitsStalled() bool {
	long := func(since time.Time) bool { return m.now.Sub(since) > timing.Stall }
	ending := func(r *run) bool { return (r.job == Prepare || r.job == Commit) && long(r.jobAt) }
	writing := func(a *ask) bool { return a.granted && long(a.grantedAt) }
	marking := m.marks.storing && long(m.marks.storingAt)
	return long(m.syncedAt) && long(m.marks.ackedAt) &&
		(marking || slices.ContainsFunc(m.runs, ending) || slices.ContainsFunc(m.asks, writing))
}

// working reports whether the server is doing something that a round may be waiting for.
func (m *Machine) working() bool {
	return slices.ContainsFunc(m.runs, func(r *run) bool { return r.job != 0 }) ||
		slices.ContainsFunc(m.asks, func(a *ask) bool { return a.granted })
}

func (m *Machine) blocker() string {
	if len(m.waits) == 0 {
		return ""
	}
	return "the replay or undo of " + m.waits[0].Waiter.String() + " waits for a lock held by " + m.waits[0].Outsider
}

// raiseFloor moves the floor to the latest checkpoint, once the server has all
// before it, and to a new ring, once that is collected.
func (m *Machine) raiseFloor() {
	if m.raising || m.now.Before(m.raiseAt) {
		return
	}
	next, through := m.floor, m.state.Checkpoint.Through
	if through > next.Through && m.Holds(through) {
		next = floorOf(m.state.CheckpointAt, m.state.Checkpoint, next.Ring)
	} else if !m.collection.done() {
		return
	}
	if m.collection.done() {
		next.Ring = m.collection.ring
	}
	m.raising = true
	m.start(Job{Kind: RaiseFloor, Floor: new(next)})
}

func (m *Machine) floorRaised(job Job, err error) {
	if m.raising = false; err != nil {
		m.raiseAt = m.now.Add(timing.LastRetry)
		return
	}
	m.floor = *job.Floor
	if slices.Equal(m.floor.Ring, m.collection.ring) {
		m.collection = collection{}
	}
	m.reportFloor()
}

func (m *Machine) reportFloor() {
	m.append(&events.Floor{Shard: m.config.Shard, Epoch: m.epoch, Needs: m.floor.Needs, Ring: m.floor.Ring})
}
