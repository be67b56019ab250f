package shard

import (
	"container/list"
	"context"
	"time"

	"github.com/lockstep/lockstep/internal/timing"
)

// Whoever wants a connection first queues for a permit. A shard's budget is split into quotas, so
// that no kind of work can keep another from getting one: chores, intents that run alone, reads that
// must wait for no transaction, and clients' transactions. Reads and intents also use the clients'
// while those have plenty. The shared lane's round needs no permit, as there is one at a time.
//
// A bounded pool can deadlock: transactions that hold every connection of one shard queue on
// another, and the reverse. So a client's rank is the number of shards on which it holds something.
// Those up to each rank together get only a part of the quota, and a larger part the higher the rank.
// If a client must queue, then somebody was let in at its rank or above, and now holds more than it
// does. So the one that holds most never waits for a connection that is held by another that queues.
// What is left is a cycle that also has a lock in it, or more ranks than the quota has room to tell
// apart. The graph of waits has those: see quota.blockers.

// ranks is how many are told apart.
const ranks = 8

// quota is a number of connections, and those that wait for one, first come first.
type quota struct {
	size, used int
	queue      list.List
	// movedAt is when the queue began, or last let somebody in.
	movedAt time.Time
}

// quotas is how a shard's connections are shared out. The server's lock guards it.
type quotas struct {
	chores, solos, reads quota
	// holders is a reserve beyond the budget, for those at whose holds all the others may be waiting.
	holders quota
	// clients has one for each rank. Its size bounds the permits of that rank and all lower ones together.
	clients [ranks]quota
}

// waiter is a place in a queue. Its permit is the quota that it has been counted in, and is set before granted is closed.
type waiter struct {
	since   time.Time
	granted chan struct{}
	permit  *quota
}

func (q *quotas) resize(connections int) {
	q.chores.size = min(max(connections/32, 2), 8)
	q.solos.size = max(connections/10, 1)
	q.reads.size = max(connections/16, 1)
	q.holders.size = 2
	const sharedLane = 1
	q.resizeClients(connections - sharedLane - q.chores.size - q.solos.size - q.reads.size)
	q.dispatch()
}

// resizeClients keeps a quarter from the lowest rank, an eighth from the next, and so on.
func (q *quotas) resizeClients(all int) {
	size := 0
	for rank := range q.clients {
		size = max(size+1, all-(all+3)/4>>rank)
		q.clients[rank].size = min(size, all)
	}
	q.clients[ranks-1].size = all
}

// admits reports whether there is room for one more client of a rank.
func (q *quotas) admits(rank int) bool { return q.filled(rank) == ranks }

// filled gives the lowest rank, from one on, whose size has been reached, or else ranks.
func (q *quotas) filled(from int) int {
	used := 0
	for i := range q.clients {
		used += q.clients[i].used
		if i >= from && used >= q.clients[i].size {
			return i
		}
	}
	return ranks
}

// rankOf gives -1 for a quota that is not of clients.
func (q *quotas) rankOf(some *quota) int {
	for rank := range q.clients {
		if some == &q.clients[rank] {
			return rank
		}
	}
	return -1
}

// lends reports whether the clients can spare a permit.
func (q *quotas) lends() bool { return q.clients[0].used < q.clients[0].size/2 && q.admits(0) }

// vacancy gives the quota that has a permit for one that would queue at home, or nil.
func (q *quotas) vacancy(home *quota) *quota {
	switch rank := q.rankOf(home); {
	case rank >= 0 && q.admits(rank):
		return home
	case rank >= 0:
	case home == &q.holders && q.admits(0):
		return &q.clients[0]
	case home.used < home.size:
		return home
	case home != &q.chores && q.lends():
		return &q.clients[0]
	}
	return nil
}

// dispatch hands out all permits that are free. Higher ranks go first, as they keep others
// waiting elsewhere. But a few are always let in at the lowest, which could else starve.
func (q *quotas) dispatch() {
	q.serveAll(&q.holders)
	lowest := &q.clients[0]
	for lowest.used <= lowest.size/8 {
		if !q.serve(lowest) {
			break
		}
	}
	for rank := ranks - 1; rank >= 0; rank-- {
		q.serveAll(&q.clients[rank])
	}
	q.serveAll(&q.chores)
	q.serveAll(&q.solos)
	q.serveAll(&q.reads)
}

func (q *quotas) serveAll(home *quota) {
	for served := true; served; {
		served = q.serve(home)
	}
}

// serve gives the first in a queue its permit, if it can.
func (q *quotas) serve(home *quota) (served bool) {
	first := home.queue.Front()
	if first == nil {
		return false
	}
	permit := q.vacancy(home)
	if permit == nil {
		return false
	}
	permit.used++
	home.movedAt = time.Now()
	w := home.queue.Remove(first).(*waiter)
	w.permit = permit
	close(w.granted)
	return true
}

// give returns a permit, if there is one.
func (q *quotas) give(permit *quota) {
	if permit != nil {
		permit.used--
		q.dispatch()
	}
}

// forfeit returns a permit that the server has no connection for, and lets
// nobody have it until the next survey. The queue then moves as connections come back.
func (q *quotas) forfeit(permit *quota) {
	permit.used--
	if q.rankOf(permit) < 0 {
		permit.size = permit.used
		return
	}
	used := 0
	for rank := range q.clients {
		used += q.clients[rank].used
	}
	q.resizeClients(used)
}

// request is what somebody queues with.
type request struct {
	home *quota
	// holds says that it has something that others may wait for. Nobody else can be in a deadlock.
	holds bool
	// again puts it first, as it has had its turn and got nothing.
	again bool
}

// permit waits for one. It must be given back, or left to a session.
func (s *Server) permit(ctx context.Context, r request) (*quota, error) {
	s.mu.Lock()
	// Nobody is passed: dispatch leaves no queue that has a vacancy.
	if permit := s.quotas.vacancy(r.home); permit != nil {
		permit.used++
		s.mu.Unlock()
		return permit, nil
	}
	w := &waiter{since: time.Now(), granted: make(chan struct{})}
	if r.home.queue.Len() == 0 {
		r.home.movedAt = w.since
	}
	place := r.home.queue.PushBack(w)
	if r.again {
		r.home.queue.MoveToFront(place)
	}
	s.mu.Unlock()

	if r.holds {
		defer Await(ctx, r.home)()
	}
	err := ErrFenced
	select {
	case <-w.granted:
		return w.permit, nil
	case <-ctx.Done():
		err = ctx.Err()
	case <-s.life.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	r.home.queue.Remove(place)
	s.quotas.give(w.permit)
	return nil, err
}

// blockers implements Obstacle, for a queue of clients.
//
// They can go on once any holder gives its connection back, while the graph knows only waits for all.
// So a queue that stands still waits for one holder. If none can go on, then that one cannot either,
// and a cycle shows. It is one of the highest rank, as the others may well be queueing on another shard,
// and of those the latest, which has had the least time to meet a lock.
func (q *quota) blockers(s *Server) Blockers {
	blockers := Blockers{What: "the transactions that have all of the shard's connections"}
	if time.Since(q.movedAt) < timing.Deadlock/2 {
		return blockers
	}
	filled := s.quotas.filled(s.quotas.rankOf(q))
	var chosen *Session
	best := -1
	for _, c := range s.sessions {
		if c == nil {
			continue
		}
		rank := s.quotas.rankOf(c.permit)
		if rank >= 0 && rank <= filled && (rank > best || rank == best && c.turn > chosen.turn) {
			chosen, best = c, rank
		}
	}
	if chosen != nil && filled < ranks {
		blockers.Connections = []uint64{chosen.ID}
	}
	return blockers
}

// Crowded reports whether a client has been queueing for a connection for some time.
func (s *Server) Crowded(atLeast time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for rank := range s.quotas.clients {
		if first := s.quotas.clients[rank].queue.Front(); first != nil && time.Since(first.Value.(*waiter).since) >= atLeast {
			return true
		}
	}
	return false
}
