package coordinator

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/lockstep/lockstep/coordinator/protocol"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/bus"
	"github.com/lockstep/lockstep/internal/timing"
)

// Bounds on requests that are received and not yet decoded. Well before either,
// they are turned away unread, which is quick enough to catch up.
const (
	maxUnread      = 128 << 10
	maxUnreadBytes = 64 << 20
)

// takeIntents serves the public subjects until ctx ends.
func (c *Coordinator) takeIntents(ctx context.Context) error {
	consumer, err := c.openInbox(ctx)
	if err != nil {
		return err
	}
	roster, err := c.meetOthers()
	if err != nil {
		return err
	}
	// One subscription keeps requests and presences in their order.
	sub, err := bus.TakeRequests(c.conn, c.log.Name, c.dispatcher(roster))
	if err != nil {
		return fmt.Errorf("subscribe to requests: %w", err)
	}
	defer func() { _ = sub.Drain() }()
	if err := sub.SetPendingLimits(maxUnread, maxUnreadBytes); err != nil {
		return err
	}
	c.announce(false)
	// Once the coordinator is ready, requests must find it. A connection that
	// is down now subscribes as it comes back.
	_ = c.conn.FlushTimeout(timing.Flush)
	c.setOpen(true)
	defer c.setOpen(false)

	var present sync.WaitGroup
	present.Go(func() { c.stayPresent(ctx) })
	c.readInbox(ctx, consumer)
	present.Wait()
	return nil
}

// meetOthers listens first, so that a newcomer does not take every request for its own.
func (c *Coordinator) meetOthers() (*protocol.Roster, error) {
	heard := make(chan *events.Presence, 1024)
	stop, err := eventlog.Listen(c.conn, c.log.Name.Presence(), func(p *events.Presence) {
		select {
		case heard <- p:
		default:
		}
	})
	if err != nil {
		return nil, err
	}
	time.Sleep(timing.Beat * 5 / 4)
	stop()
	roster := protocol.NewRoster(c.appender.ID)
	for range len(heard) {
		roster.Hear(<-heard)
	}
	return roster, nil
}

func (c *Coordinator) dispatcher(roster *protocol.Roster) nats.MsgHandler {
	submit, status, presence := c.log.Name.Submit(), c.log.Name.Status(), c.log.Name.Presence()
	return func(m *nats.Msg) {
		switch {
		case m.Subject == submit && roster.Takes(m.Data):
			if unread, size, _ := m.Sub.Pending(); unread > maxUnread/4 || size > maxUnreadBytes/2 {
				c.shed(m)
			} else {
				c.submit(m.Data, protocol.Caller{Reply: m.Reply})
			}
		case m.Subject == status && roster.Takes(m.Data):
			c.status(m.Data, protocol.Caller{Reply: m.Reply})
		case m.Subject == presence:
			if p := new(events.Presence); eventlog.Receive(c.conn, m, p) == nil {
				roster.Hear(p)
			}
		}
	}
}

// shed answers a request unread, so that its sender backs off.
func (c *Coordinator) shed(m *nats.Msg) {
	outcome := pending(events.FindID(m.Data), events.CodeOverloaded, "requests arrive faster than the coordinator can read them")
	c.send(&outcome, []protocol.Caller{{Reply: m.Reply}})
}

func (c *Coordinator) stayPresent(ctx context.Context) {
	for ticks := time.Tick(timing.Beat); ctx.Err() == nil; {
		select {
		case <-ticks:
		case <-ctx.Done():
		}
		c.announce(ctx.Err() != nil)
	}
}

func (c *Coordinator) announce(leaving bool) {
	// Those kept for a reconnect would come in a burst, and make all others seem absent.
	if c.conn.IsConnected() {
		c.publish(c.log.Name.Presence(), events.Encode(&events.Presence{Coordinator: c.appender.ID, Leaving: leaving}))
	}
}

func (c *Coordinator) setOpen(open bool) { c.step(func(time.Time) { c.open = open }) }
