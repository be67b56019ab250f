package sim

import (
	"slices"
	"strconv"
	"time"

	"github.com/lockstep/lockstep/coordinator/protocol"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
)

// resendAfter is how long a client waits for an outcome before it asks again.
const resendAfter = 700 * ms

// request is an intent that a client sends until it has an outcome.
type request struct {
	protocol.Request
	answered bool
}

// style says what a run's transactions are, and how much they get in each other's way.
type style struct {
	accounts, slowOdds, onePhaseOdds, dialogueOdds int
	// talkedTo has the shards of interactive transactions. With one, most commit directly.
	talkedTo []string
}

const never = 1 << 30

// planWorkload sends intents in bursts, so that they share groups and rows.
func (c *cluster) planWorkload() {
	if c.oneIn(50) {
		c.planCalm()
		return
	}
	style := style{
		accounts: 1 + c.rand.IntN(accounts), slowOdds: pick(c.world, []int{100, 100, 8, 4}),
		onePhaseOdds: pick(c.world, []int{never, 2, 1}), dialogueOdds: pick(c.world, []int{never, 4, 2, 2}),
		talkedTo: shardNames[:pick(c.world, []int{1, 3, 3})],
	}
	c.keepsReadLocks = c.oneIn(2)
	for range 2 + c.rand.IntN(3) {
		start, spread := c.between(50*ms, c.storm.until), pick(c.world, []time.Duration{2 * ms, 20 * ms, 100 * ms})
		for range 1 + c.rand.IntN(8) {
			if c.keepsReadLocks && c.oneIn(4) {
				c.newDialogue(start+c.between(0, spread+10*ms), nil)
			}
			if c.oneIn(style.dialogueOdds) {
				c.planDialogue(start+c.between(0, spread), style)
				continue
			}
			r := c.newRequest(start, style)
			c.requests = append(c.requests, r)
			at := start + c.between(0, spread)
			c.after(at, func() { c.request(r) })
			if c.storm.odds[holderDies] > 0 && c.oneIn(2) {
				c.planRival(at, r)
			}
		}
	}
}

// planRival has a direct commit come for one of an intent's rows, about when the intent holds it.
func (c *cluster) planRival(at time.Duration, r *request) {
	st := pick(c.world, r.Transaction.Statements)
	give := operation{verb: opGive, key: parse(&st).key, amount: 1}
	c.newDialogue(at+c.between(0, 3*ms), []events.Statement{give.on(st.Shard)})
}

func (c *cluster) newRequest(at time.Duration, style style) *request {
	number := strconv.Itoa(len(c.requests))
	intent := events.Intent{ID: "t" + number}
	switch {
	case len(c.requests) > 0 && c.oneIn(5):
		earlier := c.requests[max(len(c.requests)-1-c.rand.IntN(4), 0)].Transaction
		intent.ID, intent.Statements = earlier.ID, slices.Clone(earlier.Statements)
		if c.oneIn(2) {
			intent.Statements = []events.Statement{c.newOperation(style).on(pick(c.world, shardNames))}
		}
	case len(c.talks) > 0 && c.talks[len(c.talks)-1].named && c.oneIn(3):
		intent.ID = c.talks[len(c.talks)-1].txn.ID
		intent.Statements = []events.Statement{c.newOperation(style).on(pick(c.world, shardNames))}
	default:
		for range 1 + c.rand.IntN(4) {
			intent.Statements = append(intent.Statements, c.newOperation(style).on(pick(c.world, shardNames)))
		}
	}
	if c.oneIn(10) {
		intent.NotAfter = dawn.Add(at + c.between(0, 100*ms))
	}
	shards := intent.Shards()
	return &request{Request: protocol.Request{
		Transaction: events.NewTransaction(&intent, shards), Shards: shards, NotAfter: intent.NotAfter,
		Size: 100, Caller: protocol.Caller{Reply: number}, OnePhase: c.onePhase(shards, style),
	}}
}

func (c *cluster) onePhase(shards []string, style style) bool {
	return c.oneIn(style.onePhaseOdds) && !slices.ContainsFunc(shards, func(name string) bool { return c.shard(name).xa })
}

func (c *cluster) planDialogue(at time.Duration, style style) {
	if n := len(c.talks); n > 0 && c.talks[n-1].named && c.oneIn(3) {
		// The same id comes twice. With other rows and shards, only that joins the two.
		first := c.talks[n-1]
		plan := slices.Clone(first.plan)
		for i := range plan {
			plan[i] = operation{verb: opGive, key: c.rand.IntN(accounts), amount: 1}.on(pick(c.world, style.talkedTo))
		}
		d := c.newDialogue(at, plan)
		d.txn.ID, d.named = first.txn.ID, true
		return
	}
	var intent events.Intent
	for count := 1 + c.rand.IntN(3); len(intent.Statements) < count; {
		if op := c.newOperation(style); op.verb != opRefused && op.takes() < intentTime {
			intent.Statements = append(intent.Statements, op.on(pick(c.world, style.talkedTo)))
		}
	}
	d := c.newDialogue(at, intent.Statements)
	d.named, d.rollsBack, d.onePhase = c.oneIn(4), c.oneIn(10), c.onePhase(intent.Shards(), style)
	d.think = pick(c.world, []time.Duration{0, ms, 10 * ms})
}

func (c *cluster) newOperation(style style) operation {
	op := operation{verb: pick(c.world, []string{opRead, opGive, opTake, opTake}), key: c.rand.IntN(style.accounts), amount: 1 + c.rand.IntN(12)}
	switch {
	case c.oneIn(60):
		op.verb = opRefused
	case c.oneIn(style.slowOdds):
		op.verb, op.amount = opSlow, pick(c.world, []int{20, 45, 60, 60, 80, 150, 700})
	}
	return op
}

func (c *cluster) request(r *request) {
	if r.answered {
		return
	}
	to := c.anyCoordinator()
	if c.trace != nil {
		c.tracef("client", "sends %s to %s", describeTransaction(&r.Transaction), to.name)
	}
	to.later(c.latency(), func() { to.submit(r.Request) })
	c.after(resendAfter, func() { c.request(r) })
	if asked := c.anyCoordinator(); c.oneIn(3) {
		asked.later(c.between(0, 30*ms), func() { asked.status(&r.Transaction) })
	}
}

func (c *cluster) anyCoordinator() *coordinator {
	for {
		if found, ok := pick(c.world, c.processes).role.(*coordinator); ok {
			return found
		}
	}
}

func (c *cluster) reply(caller protocol.Caller, a protocol.Answer) {
	number, _ := strconv.Atoi(caller.Reply) // newRequest wrote it
	r := c.requests[number]
	c.oracle.answered(r, a)
	if a.Outcome.State != events.StatePending && !c.strikes(answerLost, "client") {
		r.answered = true
	}
}

// workLeft is the time that the unanswered intents need, run one by one. Each is
// allowed one run that is thrown away.
func (c *cluster) workLeft() (total time.Duration) {
	for _, r := range c.requests {
		if !r.answered {
			total += 2 * min(ownTime(&r.Transaction), intentTime)
		}
	}
	for _, d := range c.talks {
		total += ownTime(&events.Transaction{Statements: d.plan})
	}
	if len(c.talks) > 0 {
		total += timing.Lost + timing.Stall
	}
	return total
}
