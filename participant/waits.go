package participant

import (
	"cmp"
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/participant/shard"
)

// locker is a transaction, as lock waits name it. The participant's lock guards it.
type locker struct {
	party      events.Party
	client     events.Key
	connection uint64
	// boundAt is when it took the connection.
	boundAt time.Time
	// since is when it began what it is doing, if that may wait long for a lock.
	since time.Time
	// obstacle is set while it waits for something of Lockstep's own.
	obstacle shard.Obstacle
	// presumedAt is when it was first seen in a wait, which still lasts, for holders that are only presumed.
	presumedAt time.Time
	// lone says that it has nothing on another shard, and spared that it is never a victim: it is DDL, or a GET_LOCK.
	lone, spared bool
	// waited says that it has been seen waiting.
	waited bool
	// looks counts the times that it has been seen in a statement, and heldUp those in which it waited for another locker.
	looks, heldUp int
}

// watch notes that a locker begins something that may wait long.
func (t *tenure) watch(l *locker) {
	t.lockers[l], l.since, l.presumedAt = true, time.Now(), time.Time{}
	if !t.watching {
		t.watching = true
		t.work.Go(t.watchWaits)
	}
}

// introduce says whose call the session is doing. The participant's lock is held.
func (s *session) introduce(call *events.Call) {
	s.party, s.lone = events.Party{Began: call.Began, Key: s.key}, !call.Logged
	s.client = cmp.Or(call.Client, s.client)
}

// waitAt is what shard.Await calls for a session.
func (s *session) waitAt(obstacle shard.Obstacle) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A view is opened, and waited for, outside any call.
	if s.obstacle = obstacle; obstacle != nil && s.busy {
		s.watch(&s.locker)
	}
}

// watchNamedLock puts a call that may wait for a named lock in the graph, until it has ended.
func (t *tenure) watchNamedLock(client events.Key, connection uint64) (ended func()) {
	l := &locker{client: client, connection: connection, lone: true, spared: true}
	l.party = events.Party{Began: time.Now().UnixMicro(), Key: client}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() == nil {
		t.watch(l)
	}
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.lockers, l)
	}
}

// watchWaits reports who waits for whom, for as long as anyone may. Under the participant's
// lock it only copies the lockers, so neither the server nor a long queue can delay a heartbeat.
func (t *tenure) watchWaits() {
	var sent sentGraph
	for pause, watching := timing.Look, true; watching && wait(t.ctx, pause); {
		sight := t.look()
		began := time.Now()
		graph := newWaitGraph(t.copyLockers(), sight, t.server.Blockers)
		shown := graph.shown()
		t.step(func(time.Time) {
			graph.noteInLockers()
			t.machine.Waiting(t.number, shown)
		})
		t.send(graph.edges, &sent)
		if len(graph.edges) == 0 {
			watching = t.keepWatching()
		}
		pause = max(timing.Look, 4*time.Since(began))
	}
}

func (t *tenure) keepWatching() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.watching = false
	for l := range t.lockers {
		t.watching = t.watching || !l.since.IsZero()
	}
	return t.watching
}

// look asks the server, if any statement has run for long enough.
func (t *tenure) look() shard.Sight {
	running, longest := t.running()
	if longest < timing.BriefWait {
		return shard.Sight{At: time.Now()}
	}
	sight, _ := t.watcher.Look(t.ctx, running, longest >= timing.LongWait) // another look follows, and a lost server ends the tenure
	return sight
}

// running gives the connections that are in a statement, and the longest time that counts of one.
func (t *tenure) running() (connections []uint64, longest time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	for l := range t.lockers {
		if l.since.IsZero() {
			continue
		}
		if l.connection != 0 && l.obstacle == nil {
			connections = append(connections, l.connection)
		}
		if waited := now.Sub(l.since); !l.lone || waited > timing.LoneWait {
			longest = max(longest, waited)
		}
	}
	return connections, longest
}

func (t *tenure) copyLockers() []seenLocker {
	t.mu.Lock()
	defer t.mu.Unlock()
	lockers := make([]seenLocker, 0, len(t.lockers))
	for l := range t.lockers {
		lockers = append(lockers, seenLocker{locker: *l, original: l})
	}
	return lockers
}

// sentGraph is what coordinators were last told.
type sentGraph struct {
	edges []events.Edge
	at    time.Time
}

// send publishes a graph that has changed, or whose last message may have been lost.
func (t *tenure) send(edges []events.Edge, last *sentGraph) {
	if slices.Equal(edges, last.edges) && (len(edges) == 0 || time.Since(last.at) < timing.Beat) {
		return
	}
	*last = sentGraph{edges, time.Now()}
	message := events.WaitGraph{
		Shard: t.name, Epoch: t.epoch, Serial: t.graphs.Add(1), Pages: max((len(edges)+events.MaxEdges-1)/events.MaxEdges, 1),
	}
	for page := range message.Pages {
		rest := edges[page*events.MaxEdges:]
		message.Page, message.Edges = page, rest[:min(len(rest), events.MaxEdges)]
		_ = t.conn.Publish(t.log.Name.Waits(), events.Encode(&message)) // another follows, or heartbeats show that nobody waits
	}
}

// awaited reports whether anything waits for the transaction.
func (s *session) awaited() bool {
	if s.txn == nil {
		return false
	}
	if s.txn.Holding() {
		return true
	}
	running, _ := s.running()
	sight, _ := s.watcher.Look(s.ctx, running, true) // the gateway asks again
	return sight.At.After(s.boundAt) && sight.Awaits(s.txn.Connection())
}
