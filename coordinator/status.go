package coordinator

import (
	"cmp"
	"context"
	"time"

	"github.com/lockstep/lockstep/coordinator/protocol"
	"github.com/lockstep/lockstep/events"
)

const (
	statusTime = 5 * time.Second
	lookupTime = 2 * time.Second
	// settleTime lets a coordinator that lags learn that a commit was applied,
	// rather than answer pending for what a caller has seen committed.
	settleTime = 500 * time.Millisecond
)

func (c *Coordinator) status(data []byte, caller protocol.Caller) {
	reply := func(outcome events.Outcome) { c.publish(caller.Reply, events.EncodeOutcome(&outcome)) }
	request, refusal := events.DecodeStatusRequest(data)
	if refusal != nil {
		reply(events.Outcome{ID: request.ID, State: events.StateRejected, Error: refusal})
		return
	}
	c.errand(request.ID, []protocol.Caller{caller}, statusTime, func(ctx context.Context) { reply(c.outcomeOf(ctx, request.ID)) })
}

func (c *Coordinator) outcomeOf(ctx context.Context, id string) events.Outcome {
	// Asked before and after the shards, so that no commit slips between.
	before, knew := c.knows(id)
	if knew && before.State != events.StatePending {
		return before
	}
	found := c.lookUp(ctx, id)
	if found.stored != nil {
		return c.settle(ctx, id, found.stored)
	}
	if after, knows := c.knows(id); knows {
		return after
	}
	if knew {
		return before
	}
	outcome := c.rejectionOf(ctx, id)
	if found.silent == nil || found.vouched && outcome.State == events.StateRejected {
		return outcome
	}
	return events.Outcome{ID: id, State: events.StatePending, Error: found.silent}
}

func (c *Coordinator) knows(id string) (events.Outcome, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.machine.Knows(id)
}

func (c *Coordinator) settle(ctx context.Context, id string, stored *events.Stored) events.Outcome {
	for deadline := time.Now().Add(settleTime); ; time.Sleep(protocol.TickInterval / 4) {
		outcome := ask(c, func(m *protocol.Machine) events.Outcome { return m.Settle(id, stored) })
		if outcome.State == events.StateCommitted {
			return c.withResults(ctx, outcome, stored)
		}
		if outcome.State != events.StatePending || time.Now().After(deadline) {
			return outcome
		}
	}
}

// finding is what the shards say of an id.
type finding struct {
	// stored is its earliest row.
	stored *events.Stored
	// silent is why some shard could not say, and vouched that one of the id's keepers could.
	silent  *events.Error
	vouched bool
}

// lookUp asks every shard, since an id may have no keeper yet.
func (c *Coordinator) lookUp(ctx context.Context, id string) (found finding) {
	ctx, cancel := context.WithTimeout(ctx, lookupTime)
	defer cancel()
	shards := c.config.ShardNames()
	findings := make(chan finding, len(shards))
	for _, shard := range shards {
		go func() { findings <- c.lookUpOn(ctx, shard, id) }()
	}
	for range shards {
		next := <-findings
		if next.stored != nil && (found.stored == nil || next.stored.Round.GTID < found.stored.Round.GTID) {
			found.stored = next.stored
		}
		found.silent, found.vouched = cmp.Or(found.silent, next.silent), found.vouched || next.vouched
	}
	return found
}

func (c *Coordinator) lookUpOn(ctx context.Context, shard, id string) finding {
	var reply events.LookupReply
	msg, err := c.conn.RequestWithContext(ctx, c.log.Name.Lookup(shard), []byte(id))
	if err == nil {
		err = events.Decode(msg.Data, &reply)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil || reply.Epoch < c.machine.State().Shard(shard).Epoch {
		return finding{silent: c.machine.Unanswered(shard)}
	}
	return finding{stored: reply.Stored, vouched: c.machine.Keeps(shard, id)}
}
