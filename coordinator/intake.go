package coordinator

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/lockstep/lockstep/coordinator/protocol"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/internal/bus"
)

const (
	// queueGroup gives each request to one coordinator.
	queueGroup = "coordinators"
	// Bounds on requests that are received and not yet decoded.
	maxUnread      = 128 << 10
	maxUnreadBytes = 64 << 20
)

// takeIntents serves the public subjects until ctx ends.
func (c *Coordinator) takeIntents(ctx context.Context) error {
	consumer, err := c.openInbox(ctx)
	if err != nil {
		return err
	}
	for subject, handle := range map[string]func([]byte, protocol.Caller){
		c.log.Name.Submit(): c.submit,
		c.log.Name.Status(): c.status,
	} {
		sub, err := c.conn.QueueSubscribe(subject, queueGroup, func(m *nats.Msg) { handle(m.Data, c.caller(m)) })
		if err != nil {
			return fmt.Errorf("subscribe to %s: %w", subject, err)
		}
		defer func() { _ = sub.Drain() }()
		if err := sub.SetPendingLimits(maxUnread, maxUnreadBytes); err != nil {
			return err
		}
	}
	// Once the coordinator is ready, requests must find it. A connection that
	// is down now subscribes as it comes back.
	_ = c.conn.FlushTimeout(time.Second)
	c.setOpen(true)
	defer c.setOpen(false)
	c.readInbox(ctx, consumer)
	return nil
}

func (c *Coordinator) setOpen(open bool) { c.step(func(time.Time) { c.open = open }) }

// caller drops a reply subject that would have the coordinator write, with its
// own rights, where the caller may not.
func (c *Coordinator) caller(m *nats.Msg) protocol.Caller {
	if !bus.SafeReply(c.log.Name, m.Reply) {
		return protocol.Caller{}
	}
	return protocol.Caller{Reply: m.Reply}
}

func (c *Coordinator) submit(data []byte, caller protocol.Caller) {
	intent, refusal := events.DecodeIntent(data)
	if refusal == nil {
		refusal = c.checkShards(&intent)
	}
	if refusal == nil {
		refusal = admit.Check(&intent)
	}
	if refusal != nil {
		if caller.Queued && intent.ID == "" {
			c.logger.Warn("dropped a published intent that has no id to answer on", "error", refusal)
		}
		c.send(&events.Outcome{ID: intent.ID, State: events.StateRejected, Error: refusal}, []protocol.Caller{caller})
		return
	}
	shards := intent.Shards()
	request := protocol.Request{
		Transaction: events.NewTransaction(&intent, shards), Shards: shards,
		NotAfter: intent.NotAfter, Size: len(data), Caller: caller, OnePhase: intent.Mode == events.ModeOnePhase,
	}
	c.step(func(now time.Time) { c.machine.Submit(now, &request) })
}

func (c *Coordinator) checkShards(intent *events.Intent) *events.Error {
	for i := range intent.Statements {
		shard := intent.Statements[i].Shard
		if _, ok := c.config.Shards[shard]; !ok {
			return &events.Error{
				Code: events.CodeInvalid, Statement: new(i),
				Message: fmt.Sprintf("statement %d: there is no shard %.64q; the shards are %s", i, shard, strings.Join(c.config.ShardNames(), ", ")),
			}
		}
	}
	return nil
}
