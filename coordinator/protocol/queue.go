package protocol

import (
	"time"

	"github.com/lockstep/lockstep/events"
)

// What a coordinator holds at most. Intents that cannot run now may take half,
// so that one shard that is down leaves room for the others.
const (
	maxLoad      = 16 << 10 // intents, and further callers of the same intents
	maxLoadBytes = 32 << 20
)

// entry is an intent that the coordinator has been asked for and has not answered.
type entry struct {
	Request
	callers []Caller
	// asked is when the oldest of callers came, and wanted when anyone last did.
	asked, wanted time.Time

	// solo and limit are what earlier groups taught: that it needs a lane of
	// its own, or a group of at most that many.
	solo    bool
	limit   int
	retryAt time.Time
	// losses counts its runs in a lane of its own that were given up, and
	// rivals are the groups that it lets finish before the next.
	losses int
	rivals []events.Position
	// turns is how many further sets of rivals it will let finish.
	turns  int
	flight *flight
	// stored is the id's outcome, while the group that wrote it is not yet applied everywhere.
	stored *events.Stored
	holding
	trouble
}

type load struct{ count, bytes int }

func (l load) over(share int) bool {
	return l.count >= maxLoad/share || l.bytes >= maxLoadBytes/share
}

// queue holds the entries. Each is in a flight, or waiting, or parked.
type queue struct {
	entries map[events.Digest]*entry
	load    load
	waiting []*entry
	// parked entries cannot run now, and are looked at again at the next tick.
	parked     []*entry
	parkedLoad load
}

func newQueue() queue { return queue{entries: map[events.Digest]*entry{}} }

func (q *queue) add(r *Request) *entry {
	e := q.hold(r)
	q.waiting = append(q.waiting, e)
	return e
}

// hold makes an entry that does not wait for a turn.
func (q *queue) hold(r *Request) *entry {
	e := &entry{Request: *r, limit: maxGroupIntents}
	q.entries[r.Transaction.Digest] = e
	q.load.count++
	q.load.bytes += r.Size
	return e
}

func (q *queue) addCaller(now time.Time, e *entry, caller Caller) {
	if e.wanted = now; len(e.callers) == 0 {
		e.asked = now
	} else {
		q.load.count++
	}
	e.callers = append(e.callers, caller)
}

func (q *queue) takeCallers(e *entry) []Caller {
	callers := e.callers
	q.load.count -= max(len(callers)-1, 0)
	e.callers = nil
	return callers
}

func (q *queue) remove(e *entry) []Caller {
	delete(q.entries, e.Transaction.Digest)
	q.load.count--
	q.load.bytes -= e.Size
	return q.takeCallers(e)
}

func (q *queue) park(e *entry) {
	q.parked = append(q.parked, e)
	q.parkedLoad.count++
	q.parkedLoad.bytes += e.Size
}

func (q *queue) unpark() {
	q.retry(q.parked)
	q.parked, q.parkedLoad = nil, load{}
}

// retry puts entries first, as they came before all that wait.
func (q *queue) retry(entries []*entry) {
	if len(entries) > 0 {
		q.waiting = append(entries, q.waiting...)
	}
}
