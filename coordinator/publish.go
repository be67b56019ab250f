package coordinator

import (
	"context"
	"errors"
	"time"

	"github.com/lockstep/lockstep/coordinator/outbox"
	"github.com/lockstep/lockstep/coordinator/protocol"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
)

func (c *Coordinator) newOutbox() *outbox.Outbox {
	return outbox.New(c.life, c.conn, outbox.Options{
		Name: c.log.Name, Echo: c.config.NATS.Embedded(), Logger: c.logger,
		Delivered: func(gtid events.Position) { c.step(func(now time.Time) { c.machine.Delivered(now, gtid) }) },
	})
}

// enter gives the machine a request, once its messages are known to have somewhere to go.
func (c *Coordinator) enter(r *protocol.Request) {
	submit := func() { c.step(func(now time.Time) { c.machine.Submit(now, r) }) }
	if c.outbox.Check(r.Transaction.Publish, false) == nil {
		submit()
		return
	}
	id, callers := r.Transaction.ID, []protocol.Caller{r.Caller}
	c.errand(id, callers, timing.Heal, func(ctx context.Context) {
		err := c.outbox.Check(r.Transaction.Publish, true)
		// An id's first outcome beats every other check.
		if err == nil || c.hasOutcome(ctx, id) {
			submit()
			return
		}
		outcome := pending(id, events.CodeUnavailable, err.Error())
		if _, unfit := errors.AsType[*outbox.Unfit](err); unfit {
			outcome.State, outcome.Error.Code = events.StateRejected, events.CodeInvalid
		}
		c.send(&outcome, callers)
	})
}

func (c *Coordinator) hasOutcome(ctx context.Context, id string) bool {
	stored, _ := c.lookUp(ctx, id)
	return stored != nil
}
