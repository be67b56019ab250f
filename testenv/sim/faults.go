package sim

import "time"

// storm is a run's weather. Each run has only some kinds of fault, as one kind
// can keep another from doing harm.
type storm struct {
	until time.Duration
	calm  bool
	// odds has, for each mishap, one in how many chances it takes; zero is never.
	odds []int
	// blows fall at one step in blowOdds, until none is left.
	blows               []blow
	blowOdds, blowsLeft int
	mutedUntil          map[string]time.Duration

	retention       time.Duration
	checkpointEvery uint64
}

// A mishap befalls one message or statement, where the model asks with strikes.
var (
	mishapOdds = map[path]int{}

	appendDropped        = mishap("an append is dropped", 150)
	appendUnacknowledged = mishap("an append is stored, and not acknowledged", 100)
	appendLate           = mishap("an append lands late", 100)
	readerSlow           = mishap("a reader is slow", 200)
	networkSlow          = mishap("a packet is slow", 50)
	beatLost             = mishap("a heartbeat is lost", 5)
	beatLate             = mishap("a heartbeat is late", 10)
	offerLost            = mishap("an offer is lost", 6)
	offerLate            = mishap("an offer is late", 6)
	cannotUndo           = mishap("a shard cannot commit in one phase", 5)
	frameLost            = mishap("a gateway's frame or its answer is lost", 20)
	answerLost           = mishap("an answer is lost", 5)
	newsLate             = mishap("the end of a round is heard late", 8)
	holderDies           = mishap("a connection dies while a rival waits for its lock", 2)
	ownerPaused          = mishap("a new owner is paused before its fence", 2)
	closeUnnoticed       = mishap("the server misses that a connection closed", 2)
	commitRefused        = mishap("a COMMIT is refused", 30)
	commitReplyLost      = mishap("the reply to a COMMIT is lost", 30)
	copiesLate           = mishap("a keeper is slow to store its copies", 2)
	serverSwapped        = mishap("a server is swapped right after a direct commit", 2)
	commitStalled        = mishap("a COMMIT stalls", 30)
)

func mishap(name string, odds int) path {
	p := newPath(name)
	mishapOdds[p] = odds
	return p
}

func (c *cluster) planStorm() {
	s := &c.storm
	*s = storm{
		until: c.between(300*ms, pick(c.world, []time.Duration{1000 * ms, 2000 * ms, 5000 * ms})), odds: make([]int, len(pathNames)), mutedUntil: map[string]time.Duration{},
		blowOdds: 10 + c.rand.IntN(60), blowsLeft: c.rand.IntN(10),
		retention: pick(c.world, []time.Duration{0, 300 * ms, time.Hour}), checkpointEvery: pick(c.world, []uint64{8, 12, 30, 60}),
	}
	for p := range s.odds {
		if odds := mishapOdds[path(p)]; odds > 0 && c.oneIn(4) {
			s.odds[p] = odds
		}
	}
	// These two do most harm together.
	if s.odds[holderDies] > 0 {
		s.odds[newsLate] = 2
	}
	for range 1 + c.rand.IntN(4) {
		s.blows = append(s.blows, pick(c.world, blows))
	}
}

func (c *cluster) strikes(mishap path, who string) bool {
	odds := c.storm.odds[mishap]
	if odds == 0 || c.now >= c.storm.until || !c.oneIn(odds) {
		return false
	}
	c.took(mishap, who)
	return true
}

// tempt gives a blow its chance.
func (c *cluster) tempt(near *process) {
	s := &c.storm
	// A cluster that is starting has few steps that matter, and many that do not.
	if s.blowsLeft == 0 || !c.oneIn(s.blowOdds) || c.oracle.groups == 0 && !c.oneIn(8) {
		return
	}
	c.after(c.between(0, ms), func() {
		if c.now >= s.until || s.blowsLeft == 0 {
			return
		}
		b := pick(c.world, s.blows)
		if victim := b.fall(c, near); victim != "" {
			s.blowsLeft--
			c.took(b.path, victim)
		}
	})
}

func (c *cluster) latency() time.Duration {
	if c.strikes(networkSlow, "network") {
		return c.between(ms, 80*ms)
	}
	return c.between(ms/10, ms)
}

// outage is how long a fault lasts: a moment, or long enough for others to act on it.
func (c *cluster) outage() time.Duration {
	longest := pick(c.world, []time.Duration{20 * ms, 400 * ms, 2000 * ms})
	return min(c.between(ms, longest), max(c.storm.until-c.now, 0))
}
