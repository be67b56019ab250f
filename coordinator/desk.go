package coordinator

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/lockstep/lockstep/coordinator/protocol"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/timing"
)

// leaseKeys is how many transactions one Lease names.
const leaseKeys = 16 << 10

// desk has the interactive transactions that are open in this process, and
// gives each what comes for it.
type desk struct {
	// inbox starts the subjects on which shards answer.
	inbox string

	mu   sync.Mutex
	last uint64
	open map[events.Key]*Transaction
	// pinned has the clients for which a shard keeps state.
	pinned  map[events.Key]bool
	links   map[uint64]chan<- *events.Answer
	callers map[uint64]chan<- protocol.Answer
}

func newDesk(conn *nats.Conn) *desk {
	return &desk{
		inbox: conn.NewInbox() + ".", open: map[events.Key]*Transaction{}, pinned: map[events.Key]bool{},
		links: map[uint64]chan<- *events.Answer{}, callers: map[uint64]chan<- protocol.Answer{},
	}
}

func (d *desk) with(do func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	do()
}

func (d *desk) addLink(answers chan<- *events.Answer) (token uint64) {
	d.with(func() { d.last++; token, d.links[d.last] = d.last, answers })
	return token
}

func (d *desk) removeLink(token uint64) { d.with(func() { delete(d.links, token) }) }

// route gives a link its answer, or nil if nobody listens for the shard.
func (d *desk) route(conn *nats.Conn, m *nats.Msg) {
	answer := new(events.Answer)
	if eventlog.Receive(conn, m, answer) != nil {
		answer = nil
	}
	token, _ := strconv.ParseUint(strings.TrimPrefix(m.Subject, d.inbox), 36, 64) // no link has 0
	d.with(func() {
		select {
		case d.links[token] <- answer:
		default:
		}
	})
}

// caller makes a caller for the machine, which answers each once.
func (d *desk) caller() (protocol.Caller, <-chan protocol.Answer) {
	answer := make(chan protocol.Answer, 1)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.last++
	d.callers[d.last] = answer
	return protocol.Caller{Local: d.last}, answer
}

func (d *desk) answer(caller protocol.Caller, a *protocol.Answer) {
	d.with(func() { d.callers[caller.Local] <- *a; delete(d.callers, caller.Local) })
}

// each calls do for those of the keys that are open here.
func (d *desk) each(keys []events.Key, do func(*Transaction)) {
	for _, key := range keys {
		d.with(func() {
			if t := d.open[key]; t != nil {
				do(t)
			}
		})
	}
}

// Vouch says whether shards are to go on keeping a client's state.
func (c *Coordinator) Vouch(client events.Key, alive bool) {
	c.desk.with(func() {
		if c.desk.pinned[client] = true; !alive {
			delete(c.desk.pinned, client)
		}
	})
}

func (c *Coordinator) renewLeases() {
	c.every(timing.Stall, func() {
		var keys []events.Key
		c.desk.with(func() { keys = slices.AppendSeq(slices.Collect(maps.Keys(c.desk.open)), maps.Keys(c.desk.pinned)) })
		for some := range slices.Chunk(keys, leaseKeys) {
			c.publish(c.log.Name.Leases(), events.Encode(&events.Lease{Keys: some}))
		}
	})
}

// request gives the machine a request, and waits for its answer.
func (c *Coordinator) request(ctx context.Context, r protocol.Request, give func(*protocol.Machine, time.Time, *protocol.Request)) (protocol.Answer, bool) {
	var answer <-chan protocol.Answer
	r.Caller, answer = c.desk.caller()
	r.Interactive = true
	c.step(func(now time.Time) { give(c.machine, now, &r) })
	select {
	case a := <-answer:
		return a, true
	case <-ctx.Done():
		return protocol.Answer{}, false
	}
}
