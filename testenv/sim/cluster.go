package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lockstep/lockstep/events"
)

const (
	// intentTime is short, so that intents time out within a run.
	intentTime = 600 * ms
	// healTime is how long after the last fault all must be done, the work's own time aside.
	healTime = 5 * time.Second
)

const lacksKeeper = " could run again, as one of its keepers does not have it"

var shardNames = []string{"a", "b", "c"}

// cluster is all that one run has.
type cluster struct {
	*world
	storm  storm
	log    stream
	oracle *oracle
	shards []*shard
	// processes has the latest life of each role.
	processes []*process
	lives     int
	requests  []*request
	talks     []*dialogue
	// keepsReadLocks says that XA PREPARE does, as at SERIALIZABLE. Only snapshots rely on it.
	keepsReadLocks bool
}

// shard is a name and the server that answers to it.
type shard struct {
	name    string
	xa      bool
	primary *server
	// rewound says that a primary has been replaced by one that lacked something.
	rewound bool
	// semiSync says that a replica has each commit first, and promoted that one has become the primary.
	semiSync, promoted bool
	directs            []*directCommit
}

func newCluster(w *world) *cluster {
	c := &cluster{world: w, log: stream{first: 1}}
	c.oracle = newOracle(c)
	return c
}

func (c *cluster) start() {
	c.planStorm()
	for _, name := range shardNames {
		s := &shard{name: name, xa: c.oneIn(3), semiSync: c.oneIn(4)}
		s.primary = newServer(c, s, nil)
		c.shards = append(c.shards, s)
		c.tracef(name, "XA: %t", s.xa)
	}
	for range 1 + c.rand.IntN(3) {
		c.supervise("coord", newCoordinator)
	}
	c.planWorkload()
	for _, s := range c.shards {
		if !c.storm.calm && c.oneIn(8) {
			c.after(c.between(0, c.storm.until), func() { c.took(joinedLate, s.name); c.join(s) })
		} else {
			c.join(s)
		}
	}
	c.after(c.storm.until, c.heal)
}

// join starts a shard's participants.
func (c *cluster) join(s *shard) {
	for range 1 + c.rand.IntN(2) {
		c.supervise("part-"+s.name, func(p *process, origin *events.Origin) role { return newParticipant(p, s, origin) })
	}
}

// supervise runs a role, and again whenever it dies.
func (c *cluster) supervise(kind string, newRole func(*process, *events.Origin) role) {
	slot := len(c.processes)
	c.processes = append(c.processes, nil)
	var spawn func()
	spawn = func() {
		c.lives++
		p := &process{cluster: c, name: fmt.Sprintf("%s%d", kind, c.lives), respawn: spawn}
		origin := c.latestOrigin(p.name)
		p.writer, p.next = events.WriterID(c.lives), origin.Through+1
		p.role = newRole(p, origin)
		c.processes[slot] = p
		p.follow()
	}
	spawn()
}

func (c *cluster) shard(name string) *shard { return c.shards[slices.Index(shardNames, name)] }

// heal waits for the end. No fault outlasts the storm.
func (c *cluster) heal() {
	c.tracef("storm", "is over")
	deadline := c.now + healTime + c.workLeft()
	var look func()
	look = func() {
		switch unfinished := c.unfinished(); {
		case c.spoiled:
		case unfinished == "":
			c.oracle.checkShards(c.oracle.replay())
			c.over = true
		case c.oracle.needsOperator():
			c.oracle.replay()
			c.over = true
		case c.now > deadline && strings.HasSuffix(unfinished, lacksKeeper):
			c.violate(SameOutcome, "%s", unfinished)
		case c.now > deadline:
			c.violate(Heals, "%s", unfinished)
		default:
			c.after(25*ms, look)
		}
	}
	look()
}

// unfinished names something that is yet to end, or gives "".
func (c *cluster) unfinished() string {
	for _, r := range c.requests {
		if !r.answered {
			return r.Transaction.ID + " has no outcome"
		}
	}
	for _, d := range c.talks {
		if !d.ended() {
			return d.txn.ID + " has not ended"
		}
	}
	if open := c.oracle.state.Groups(); len(open) > 0 {
		return "group " + open[0].GTID().String() + " is open"
	}
	for _, s := range c.shards {
		if !slices.ContainsFunc(c.processes, s.servedBy) {
			return "nobody serves shard " + s.name
		}
		if len(s.primary.open) > 0 {
			return "a transaction is left on shard " + s.name
		}
	}
	if id := c.unkept(); id != "" {
		return id + lacksKeeper
	}
	return ""
}

func (s *shard) servedBy(p *process) bool {
	owner, ok := p.role.(*participant)
	if !ok || p.dead || owner.shard != s {
		return false
	}
	_, serving := owner.machine.Serving()
	return serving && owner.tenure.check() == nil && owner.tenure.server == s.primary && owner.tenure.epoch == p.oracle.state.Shard(s.name).Epoch
}
