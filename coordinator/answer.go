package coordinator

import (
	"context"
	"slices"
	"time"

	"github.com/lockstep/lockstep/coordinator/protocol"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
)

var acknowledgement = []byte("+ACK")

func (c *Coordinator) answer(a *protocol.Answer) {
	for _, caller := range a.Callers {
		if caller.Local != 0 {
			c.desk.answer(caller, a)
		}
	}
	if a.Private {
		return
	}
	if a.Earlier == nil {
		c.send(&a.Outcome, a.Callers)
		return
	}
	c.errand(a.Outcome.ID, a.Callers, timing.Errand, func(ctx context.Context) {
		outcome := c.withResults(ctx, a.Outcome, a.Earlier)
		c.send(&outcome, a.Callers)
	})
}

// errand runs work that has to wait, or tells its callers that there is too much of it.
func (c *Coordinator) errand(id string, callers []protocol.Caller, limit time.Duration, work func(context.Context)) {
	if !c.errands.TryAcquire(1) {
		outcome := pending(id, events.CodeOverloaded, "the coordinator has too many look-ups under way")
		c.send(&outcome, callers)
		return
	}
	go func() {
		defer c.errands.Release(1)
		ctx, cancel := context.WithTimeout(c.life, limit)
		defer cancel()
		work(ctx)
	}()
}

func pending(id string, code events.Code, message string) events.Outcome {
	return events.Outcome{ID: id, State: events.StatePending, Error: &events.Error{Code: code, Message: message}}
}

func (c *Coordinator) withResults(ctx context.Context, outcome events.Outcome, stored *events.Stored) events.Outcome {
	results, err := c.archive.results(ctx, stored)
	if err != nil {
		return pending(outcome.ID, events.CodeUnavailable, "cannot read the results from the log: "+err.Error())
	}
	outcome.Results = results
	return outcome
}

// send makes an outcome known.
func (c *Coordinator) send(outcome *events.Outcome, callers []protocol.Caller) {
	if mustBeKept(outcome, callers) {
		c.reject(*outcome, callers)
	} else {
		c.announceOutcome(outcome, callers)
	}
}

// announceOutcome publishes an outcome, and then gives it to its callers.
func (c *Coordinator) announceOutcome(outcome *events.Outcome, callers []protocol.Caller) {
	data := events.EncodeOutcome(outcome)
	settled := outcome.State != events.StatePending
	if settled && outcome.ID != "" {
		public := data
		if slices.ContainsFunc(outcome.Results, func(r events.Result) bool { return r.Columns != nil }) {
			public = events.EncodeOutcome(new(outcome.WithoutRows()))
		}
		// An intent whose outcome went nowhere stays in its stream.
		settled = c.publish(c.log.Name.Outcome(outcome.ID), public)
	}
	for _, caller := range callers {
		if !caller.Queued {
			c.publish(caller.Reply, data)
		} else if settled {
			c.publish(caller.Reply, acknowledgement)
		}
	}
}

// publish may fail while NATS is away. Callers then ask again.
func (c *Coordinator) publish(subject string, data []byte) bool {
	return subject != "" && c.conn.Publish(subject, data) == nil
}
