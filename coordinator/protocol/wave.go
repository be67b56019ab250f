package protocol

import (
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
)

// ripple is how many interactive commits may be under way before others gather behind them.
const ripple = 8

// wave makes the interactive commits on one set of shards travel together when
// they are many. They then share their appends and the servers' syncs, and need
// no pings, as none is prepared while another takes its locks.
type wave struct {
	shards  []string
	flights []*flight
	sentAt  time.Time
	// closed keeps the waiting back until all the flights have ended.
	closed  bool
	waiting []*entry
}

func (m *Machine) joinWave(e *entry) {
	i := slices.IndexFunc(m.waves, func(w *wave) bool { return slices.Equal(w.shards, e.Shards) })
	if i < 0 {
		i, m.waves = len(m.waves), append(m.waves, &wave{shards: e.Shards})
	}
	m.waves[i].waiting = append(m.waves[i].waiting, e)
}

func (m *Machine) sendWaves() {
	m.waves = slices.DeleteFunc(m.waves, func(w *wave) bool {
		overdue := m.now.Sub(w.sentAt) > timing.Gather
		w.flights = slices.DeleteFunc(w.flights, func(f *flight) bool { return f.finished || overdue })
		if w.closed = len(w.flights) >= ripple || w.closed && len(w.flights) > 0; !w.closed {
			for _, e := range w.waiting {
				m.survey().place(e) // a shard that does not serve aborts the round, and is named as the cause
				w.flights, w.sentAt = append(w.flights, m.send(events.SessionLane, []*entry{e})), m.now
			}
			w.waiting = nil
		}
		return len(w.flights) == 0
	})
}
