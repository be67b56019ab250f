package protocol

import (
	"maps"
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/projector"
)

// victimMemory outlasts the heartbeats that still show a victim's waits.
const victimMemory = time.Second

// breakDeadlocks aborts the youngest party of each cycle of waits. No server
// sees a cycle that spans shards. The oldest is never a victim, so all end.
func (m *Machine) breakDeadlocks() {
	maps.DeleteFunc(m.victims, func(_ events.Key, at time.Time) bool { return m.now.Sub(at) > victimMemory })
	waits := waitGraph{}
	for _, shard := range m.state.Shards() {
		for _, w := range m.latest(shard.Name).Waits {
			if m.contends(w.Waiter) && m.contends(w.Holder) {
				waits[w.Waiter] = append(waits[w.Waiter], w.Holder)
			}
		}
	}
	for _, party := range slices.SortedFunc(maps.Keys(waits), events.Party.Compare) {
		if !waits.reaches(party, party, map[events.Party]bool{}) {
			continue
		}
		delete(waits, party)
		if f := m.flights[party.GTID]; f != nil {
			m.decide(f, f.group.Abort(Deadlock))
		} else {
			m.victims[party.Key] = m.now
			m.out.Victims = append(m.out.Victims, party.Key)
		}
	}
}

// Deadlock is the reason for a victim's abort.
const Deadlock = "deadlock across shards"

// contends reports whether a party will keep its locks until its waits end.
func (m *Machine) contends(p events.Party) bool {
	if p.GTID != 0 {
		return m.undecided(p.GTID)
	}
	_, chosen := m.victims[p.Key]
	return p.Key != events.Key{} && !chosen
}

// giveWay makes a slow intent that has lost twice wait for those that it may
// have lost to. A server picks a deadlock's victim by weight and not by age, so
// two that came straight back could go on ending each other for ever.
func (m *Machine) giveWay(e *entry, lost *projector.Group) {
	if lost.Spec.Lane == events.SoloLane {
		if e.losses++; e.losses >= stubborn {
			// Drawn, or two could use up their turns together each time.
			e.turns = e.losses + m.config.Rand.IntN(stubborn)
		}
		m.noteRivals(e)
	}
}

func (m *Machine) noteRivals(e *entry) {
	if e.losses < 2 {
		return
	}
	e.rivals = nil
	for _, g := range m.state.Groups() {
		if g.Spec.Lane == events.SoloLane && slices.ContainsFunc(e.Shards, func(shard string) bool { return g.Part(shard) != nil }) {
			e.rivals = append(e.rivals, g.GTID())
		}
	}
}

// stubborn is how many losses show that giving way is not enough: a winner that
// then runs out of time comes back together with its loser.
const stubborn = 4

// awaitsTurn reports whether an intent that keeps losing must wait for the slow
// ones that run on its shards now. Its turns are few, as those may never cease.
func (m *Machine) awaitsTurn(e *entry) bool {
	if e.turns == 0 {
		return false
	}
	for _, f := range m.sent {
		if f.lane == events.SoloLane && f.entries[0].losses >= stubborn {
			return true // it can be a rival once it is in the log
		}
	}
	if m.noteRivals(e); !slices.ContainsFunc(e.rivals, m.undecided) {
		return false
	}
	e.turns--
	return true
}

func (m *Machine) undecided(gtid events.Position) bool {
	f := m.flights[gtid]
	return f != nil && !f.decided && !f.group.Committed()
}

// waitGraph has, for each party, those that it waits for.
type waitGraph map[events.Party][]events.Party

// reaches reports whether from waits for young, through parties older than it.
func (w waitGraph) reaches(from, young events.Party, seen map[events.Party]bool) bool {
	for _, next := range w[from] {
		if next == young {
			return true
		}
		if next.Compare(young) < 0 && !seen[next] {
			if seen[next] = true; w.reaches(next, young, seen) {
				return true
			}
		}
	}
	return false
}
