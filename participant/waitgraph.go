package participant

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/participant/shard"
)

// seenLocker is a copy of a locker, to be used without the participant's lock.
type seenLocker struct {
	locker
	original *locker
	vertex   *vertex
}

// vertex is a locker, another program's connection, a client, a lock or an obstacle.
type vertex struct {
	node   events.Node
	locker *seenLocker
	// name describes one that is no locker.
	name string
	// next has what it waits for, and previous what waits for it.
	next, previous []*vertex
	// rows has the row locks that a connection waits for.
	rows []*vertex
	// presumed is as in shard.Lock, and early says that no wait for such a lock has lasted long enough.
	presumed, early bool
	// heldWaiting says that a lock is held by a locker that it does not point to, as that waits for a row too.
	heldWaiting bool
	// end is where its waits lead, if they have an end, and guessed says that a presumed lock is on the way.
	end     *vertex
	guessed bool
}

// waitGraph is a shard's part of who waits for whom. Waiters point to a lock or an obstacle, and that
// points to its holders, so the graph's size and the time to build it are in line with the transactions.
//
// A row lock does not point to a holder that itself waits for a row here, but to that row's lock. The
// server breaks cycles of row locks, so whatever is stuck here is stuck behind a transaction that waits
// elsewhere, or for something else. Only those can be victims, and presumed holders make no cycle by themselves.
type waitGraph struct {
	at       time.Time
	lockers  []seenLocker
	vertices []*vertex
	// connections has the lockers, and the other connections that waits name.
	connections map[uint64]*vertex
	clients     map[events.Key]*vertex
	edges       []events.Edge
}

func newWaitGraph(lockers []seenLocker, sight shard.Sight, blockers func(shard.Obstacle) shard.Blockers) *waitGraph {
	g := &waitGraph{at: sight.At, lockers: lockers, connections: map[uint64]*vertex{}, clients: map[events.Key]*vertex{}}
	slices.SortFunc(lockers, func(a, b seenLocker) int { return a.party.Compare(b.party) })
	for i := range lockers {
		g.addLocker(&lockers[i])
	}
	g.addLocks(sight.Locks)
	g.addObstacles(blockers)
	g.findEnds()
	g.listEdges()
	return g
}

func (g *waitGraph) junction(name string) *vertex {
	v := &vertex{node: events.Node{Junction: len(g.vertices) + 1}, name: name}
	g.vertices = append(g.vertices, v)
	return v
}

func (v *vertex) waitFor(other *vertex) {
	v.next = append(v.next, other)
	other.previous = append(other.previous, v)
}

func (g *waitGraph) addLocker(l *seenLocker) {
	l.vertex = g.junction("")
	l.vertex.locker = l
	if !l.spared {
		l.vertex.node = events.Node{Party: l.party}
	}
	// A connection that is given back may serve another before its last locker is gone.
	if rival := g.connections[l.connection]; l.connection != 0 && (rival == nil || rival.locker.boundAt.Before(l.boundAt)) {
		g.connections[l.connection] = l.vertex
	}
}

func (g *waitGraph) connection(id uint64) *vertex {
	switch {
	case g.connections[id] != nil:
	case id == 0:
		g.connections[id] = g.junction("a prepared XA transaction")
	default:
		g.connections[id] = g.junction(fmt.Sprintf("MySQL connection %d", id))
	}
	return g.connections[id]
}

func (g *waitGraph) client(key events.Key) *vertex {
	if g.clients[key] == nil {
		g.clients[key] = g.junction("a client's table locks or named locks")
		g.clients[key].node = events.Node{Client: key}
	}
	return g.clients[key]
}

// addLocks leaves out the statements and transactions that have begun since the server was asked.
// They would show a deadlock that never was.
func (g *waitGraph) addLocks(locks []*shard.Lock) {
	vertices := make([]*vertex, len(locks))
	for i, lock := range locks {
		vertices[i] = g.addWaiters(lock)
	}
	for i, lock := range locks {
		if lock.Client != (events.Key{}) {
			vertices[i].waitFor(g.client(lock.Client))
			vertices[i].waitFor(g.client(lock.Client.Twin()))
			continue
		}
		for _, id := range lock.Holders {
			g.addHolder(vertices[i], lock, g.connection(id))
		}
	}
}

func (g *waitGraph) addWaiters(lock *shard.Lock) *vertex {
	v := g.junction("a transaction that the server does not name")
	v.presumed = lock.Presumed
	young, old := false, false
	for _, id := range lock.Waiters {
		waiter := g.connection(id)
		l := waiter.locker
		if l != nil && (l.since.IsZero() || l.since.After(cmp.Or(lock.At, g.at))) {
			continue
		}
		waiter.waitFor(v)
		if lock.Row {
			waiter.rows = append(waiter.rows, v)
		}
		if l != nil {
			young, old = young || !g.patient(l), old || g.patient(l)
		}
	}
	v.early = lock.Presumed && young && !old
	return v
}

// patient reports whether a locker has waited long enough for presumed holders to count.
func (g *waitGraph) patient(l *seenLocker) bool {
	return !l.presumedAt.IsZero() && g.at.Sub(l.presumedAt) >= timing.PresumedWait
}

func (g *waitGraph) addHolder(v *vertex, lock *shard.Lock, holder *vertex) {
	l := holder.locker
	switch {
	case l != nil && l.boundAt.After(g.at):
	case lock.Row && len(holder.rows) > 0:
		for _, row := range holder.rows {
			if row != v {
				v.waitFor(row)
				v.heldWaiting = v.heldWaiting || l != nil && !lock.Presumed
			}
		}
		// A group runs on all its shards at once, so a cycle can leave by it although it waits here.
		if l != nil && l.party.GTID != 0 && !lock.Presumed {
			v.waitFor(holder)
		}
	default:
		v.waitFor(holder)
	}
}

func (g *waitGraph) addObstacles(blockers func(shard.Obstacle) shard.Blockers) {
	obstacles := map[shard.Obstacle]*vertex{}
	for i := range g.lockers {
		l := &g.lockers[i]
		if l.obstacle == nil || l.since.IsZero() {
			continue
		}
		if obstacles[l.obstacle] == nil {
			obstacles[l.obstacle] = g.addObstacle(blockers(l.obstacle))
		}
		l.vertex.waitFor(obstacles[l.obstacle])
	}
}

func (g *waitGraph) addObstacle(blockers shard.Blockers) *vertex {
	v := g.junction(blockers.What)
	for _, id := range blockers.Connections {
		v.waitFor(g.connection(id))
	}
	for _, key := range blockers.Clients {
		v.waitFor(g.client(key))
	}
	return v
}

// findEnds gives each vertex the oldest locker that its waits end at, or else whatever they end at.
func (g *waitGraph) findEnds() {
	for _, end := range g.vertices {
		if len(end.next) > 0 {
			continue
		}
		end.end, end.guessed = end, end.presumed
		for queue := []*vertex{end}; len(queue) > 0; queue = queue[1:] {
			for _, v := range queue[0].previous {
				if v.end == nil {
					v.end, v.guessed = end, v.presumed || queue[0].guessed
					queue = append(queue, v)
				}
			}
		}
	}
}

func (g *waitGraph) listEdges() {
	for _, v := range g.vertices {
		if v.early || len(v.next) == 0 {
			continue
		}
		l := v.locker
		if l != nil && l.client != (events.Key{}) {
			g.edges = append(g.edges, events.Edge{From: events.Node{Client: l.client}, To: v.node})
		}
		for _, next := range v.next {
			if l == nil || !next.presumed || g.patient(l) {
				g.edges = append(g.edges, events.Edge{From: v.node, To: next.node, Presumed: v.presumed})
			}
			// A transaction that is idle here may be so because its client waits for a named lock.
			if holder := next.locker; holder != nil && holder.client != (events.Key{}) && holder.since.IsZero() {
				g.edges = append(g.edges, events.Edge{From: v.node, To: events.Node{Client: holder.client.Twin()}, Presumed: v.presumed})
			}
		}
	}
}

// shown gives the waits that a heartbeat has room for: those of groups first, and then the oldest.
func (g *waitGraph) shown() []events.Wait {
	var groups, others []events.Wait
	for i := range g.lockers {
		switch l := &g.lockers[i]; {
		case len(l.vertex.next) == 0:
		case l.party.GTID != 0:
			groups = append(groups, l.wait())
		case len(others) < events.MaxWaits:
			others = append(others, l.wait())
		}
	}
	waits := slices.Concat(groups, others)
	return waits[:min(len(waits), events.MaxWaits)]
}

func (l *seenLocker) wait() events.Wait {
	switch end := l.vertex.end; {
	case end == nil:
		return events.Wait{Waiter: l.party, Outsider: "a transaction that waits too"}
	case l.vertex.guessed:
		return events.Wait{Waiter: l.party, Outsider: "a transaction that the server does not name"}
	case end.locker == nil:
		return events.Wait{Waiter: l.party, Outsider: end.name}
	default:
		return events.Wait{Waiter: l.party, Holder: end.locker.party}
	}
}

// noteInLockers tells the lockers how they were seen. The participant's lock is held.
func (g *waitGraph) noteInLockers() {
	for i := range g.lockers {
		seen := &g.lockers[i]
		l, v := seen.original, seen.vertex
		if !l.since.Equal(seen.since) {
			continue
		}
		l.waited = l.waited || len(v.next) > 0
		l.looks++
		if seen.isHeldUp() {
			l.heldUp++
		}
		switch {
		case !slices.ContainsFunc(v.next, func(lock *vertex) bool { return lock.presumed }):
			l.presumedAt = time.Time{}
		case l.presumedAt.IsZero():
			l.presumedAt = g.at
		}
	}
}

// isHeldUp reports whether it waits for another locker. One that is only presumed to hold the lock must be older than
// the wait, or passers-by would keep an intent that waits for another program from ever running out of time.
func (l *seenLocker) isHeldUp() bool {
	v := l.vertex
	if v.end == nil || v.end == v || v.end.locker == nil {
		return slices.ContainsFunc(v.next, func(lock *vertex) bool { return lock.heldWaiting })
	}
	return !v.guessed || v.end.locker.party.Began < l.since.UnixMicro()
}
