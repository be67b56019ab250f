package protocol

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/projector"
)

// victimMemory outlasts the graphs that still show a victim's waits.
const victimMemory = timing.Silence

// deadlocks is what a coordinator knows of waits.
type deadlocks struct {
	shards map[string]*shardWaits
	// victims has the interactive transactions that were lately chosen, and when.
	victims map[events.Key]time.Time
	// suspects has the last victims of presumed waits. No more are chosen until presumeAt.
	suspects               map[events.Party]bool
	suspectedAt, presumeAt time.Time
	// searchAt is when the next search may be.
	searchAt time.Time
}

func newDeadlocks() deadlocks {
	return deadlocks{shards: map[string]*shardWaits{}, victims: map[events.Key]time.Time{}, suspects: map[events.Party]bool{}}
}

// shardWaits is a shard's last whole graph, and the pages of the next.
type shardWaits struct {
	epoch events.Position
	at    time.Time
	edges []events.Edge
	// partial has the pages so far as one, with the number of the last.
	partial events.WaitGraph
}

// HearWaits takes a page of a shard's waits. A graph that has lost one is dropped, as another follows.
func (m *Machine) HearWaits(now time.Time, page *events.WaitGraph) {
	m.now = now
	if page.Epoch < m.state.Shard(page.Shard).Epoch {
		return
	}
	w := cmp.Or(m.deadlocks.shards[page.Shard], new(shardWaits))
	m.deadlocks.shards[page.Shard] = w
	switch {
	case page.Page == 0:
		w.partial = *page
	case page.Epoch == w.partial.Epoch && page.Serial == w.partial.Serial && page.Page == w.partial.Page+1:
		w.partial.Page = page.Page
		w.partial.Edges = append(w.partial.Edges, page.Edges...)
	default:
		return
	}
	if page.Page < page.Pages-1 {
		return
	}
	*w = shardWaits{epoch: page.Epoch, at: now, edges: w.partial.Edges}
	if len(w.edges) > 0 && !now.Before(m.deadlocks.searchAt) {
		m.breakDeadlocks()
	}
}

// breakDeadlocks aborts the youngest party of each cycle of waits. No server sees a cycle that spans
// shards, or that has locks of two kinds. The oldest is never a victim, so all end.
//
// A cycle that rests on presumed waits may be none, or may have other members than it seems to. So
// those lose one party at a time, a group if possible, as that runs again unseen, and are then looked at anew.
func (m *Machine) breakDeadlocks() {
	d := &m.deadlocks
	maps.DeleteFunc(d.victims, func(_ events.Key, at time.Time) bool { return m.now.Sub(at) > victimMemory })
	certain, presumes := m.joinWaits(false)
	for _, party := range certain.victims(events.Party.Compare, false) {
		m.sacrifice(party)
	}
	if !presumes || m.now.Before(d.presumeAt) {
		return
	}
	possible, _ := m.joinWaits(true)
	clear(d.suspects)
	for _, party := range possible.victims(groupsLast, true) {
		m.sacrifice(party)
		d.suspects[party], d.suspectedAt, d.presumeAt = true, m.now, m.now.Add(timing.Beat)
	}
}

func groupsLast(a, b events.Party) int {
	return cmp.Or(cmp.Compare(rank(a.GTID != 0), rank(b.GTID != 0)), a.Compare(b))
}

// joinWaits joins the shards' graphs, and reports whether those have presumed waits.
func (m *Machine) joinWaits(withPresumed bool) (g *waitGraph, presumes bool) {
	d, count := &m.deadlocks, 0
	g = &waitGraph{numbers: map[place]int{}}
	for _, shard := range m.state.Shards() {
		for _, edge := range m.waitsOn(shard) {
			count++
			presumes = presumes || edge.Presumed
			// While a shard still shows a suspect, it also shows the waits that end with that.
			if m.now.Sub(d.suspectedAt) < victimMemory && (d.suspects[edge.From.Party] || d.suspects[edge.To.Party]) {
				d.presumeAt = m.now.Add(timing.Beat)
			}
			if (withPresumed || !edge.Presumed) && m.passes(edge.From) && m.passes(edge.To) {
				g.add(shard.Name, edge)
			}
		}
	}
	d.searchAt = m.now.Add(time.Duration(count) * timing.Edge)
	return g, presumes
}

// waitsOn gives a shard's waits. An old graph stands if heartbeats say that some remain, as a large one is seldom sent.
func (m *Machine) waitsOn(shard events.ShardState) []events.Edge {
	w := m.deadlocks.shards[shard.Name]
	if w == nil || w.epoch < shard.Epoch || m.now.Sub(w.at) > timing.Silence && len(m.latest(shard.Name).Waits) == 0 {
		return nil
	}
	return w.edges
}

// passes reports whether a cycle can go through a node.
func (m *Machine) passes(n events.Node) bool { return n.Party == events.Party{} || m.contends(n.Party) }

func (m *Machine) sacrifice(party events.Party) {
	if f := m.flights[party.GTID]; f != nil {
		m.decide(f, f.group.Abort(Deadlock))
		return
	}
	m.deadlocks.victims[party.Key] = m.now
	m.out.Victims = append(m.out.Victims, party.Key)
}

// Deadlock is the reason for a victim's abort.
const Deadlock = "deadlock across shards"

// contends reports whether a party will keep its locks until its waits end.
func (m *Machine) contends(p events.Party) bool {
	if p.GTID != 0 {
		return m.undecided(p.GTID)
	}
	_, chosen := m.deadlocks.victims[p.Key]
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
	for _, g := range m.state.Unapplied() {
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
