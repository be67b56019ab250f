package protocol

import (
	"maps"
	"slices"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/projector"
)

// breakDeadlocks aborts the youngest group of each cycle of waits. No server
// sees a cycle that spans shards. The oldest is never a victim, so all end.
func (m *Machine) breakDeadlocks() {
	waits := waitGraph{}
	for _, shard := range m.state.Shards() {
		for _, w := range m.latest(shard.Name).Waits {
			if m.undecided(w.Waiter) && m.undecided(w.Holder) {
				waits[w.Waiter] = append(waits[w.Waiter], w.Holder)
			}
		}
	}
	for _, gtid := range slices.Sorted(maps.Keys(waits)) {
		if waits.reaches(gtid, gtid, map[events.Position]bool{}) {
			f := m.flights[gtid]
			m.decide(f, f.group.Abort("deadlock across shards"))
			delete(waits, gtid)
		}
	}
}

// giveWay makes a slow intent that has lost twice wait for those that it may
// have lost to. A server picks a deadlock's victim by weight and not by age, so
// two that came straight back could go on ending each other for ever.
func (m *Machine) giveWay(e *entry, lost *projector.Group) {
	if lost.Spec.Lane != events.SoloLane {
		return
	}
	if e.losses++; e.losses < 2 {
		return
	}
	e.rivals = nil
	for _, g := range m.state.Groups() {
		if g.Spec.Lane == events.SoloLane && slices.ContainsFunc(e.Shards, func(shard string) bool { return g.Part(shard) != nil }) {
			e.rivals = append(e.rivals, g.GTID())
		}
	}
}

func (m *Machine) undecided(gtid events.Position) bool {
	f := m.flights[gtid]
	return f != nil && !f.decided && !f.group.Committed()
}

// waitGraph has, for each group, those that it waits for.
type waitGraph map[events.Position][]events.Position

// reaches reports whether from waits for young, through groups older than it.
func (w waitGraph) reaches(from, young events.Position, seen map[events.Position]bool) bool {
	for _, next := range w[from] {
		if next == young {
			return true
		}
		if next < young && !seen[next] {
			if seen[next] = true; w.reaches(next, young, seen) {
				return true
			}
		}
	}
	return false
}
