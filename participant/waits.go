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

// blindInterval is how long a round runs before it is taken to wait, where waits cannot be seen.
const blindInterval = time.Second

// watchWaits reports who waits for whom, for as long as any round may wait long.
func (t *tenure) watchWaits() {
	watcher := shard.WaitWatcher{Server: t.server}
	for pause, watching := watcher.Interval(), true; watching && wait(t.ctx, pause); {
		locks, err := watcher.Read(t.ctx)
		blind := errors.Is(err, shard.ErrBlind)
		t.step(func(time.Time) {
			if blind && pause == blindInterval {
				locks = t.everyPair()
			}
			t.machine.Waiting(t.number, t.waits(locks))
			watching = t.anyPatient()
			t.watching = watching
		})
		if pause = watcher.Interval(); blind {
			pause = blindInterval
		}
	}
}

func (t *tenure) anyPatient() bool {
	for _, r := range t.rounds {
		if r.patient {
			return true
		}
	}
	return false
}

// everyPair assumes the worst. An intent that is aborted for it only runs again.
func (t *tenure) everyPair() (locks []shard.LockWait) {
	for _, waiter := range t.rounds {
		for _, holder := range t.rounds {
			if waiter != holder {
				locks = append(locks, shard.LockWait{Waiter: waiter.connection, Holder: holder.connection})
			}
		}
	}
	return locks
}

// waits names the groups behind the connections. A group that waits for an
// outsider also waits for whatever that one waits for.
func (t *tenure) waits(locks []shard.LockWait) (waits []events.Wait) {
	groups := map[uint64]events.Position{}
	for id, r := range t.rounds {
		groups[r.connection] = id.GTID
	}
	delete(groups, 0)
	holders := map[uint64][]uint64{}
	for _, lock := range locks {
		holders[lock.Waiter] = append(holders[lock.Waiter], lock.Holder)
	}
	for id, r := range t.rounds {
		if !r.patient || r.connection == 0 {
			continue
		}
		seen := map[uint64]bool{r.connection: true}
		for queue := slices.Clone(holders[r.connection]); len(queue) > 0; queue = queue[1:] {
			switch holder := queue[0]; {
			case seen[holder]:
			case groups[holder] != 0:
				waits = append(waits, events.Wait{Waiter: id.GTID, Holder: groups[holder]})
			case holder == 0:
				waits = append(waits, events.Wait{Waiter: id.GTID, Outsider: "a prepared XA transaction"})
			default:
				waits = append(waits, events.Wait{Waiter: id.GTID, Outsider: fmt.Sprintf("MySQL connection %d", holder)})
				queue = append(queue, holders[holder]...)
			}
			seen[queue[0]] = true
		}
	}
	slices.SortFunc(waits, func(a, b events.Wait) int {
		return cmp.Or(cmp.Compare(a.Waiter, b.Waiter), cmp.Compare(a.Holder, b.Holder), cmp.Compare(a.Outsider, b.Outsider))
	})
	return waits
}
