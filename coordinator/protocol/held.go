package protocol

import (
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
)

// maxHeldPause is the longest between two tries of a held intent. Only its shard
// can tell what it reaches, and a hold for DDL through the gateway ends unannounced.
const maxHeldPause = 16 * timing.CoordinatorTick

// holding is what an entry has learnt of holds.
type holding struct {
	// held is why its last try was put off, and heldPause how long it has to wait.
	held      *events.Error
	heldPause time.Duration
}

// putOff parks an entry that met a hold. All such wake at the same ticks, so
// that other intents seldom lose a round to them.
func (m *Machine) putOff(e *entry, why *events.Error) {
	e.held, e.heldPause = why, min(max(2*e.heldPause, timing.CoordinatorTick), maxHeldPause)
	e.retryAt = m.now.Truncate(e.heldPause).Add(e.heldPause)
	if key := shape(e); len(m.heldShapes) < maxShapes && e.retryAt.After(m.heldShapes[key]) {
		m.heldShapes[key] = e.retryAt
	}
}

// expectHold lets a new entry wait for the next try of those like it.
func (m *Machine) expectHold(e *entry) {
	if len(m.heldShapes) == 0 {
		return
	}
	if next := m.heldShapes[shape(e)]; next.After(m.now) {
		e.retryAt, e.heldPause = next, maxHeldPause
	}
}

func (m *Machine) barriersChanged() {
	clear(m.heldShapes)
	for _, e := range m.queue.entries {
		if e.heldPause > 0 {
			e.retryAt, e.holding = time.Time{}, holding{}
		}
	}
	m.queue.unpark()
}
