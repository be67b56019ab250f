package participant

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/participant/shard"
)

const (
	// briefWait is how long a statement runs before anyone asks whether it waits.
	briefWait = 10 * time.Millisecond
	// loneWait is the same for one that has nothing on another shard. No deadlock across
	// shards is made of those alone, so their waits are read only to be shown.
	loneWait = 500 * time.Millisecond
	// blindWait is how long it runs before it is taken to wait, where waits cannot be seen.
	blindWait = time.Second
)

// locker is a transaction, as lock waits name it. The participant's lock guards it.
type locker struct {
	party      events.Party
	connection uint64
	// boundAt is when it took the connection, if that serves interactive transactions.
	boundAt time.Time
	// since is when it began what it is doing, if that may wait long for a lock.
	since time.Time
	// lone says that it has nothing on another shard.
	lone bool
	// waited says that it has been seen waiting, and heldUp that it was for another locker.
	waited, heldUp bool
}

// watch notes that a locker begins something that may wait long.
func (t *tenure) watch(l *locker) {
	if t.lockers[l], l.since = true, time.Now(); !t.watching {
		t.watching = true
		t.work.Go(t.watchWaits)
	}
}

// watchWaits reports who waits for whom, for as long as anyone may.
func (t *tenure) watchWaits() {
	watcher := shard.WaitWatcher{Server: t.server}
	for pause, watching := watcher.Interval(), true; watching && wait(t.ctx, pause); {
		var locks []shard.LockWait
		var err error
		began, worthAsking := time.Now(), false
		if t.step(func(now time.Time) { worthAsking = !t.blind && t.anyOverdue(now) }); worthAsking {
			locks, err = watcher.Read(t.ctx)
		}
		// A long queue for one row is slow to list.
		pause = max(watcher.Interval(), 3*time.Since(began))
		t.step(func(now time.Time) {
			t.blind = t.blind || errors.Is(err, shard.ErrBlind)
			t.machine.Waiting(t.number, t.waits(now, began, locks))
			watching = t.longest(now) > 0
			t.watching = watching
		})
	}
}

func (t *tenure) anyOverdue(now time.Time) bool {
	for l := range t.lockers {
		if waited := now.Sub(l.since); !l.since.IsZero() && (waited > loneWait || waited > briefWait && !l.lone) {
			return true
		}
	}
	return false
}

func (t *tenure) longest(now time.Time) (longest time.Duration) {
	for l := range t.lockers {
		if !l.since.IsZero() {
			longest = max(longest, now.Sub(l.since), 1)
		}
	}
	return longest
}

// waits names the parties behind the connections, as they were when the server was asked.
// A connection that has changed hands since would else show a deadlock that never was.
func (t *tenure) waits(now, asked time.Time, locks []shard.LockWait) (waits []events.Wait) {
	graph := lockGraph{lockers: map[uint64]*locker{}, holders: map[uint64][]uint64{}}
	for l := range t.lockers {
		graph.lockers[l.connection] = l
	}
	delete(graph.lockers, 0)
	for _, lock := range locks {
		waiter, holder := graph.lockers[lock.Waiter], graph.lockers[lock.Holder]
		if (waiter == nil || waiter.since.Before(asked)) && (holder == nil || holder.boundAt.Before(asked)) {
			graph.holders[lock.Waiter] = append(graph.holders[lock.Waiter], lock.Holder)
		}
	}
	for _, l := range graph.lockers {
		switch {
		case l.since.IsZero():
		case !t.blind:
			waits = append(waits, graph.waitsOf(l)...)
		case now.Sub(l.since) > blindWait:
			waits = append(waits, graph.worstWaitsOf(l)...)
		}
	}
	slices.SortFunc(waits, func(a, b events.Wait) int {
		return cmp.Or(a.Waiter.Compare(b.Waiter), a.Holder.Compare(b.Holder), cmp.Compare(a.Outsider, b.Outsider))
	})
	return waits
}

// lockGraph has, by connection, who that is and whom it waits for.
type lockGraph struct {
	lockers map[uint64]*locker
	holders map[uint64][]uint64
}

// waitsOf follows a locker's waits to their ends. It leaves out the interactive
// transactions in between: they wait here, so a cycle cannot leave by them.
func (g lockGraph) waitsOf(l *locker) (waits []events.Wait) {
	seen := map[uint64]bool{l.connection: true}
	for queue := []uint64{l.connection}; len(queue) > 0; queue = queue[1:] {
		for _, connection := range g.holders[queue[0]] {
			if seen[connection] {
				continue
			}
			seen[connection], queue, l.waited = true, append(queue, connection), true
			holder := g.lockers[connection]
			l.heldUp = l.heldUp || holder != nil
			switch {
			case connection == 0:
				waits = append(waits, events.Wait{Waiter: l.party, Outsider: "a prepared XA transaction"})
			case holder == nil:
				waits = append(waits, events.Wait{Waiter: l.party, Outsider: fmt.Sprintf("MySQL connection %d", connection)})
			case holder.party.GTID != 0 || g.holders[connection] == nil:
				waits = append(waits, events.Wait{Waiter: l.party, Holder: holder.party})
			}
		}
	}
	return waits
}

// worstWaitsOf takes a locker to wait for all others. Whoever is aborted for that can run again.
func (g lockGraph) worstWaitsOf(l *locker) (waits []events.Wait) {
	for _, holder := range g.lockers {
		if holder != l {
			waits = append(waits, events.Wait{Waiter: l.party, Holder: holder.party})
		}
	}
	return waits
}
