package sim

import (
	"slices"

	"github.com/lockstep/lockstep/events"
)

// locker is a transaction, as lock waits name it.
type locker struct {
	party events.Party
	// conn is nil once the transaction has been given up.
	conn *connection
	// patient says that it is running, and may wait long for a lock.
	patient bool
	// heldUp says that it has been seen waiting for another locker, and hindered for an outsider.
	heldUp, hindered bool
}

// watchWaits reports who waits for whom, for as long as anyone may wait long.
func (t *tenure) watchWaits() {
	if t.watching {
		return
	}
	t.watching = true
	t.every(15*ms, func() bool {
		var lockers []*locker
		for _, r := range t.rounds {
			lockers = append(lockers, &r.locker)
		}
		for _, s := range t.open {
			lockers = append(lockers, &s.locker)
		}
		var waits []events.Wait
		t.watching = false
		for _, l := range lockers {
			if l.patient && !t.dropped {
				t.watching, waits = true, append(waits, l.waits(lockers)...)
			}
		}
		t.machine.Waiting(t.number, waits)
		t.act()
		return t.watching
	})
}

// waits follows a locker's waits to their ends, and leaves out the interactive transactions in between.
func (l *locker) waits(lockers []*locker) (waits []events.Wait) {
	if l.conn == nil || l.conn.txn == nil {
		return nil
	}
	chain := []*transaction{l.conn.txn}
	for next := 0; next < len(chain); next++ {
		if chain[next].retry == nil {
			continue
		}
		for _, holder := range l.conn.server.blockers(chain[next]) {
			if slices.Contains(chain, holder) {
				continue
			}
			chain = append(chain, holder)
			i := slices.IndexFunc(lockers, func(other *locker) bool { return other.conn != nil && other.conn.txn == holder })
			if i < 0 {
				l.hindered, waits = true, append(waits, events.Wait{Waiter: l.party, Outsider: "another connection"})
			} else if l.heldUp = true; lockers[i].party.GTID != 0 || holder.retry == nil {
				waits = append(waits, events.Wait{Waiter: l.party, Holder: lockers[i].party})
			}
		}
	}
	return waits
}
