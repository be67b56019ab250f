package sim

import (
	"math/rand/v2"

	"github.com/lockstep/lockstep/coordinator/protocol"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
)

// coordinator does what package coordinator does.
type coordinator struct {
	*process
	machine   *protocol.Machine
	leaving   bool
	dialogues []*dialogue
}

func newCoordinator(p *process, origin *events.Origin) role {
	c := &coordinator{process: p, machine: protocol.New(p.time(), protocol.Config{
		Writer: p.writer, Origin: origin, Head: p.log.last(), IntentTime: intentTime,
		CheckpointEvery: p.storm.checkpointEvery, Rand: rand.New(rand.NewPCG(p.rand.Uint64(), 0)),
	})}
	p.later(p.between(0, timing.CoordinatorTick), func() {
		p.every(timing.CoordinatorTick, func() bool { c.machine.Tick(p.time()); c.act(); return true })
	})
	p.every(200*ms, func() bool { p.trim(c.machine.State().Needed(), p.name); return true })
	return c
}

func (c *coordinator) read(m *events.Message) { c.machine.Read(c.time(), m); c.act() }
func (c *coordinator) offered(v *events.Vote) { c.machine.Offered(c.time(), v); c.act() }
func (c *coordinator) leave()                 { c.leaving = true; c.machine.Leave(); c.act() }
func (c *coordinator) exit()                  {}

// hear takes a heartbeat for a graph of waits too, which can be lost or late in the same ways.
func (c *coordinator) hear(b *events.Beat) {
	graph := &events.WaitGraph{Shard: b.Shard, Epoch: b.Epoch, Pages: 1}
	for _, w := range b.Waits {
		if w.Outsider == "" {
			graph.Edges = append(graph.Edges, events.Edge{From: events.Node{Party: w.Waiter}, To: events.Node{Party: w.Holder}})
		}
	}
	c.machine.Hear(c.time(), b)
	c.machine.HearWaits(c.time(), graph)
	c.act()
}

func (c *coordinator) submit(r protocol.Request) {
	if !c.leaving {
		c.machine.Submit(c.time(), &r)
		c.act()
	}
}

// status answers from the log, or else from the home row, which a shard withholds while it may be undone.
func (c *coordinator) status(txn *events.Transaction) {
	outcome, known := c.machine.Knows(txn.ID)
	if stored := c.shard(txn.Home).primary.outcomes[txn.ID]; stored != nil && c.oracle.committed[stored.Round.GTID] != nil &&
		(!known || outcome.State == events.StatePending) {
		outcome, known = c.machine.Settle(txn.ID, stored), true
	}
	if known {
		c.oracle.told(outcome)
	}
}

func (c *coordinator) act() {
	effects := c.machine.Effects()
	for _, a := range effects.Answers {
		if c.trace != nil {
			c.tracef(c.name, "answers %s: %s %v", a.Outcome.ID, a.Outcome.State, a.Outcome.Error)
		}
		if len(a.Callers) == 0 {
			c.took(publishedUnasked, c.name)
		}
		// A rollback comes before its home row, and a late commit before its rows.
		if !a.Unapplied && (!a.Private || a.Outcome.State != events.StateAborted) {
			c.oracle.told(a.Outcome)
		}
		for _, caller := range a.Callers {
			if caller.Local != 0 {
				d := c.dialogues[caller.Local-1]
				d.answer = &a
				d.news.ring()
			} else if caller.Reply != "" {
				c.reply(caller, a)
			}
		}
	}
	c.wake(&effects)
	c.append(effects.Append)
}
