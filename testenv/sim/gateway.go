package sim

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/lockstep/lockstep/coordinator/protocol"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
)

const pollInterval = 250 * ms

var (
	errVictim    = errors.New("chosen to break a deadlock")
	errForgotten = errors.New("the shard no longer has the transaction")
	errChanged   = errors.New("the client changed its mind")
)

// dialogue is an interactive transaction: a client's plan, and what a
// coordinator.Transaction does with it.
type dialogue struct {
	txn events.Transaction
	// plan has its statements. A reader has none, and looks at every shard.
	plan            []events.Statement
	think           time.Duration
	named, onePhase bool
	rollsBack       bool

	*coordinator
	k      *task
	news   bell
	party  events.Party
	links  map[string]events.Position
	victim bool
	answer *protocol.Answer
	// results has what the statements gave, and state what the client was told in the end.
	results []events.Result
	state   events.State
}

func (d *dialogue) key() events.Key { return d.txn.Digest }

func (d *dialogue) ended() bool { return d.state != "" || d.coordinator != nil && d.dead }

func (c *coordinator) begin(d *dialogue) {
	d.coordinator, d.party, d.links = c, events.Party{Began: c.time().UnixMicro(), Key: d.key()}, map[string]events.Position{}
	c.dialogues = append(c.dialogues, d)
	c.every(timing.Stall, func() bool {
		for _, shard := range shardNames {
			d.send(shard, func(t *tenure) { t.renew(d.key()) })
		}
		return !d.ended()
	})
	c.spawn(func(k *task) {
		if d.k = k; d.plan == nil {
			d.end(d.look())
		} else {
			d.end(d.talk())
		}
	})
}

func (d *dialogue) talk() events.State {
	for i := range d.plan {
		if err := d.statement(&d.plan[i]); err != nil {
			return d.rolledBack(err)
		}
	}
	switch {
	case d.victim:
		return d.rolledBack(errVictim)
	case d.rollsBack:
		return d.rolledBack(errChanged)
	case d.named || len(d.links) > 1:
		return d.commitLogged()
	}
	switch err := d.call(d.plan[0].Shard, false, (*session).commit); {
	case err == nil:
		return events.StateCommitted
	case errors.Is(err, errForgotten):
		return d.rolledBack(err)
	}
	return events.StatePending
}

func (d *dialogue) statement(st *events.Statement) error {
	_, linked := d.links[st.Shard]
	if !linked {
		epoch, why := d.machine.Owner(st.Shard)
		if why != nil {
			return why
		}
		d.links[st.Shard] = epoch
	}
	if err := d.call(st.Shard, !linked, func(s *session, k *task) error { return s.statement(k, st) }); err != nil {
		return err
	}
	if d.results[len(d.results)-1].RowsAffected == 0 {
		return errChanged
	}
	return d.k.sleep(d.think)
}

// send gives a frame to the owner that the transaction knows, and reports whether it is on its way.
func (d *dialogue) send(shard string, take func(*tenure)) bool {
	epoch, linked := d.links[shard]
	if !linked || d.strikes(frameLost, d.name) {
		return false
	}
	for _, p := range d.processes {
		if owner, ok := p.role.(*participant); ok && owner.tenure != nil && owner.tenure.epoch == epoch {
			t := owner.tenure
			t.later(d.latency(), func() { take(t) })
			return true
		}
	}
	return false
}

// call gives errForgotten only if the shard says that it has rolled back.
func (d *dialogue) call(shard string, first bool, work func(*session, *task) error) error {
	var result error
	answered := false
	lost := !d.send(shard, func(t *tenure) {
		t.serve(d, first, work, func(err error) {
			if d.strikes(frameLost, t.name) {
				err = errGone
			}
			d.later(d.latency(), func() { result, answered = err, true; d.news.ring() })
		})
	})
	for !answered {
		if d.victim {
			return errVictim
		}
		if err := d.news.wait(d.k, pollInterval); err != nil {
			if epoch, why := d.machine.Owner(shard); lost || d.over || epoch != d.links[shard] || why != nil {
				return err
			}
		}
	}
	return result
}

func (d *dialogue) request() *protocol.Request {
	r := &protocol.Request{Transaction: d.txn, Interactive: true, Named: d.named, OnePhase: d.onePhase}
	r.Shards, r.Caller.Local = (&events.Intent{Statements: d.plan}).Shards(), uint64(slices.Index(d.dialogues, d)+1)
	return r
}

func (d *dialogue) commitLogged() events.State {
	d.machine.Commit(d.time(), d.request())
	for d.act(); d.answer == nil && !d.over; {
		_ = d.news.wait(d.k, forever) // the loop sees why it ended
	}
	switch {
	case d.over:
	case d.answer.Outcome.State == events.StateCommitted:
		return events.StateCommitted
	case d.answer.Outcome.State == events.StateRejected:
		d.took(namedTwice, d.name)
		return events.StateAborted
	case d.answer.Outcome.State == events.StateAborted:
		return d.rolledBack(d.answer.Outcome.Error)
	}
	return events.StatePending
}

// rolledBack keeps the abort of a transaction whose id the client knows.
func (d *dialogue) rolledBack(why error) events.State {
	if d.named && !d.over {
		r := d.request()
		r.Shards, r.OnePhase, r.Abort = nil, false, protocol.RolledBack(why.Error())
		d.submit(*r)
	}
	return events.StateAborted
}

func (d *dialogue) end(state events.State) {
	if d.over {
		return
	}
	d.tracef(d.name, "tells the client of %s: %s", d.txn.ID, state)
	d.state = state
	d.oracle.toldClient(d)
	for _, shard := range shardNames {
		d.send(shard, func(t *tenure) { t.abandon(d.key()) })
	}
}

// look reads all shards in one snapshot.
func (d *dialogue) look() events.State {
	seen := sight{reader: d.txn.ID, began: d.oracle.tick()}
	d.machine.Snapshot(d.key())
	if d.act(); d.news.wait(d.k, time.Second) != nil {
		return events.StateAborted
	}
	for i, shard := range shardNames {
		if d.call(shard, true, func(s *session, k *task) error { return s.look(k, &seen.views[i]) }) != nil {
			return events.StateAborted
		}
	}
	d.oracle.sights = append(d.oracle.sights, seen)
	return events.StateCommitted
}

// wake passes on what the machine has for the transactions that are open here.
func (c *coordinator) wake(effects *protocol.Effects) {
	for _, d := range c.dialogues {
		switch {
		case d.ended():
		case slices.Contains(effects.Victims, d.key()):
			c.took(sessionVictim, c.name)
			d.victim = true
			d.news.ring()
		case slices.Contains(effects.Viewing, d.key()):
			for _, shard := range c.machine.State().Shards() {
				d.links[shard.Name] = shard.Epoch
			}
			d.news.ring()
		}
	}
}

func (c *cluster) newDialogue(at time.Duration, plan []events.Statement) *dialogue {
	n := len(c.talks) + 1
	d := &dialogue{txn: events.Transaction{ID: "s" + strconv.Itoa(n), Digest: events.Key{byte(n)}}, plan: plan}
	if plan != nil {
		d.txn.Home = pick(c.world, plan).Shard
	}
	c.talks = append(c.talks, d)
	c.after(at, func() { c.anyCoordinator().begin(d) })
	return d
}

func (c *cluster) dialogue(key events.Key) *dialogue { return c.talks[key[0]-1] }
