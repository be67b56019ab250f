package sim

import (
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
)

// A blow falls on a process or a shard, right after a step of the protocol:
// at a random time it would mostly find nothing under way.
type blow struct {
	path path
	// fall is given the process that took the step, and reports whom it hit, if anyone.
	fall func(c *cluster, near *process) (victim string)
}

var blows = []blow{
	{newPath("a coordinator crashes"), onRole[*coordinator](crash)},
	{newPath("a coordinator is paused"), onRole[*coordinator](pause)},
	{newPath("a coordinator is stopped"), onRole[*coordinator](dismiss)},
	{newPath("a participant crashes"), onRole[*participant](crash)},
	{newPath("a participant is paused"), onRole[*participant](pause)},
	{newPath("a participant is stopped"), onRole[*participant](dismiss)},
	{newPath("a shard's heartbeats are cut off"), onShard(mute)},
	{newPath("a transaction's connection dies unseen"), onShard(killTransaction)},
	{newPath("all connections are killed"), onShard(killConnections)},
	{newPath("an outsider holds a lock"), onShard(holdLock)},
	{newPath("a server restarts"), onShard(restart)},
	{newPath("a lagging replica is promoted"), onShard(promote)},
	{newPath("a backup is restored"), onShard(restore)},
	{newPath("a shard is retired, and comes back"), onShard(retire)},
}

func onRole[R role](hit func(*process)) func(*cluster, *process) string {
	return func(c *cluster, p *process) string {
		if _, ok := p.role.(R); !ok || c.oneIn(3) {
			p = pick(c.world, c.processes)
		}
		if _, ok := p.role.(R); !ok || p.dead {
			return ""
		}
		hit(p)
		return p.name
	}
}

func crash(p *process) { p.die(p.outage()) }

func pause(p *process) { p.pausedUntil = max(p.pausedUntil, p.now+p.outage()) }

func dismiss(p *process) {
	p.later(0, p.role.leave)
	p.after(p.outage(), func() { crash(p) })
}

func onShard(hit func(*cluster, *shard) bool) func(*cluster, *process) string {
	return func(c *cluster, near *process) string {
		s := pick(c.world, c.shards)
		if p, ok := near.role.(*participant); ok {
			s = p.shard
		}
		if !hit(c, s) {
			return ""
		}
		return s.name
	}
}

func mute(c *cluster, s *shard) bool {
	c.storm.mutedUntil[s.name] = c.now + c.outage()
	return true
}

func killTransaction(c *cluster, s *shard) bool {
	busy := slices.DeleteFunc(slices.Clone(s.primary.connections), func(c *connection) bool { return c.txn == nil })
	if len(busy) > 0 {
		pick(c.world, busy).kill()
	}
	return len(busy) > 0
}

func killConnections(_ *cluster, s *shard) bool {
	s.primary.killAll()
	return true
}

func holdLock(c *cluster, s *shard) bool {
	server := s.primary
	outsider := server.begin(&change{})
	if server.lock(outsider, lock{key: c.rand.IntN(accounts), exclusive: true}) != nil {
		server.end(outsider)
		return false
	}
	c.after(c.outage(), func() { server.end(outsider) })
	return true
}

func restart(c *cluster, s *shard) bool {
	c.replace(s, 0).halt()
	return true
}

// promote leaves the old primary running for a while, with its connections.
func promote(c *cluster, s *shard) bool {
	defer func() { s.primary.id++ }()
	s.promoted = true
	if s.semiSync {
		return restart(c, s)
	}
	old := c.replace(s, c.rand.IntN(5))
	c.after(c.outage(), old.halt)
	// It may commit more than the replica will ever have.
	s.rewound = true
	return true
}

func restore(c *cluster, s *shard) bool {
	c.replace(s, c.rand.IntN(len(s.primary.binlog)+1)).halt()
	s.rewound = true
	return true
}

// swap replaces a server by a fresh copy, or by a replica that lags little or not
// at all. The owner may be hit too, so that a spare meets that server first.
func swap(c *cluster, owner *participant) {
	s, lacking := owner.shard, c.rand.IntN(3)
	c.replace(s, lacking).halt()
	s.rewound = s.rewound || lacking > 0
	if c.oneIn(3) {
		s.primary.id++
		s.promoted = true
	}
	switch c.rand.IntN(3) {
	case 0:
		crash(owner.process)
	case 1:
		owner.pausedUntil = max(owner.pausedUntil, c.storm.until)
		c.join(s)
	}
}

// retire has the others take a shard's ids over, until its participant is next heard of.
func retire(c *cluster, s *shard) bool {
	if c.storm.retention < time.Hour {
		return false
	}
	for _, p := range c.processes {
		if owner, ok := p.role.(*participant); ok && owner.shard == s {
			crash(p)
		}
	}
	c.anyCoordinator().append([]events.Event{&events.Retire{Shard: s.name, KeepIDs: true}})
	return true
}

// replace gives a shard a primary that lacks the last writes of the old one.
func (c *cluster) replace(s *shard, lacking int) (old *server) {
	old = s.primary
	s.primary = newServer(c, s, old.binlog[:max(len(old.binlog)-lacking, 0)])
	s.primary.id, s.primary.downUntil = old.id, c.now+c.outage()
	return old
}
