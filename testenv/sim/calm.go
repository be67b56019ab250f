package sim

import (
	"time"

	"github.com/lockstep/lockstep/events"
)

// A calm run has no fault and one conflict, in which one transaction, and no
// other, must lose within 100 ms.
const (
	calmStart = 300 * ms
	think     = 20 * ms
)

func (c *cluster) planCalm() {
	c.storm.calm, c.storm.blowsLeft, c.storm.odds, c.storm.until = true, 0, make([]int, len(pathNames)), time.Second
	if c.oneIn(2) {
		c.planRing()
	} else {
		c.planTwins()
	}
	for _, at := range [...]time.Duration{calmStart + 2*think + 100*ms, c.storm.until - ms} {
		c.after(at, c.checkLosers)
	}
}

// planRing has transactions deadlock across shards.
func (c *cluster) planRing() {
	size, give := 2+c.rand.IntN(2), operation{verb: opGive, amount: 1}
	for i := range size {
		plan := []events.Statement{give.on(shardNames[i]), give.on(shardNames[(i+1)%size])}
		c.newDialogue(calmStart+c.between(0, think/2), plan).think = think
	}
}

// planTwins has two transactions commit one id at once.
func (c *cluster) planTwins() {
	for key := range 2 {
		d := c.newDialogue(calmStart, []events.Statement{operation{verb: opGive, key: key, amount: 1}.on(shardNames[0])})
		d.txn.ID, d.named = "twin", true
	}
}

func (c *cluster) checkLosers() {
	losers := 0
	for _, d := range c.talks {
		if d.state == events.StateAborted {
			losers++
		}
	}
	if losers != 1 {
		c.violate(OneVictim, "%d of %d transactions have lost", losers, len(c.talks))
	}
}
