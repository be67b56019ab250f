package coordinator

import (
	"context"
	"sync"
	"time"

	"github.com/lockstep/lockstep/coordinator/protocol"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/timing"
)

func (c *Coordinator) status(data []byte, caller protocol.Caller) {
	reply := func(outcome events.Outcome) { c.publish(caller.Reply, events.EncodeOutcome(&outcome)) }
	request, refusal := events.DecodeStatusRequest(data)
	if refusal != nil {
		reply(events.Outcome{ID: request.ID, State: events.StateRejected, Error: refusal})
		return
	}
	c.errand(request.ID, []protocol.Caller{caller}, timing.Heal, func(ctx context.Context) { reply(c.outcomeOf(ctx, request.ID)) })
}

func (c *Coordinator) outcomeOf(ctx context.Context, id string) events.Outcome {
	// Asked before and after the shards, so that no commit slips between.
	before, knew := c.knows(id)
	if knew && before.State != events.StatePending {
		return before
	}
	stored, silent := c.lookUp(ctx, id)
	if stored != nil {
		return c.settle(ctx, id, stored)
	}
	if after, knows := c.knows(id); knows {
		return after
	}
	switch {
	case knew:
		return before
	case silent != nil:
		return events.Outcome{ID: id, State: events.StatePending, Error: silent}
	}
	return c.rejectionOf(ctx, id)
}

func (c *Coordinator) knows(id string) (events.Outcome, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.machine.Knows(id)
}

func (c *Coordinator) settle(ctx context.Context, id string, stored *events.Stored) events.Outcome {
	// A coordinator that lags waits to learn that a commit was applied, rather than answer pending for what a caller has seen committed.
	for deadline := time.Now().Add(timing.Stall); ; time.Sleep(timing.CoordinatorTick / 4) {
		outcome := ask(c, func(m *protocol.Machine) events.Outcome { return m.Settle(id, stored) })
		if outcome.State == events.StateCommitted {
			return c.withResults(ctx, outcome, stored)
		}
		if outcome.State != events.StatePending || time.Now().After(deadline) {
			return outcome
		}
	}
}

// lookUp asks every shard, since an id may have no keeper yet. It gives the
// id's earliest row, and why some shard could not say.
func (c *Coordinator) lookUp(ctx context.Context, id string) (stored *events.Stored, silent *events.Error) {
	shards := c.config.ShardNames()
	rows, failures := make([]*events.Stored, len(shards)), make([]*events.Error, len(shards))
	var asking sync.WaitGroup
	for i, shard := range shards {
		asking.Go(func() { rows[i], failures[i] = c.lookUpOn(ctx, shard, id) })
	}
	asking.Wait()
	for i, row := range rows {
		if row != nil && (stored == nil || row.Round.GTID < stored.Round.GTID) {
			stored = row
		}
		if silent == nil {
			silent = failures[i]
		}
	}
	return stored, silent
}

func (c *Coordinator) lookUpOn(ctx context.Context, shard, id string) (*events.Stored, *events.Error) {
	ctx, cancel := context.WithTimeout(ctx, timing.Silence)
	defer cancel()
	var reply events.LookupReply
	msg, err := c.conn.RequestWithContext(ctx, c.log.Name.Lookup(shard), []byte(id))
	if err == nil {
		err = eventlog.Receive(c.conn, msg, &reply)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil || reply.Epoch < c.machine.State().Shard(shard).Epoch {
		return nil, c.machine.Unanswered(shard)
	}
	return reply.Stored, nil
}
