package stress

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/binlogcheck"
	"github.com/lockstep/lockstep/events"
)

// rarely is one in how many transactions takes each unusual way.
const rarely = 200

// An interactive transaction costs as many appends as a whole group, so its client
// rests after each. Otherwise these few would leave a small machine no time for the crowd.
const (
	restFactor = 4
	maxRest    = time.Second
)

// client sends one transaction at a time, and records every answer.
type client struct {
	*run
	number int
	route  []string
	rand   *rand.Rand
	sent   int
	// mix has each workload as often as its share.
	mix []workload
	// earlier is a transaction to ask about again, perhaps several faults later.
	earlier answered
}

type answered struct {
	intent  lockstep.Intent
	outcome lockstep.Outcome
}

// changes gives the rows that a transaction with these results must have changed.
type changes func([]lockstep.Result) []binlogcheck.Change

func (c *client) work(ctx context.Context, enough <-chan struct{}) error {
	for {
		select {
		case <-enough:
			return nil
		default:
		}
		c.standAside()
		began := time.Now()
		if err := c.step(ctx); err != nil {
			return err
		}
		if c.interactive() {
			time.Sleep(min(restFactor*time.Since(began), maxRest))
		}
	}
}

// standAside keeps a client of the crowd waiting while a load needs the machine.
func (c *client) standAside() {
	if !c.mingles() {
		c.crowd.RLock()
		defer c.crowd.RUnlock()
	}
}

func (c *client) step(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errStuck)
	defer cancel()
	if n := c.rand.IntN(rarely); n < len(questions) && c.earlier.intent.ID != "" {
		c.tally.used(questions[n].name)
		return questions[n].ask(c, ctx)
	}
	return pick(c.rand, c.mix).step(ctx, c)
}

// transact runs statements as a new transaction, and returns at its first final answer.
func (c *client) transact(ctx context.Context, statements []lockstep.Statement, changed changes, publish ...lockstep.Message) (lockstep.Outcome, error) {
	c.sent++
	in, began := lockstep.NewIntent(fmt.Sprint("c", c.number, "-", c.sent), statements...), time.Now()
	in.Publish = publish
	send := c.sendIntent
	if c.interactive() {
		send = c.converse
	}
	outcome, err := send(ctx, in, changed)
	if err == nil {
		c.tally.ended(outcome.State, time.Since(began))
	}
	return outcome, err
}

func (c *client) sendIntent(ctx context.Context, in lockstep.Intent, changed changes) (lockstep.Outcome, error) {
	in.Mode = c.mode(in.Shards())
	way := ways[0]
	if n := c.rand.IntN(rarely); n < len(ways) {
		way = ways[n]
	}
	c.tally.used(way.name)
	outcome, err := way.send(c, ctx, in)
	if err := c.record(outcome, changed); err != nil {
		return outcome, err
	}
	if outcome.State != lockstep.Committed && outcome.State != lockstep.Aborted {
		return outcome, fmt.Errorf("intent %s ended as %s: %w", in.ID, outcome.State, err)
	}
	if outcome.State == lockstep.Aborted || c.rand.IntN(rarely/2) == 0 {
		c.earlier = answered{in, outcome}
	}
	return outcome, nil
}

func (r *run) record(outcome lockstep.Outcome, changed changes) error {
	answer := binlogcheck.Answer{Outcome: outcome}
	if changed != nil && outcome.State == lockstep.Committed {
		answer.Changes = changed(outcome.Results)
	}
	return r.history.Write(answer)
}

// ways are how a new intent is sent; the first is the usual one.
var ways = []struct {
	name string
	send func(*client, context.Context, lockstep.Intent) (lockstep.Outcome, error)
}{
	{"submitted", (*client).submit},
	{"submitted twice at once", (*client).submitTwice},
	{"published", (*client).publish},
}

func (c *client) submit(ctx context.Context, in lockstep.Intent) (lockstep.Outcome, error) {
	return c.client.Submit(ctx, in)
}

func (c *client) submitTwice(ctx context.Context, in lockstep.Intent) (lockstep.Outcome, error) {
	twin := c.client.Start(ctx, in)
	outcome, err := c.submit(ctx, in)
	again, twinErr := twin.Wait()
	if again.State == lockstep.Pending {
		return again, twinErr
	}
	if outcome.State == lockstep.Pending {
		return outcome, err
	}
	if err := c.recordAgain(outcome, again); err != nil {
		return lockstep.Outcome{ID: in.ID, State: lockstep.Pending}, err
	}
	return outcome, err
}

// publish stores the intent once, and then only asks for its status.
func (c *client) publish(ctx context.Context, in lockstep.Intent) (lockstep.Outcome, error) {
	if _, err := c.client.Enqueue(ctx, in); err != nil {
		return lockstep.Outcome{ID: in.ID, State: lockstep.Pending}, err
	}
	return c.poll(ctx, in.ID, lockstep.Pending, lockstep.Unknown)
}

// poll asks for an id's status for as long as that is one of some states.
func (c *client) poll(ctx context.Context, id string, while ...lockstep.State) (lockstep.Outcome, error) {
	for {
		outcome, err := c.client.Status(ctx, id)
		if err != nil || !slices.Contains(while, outcome.State) {
			return outcome, err
		}
		if err := c.record(outcome, nil); err != nil {
			return outcome, err
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// questions are how a client asks about an earlier transaction.
var questions = []struct {
	name string
	ask  func(*client, context.Context) error
}{
	{"resent later", (*client).resend},
	{"asked for status", (*client).askStatus},
	{"reused an id", (*client).reuseID},
}

func (c *client) resend(ctx context.Context) error {
	again, err := c.submit(ctx, c.earlier.intent)
	if again.State == lockstep.Pending {
		return err
	}
	return c.recordAgain(c.earlier.outcome, again)
}

func (c *client) askStatus(ctx context.Context) error {
	again, err := c.poll(ctx, c.earlier.intent.ID, lockstep.Pending)
	if err != nil {
		return err
	}
	return c.recordAgain(c.earlier.outcome, again)
}

func (c *client) reuseID(ctx context.Context) error {
	first := c.earlier.intent
	refusal, err := c.submit(ctx, probeIntent(first.ID, first.Shards()))
	if refusal.State == lockstep.Pending {
		return err
	}
	if why := refusal.Error; why == nil || why.Code != events.CodeIDReused || why.FirstState != c.earlier.outcome.State {
		c.tally.violate("id %s was %s, and other statements under it gave %s", first.ID, c.earlier.outcome.State, events.EncodeOutcome(&refusal))
	}
	return c.record(refusal, nil)
}

func (r *run) recordAgain(first, again lockstep.Outcome) error {
	if !reflect.DeepEqual(first, again) {
		r.tally.violate("one id had two outcomes: %s and %s", events.EncodeOutcome(&first), events.EncodeOutcome(&again))
	}
	return r.record(again, nil)
}
