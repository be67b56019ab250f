package node

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/bus"
	"github.com/lockstep/lockstep/internal/timing"
)

// link is a node's way to the log.
type link struct {
	server *bus.Server
	conn   *nats.Conn
	feed   *eventlog.Feed
	// unchecked says that some NATS servers have yet to be checked.
	unchecked bool
	// hush, if set, ends the announcing of troubles.
	hush func()
}

func (l *link) usable() bool { return l.conn.IsConnected() && (l.server == nil || l.server.Writable()) }

func (l *link) close() {
	if l.hush != nil {
		l.hush()
	}
	if l.conn != nil {
		_ = l.conn.FlushTimeout(timing.Flush / 2) // whoever misses a last message asks again
		l.conn.Close()
	}
	if l.server != nil {
		l.server.Close()
	}
}

// join gives a link to close, even with an error.
func (n *Node) join(ctx context.Context) (*link, error) {
	l := new(link)
	if err := n.connect(ctx, l); err != nil {
		return l, err
	}
	n.troubles.Overhear(l.conn)
	var log *eventlog.Log
	err := eventlog.Persist(ctx, n.logger, func(ctx context.Context) (err error) {
		options := eventlog.Options{Replicas: n.config.NATS.Replicas, MaxBytes: n.config.NATS.MaxLogBytes}
		log, err = eventlog.Create(ctx, l.conn, n.config.Name, options)
		return err
	})
	if err != nil {
		return l, err
	}
	log.Troubles = n.troubles
	if l.server != nil {
		log.Room = l.server.Room
	}
	l.announce(log)
	return l, n.renewFeed(ctx, l, log)
}

// renewFeed also waits at a damaged checkpoint, until it is skipped.
func (n *Node) renewFeed(ctx context.Context, l *link, log *eventlog.Log) error {
	return eventlog.Persist(ctx, n.logger, func(ctx context.Context) error {
		feed, err := log.NewFeed(ctx)
		if err == nil {
			l.feed = feed
		}
		return err
	})
}

func (l *link) announce(log *eventlog.Log) {
	life, end := context.WithCancel(context.Background())
	var announcing sync.WaitGroup
	announcing.Go(func() { log.Announce(life) })
	l.hush = func() { end(); announcing.Wait() }
}

func (n *Node) connect(ctx context.Context, l *link) (err error) {
	if n.roles.Server && n.config.NATS.Embedded() {
		if l.server, err = bus.StartServer(n.config, n.logger); err == nil {
			l.conn, err = l.server.Connect("node")
		}
		return err
	}
	err = n.await(ctx, bus.ErrUnreachable, func() (err error) {
		l.conn, err = bus.Connect(n.config, "node", n.logger)
		return err
	})
	if err != nil {
		return err
	}
	return n.await(ctx, bus.ErrMonitorUnreachable, func() error {
		err := bus.CheckSync(ctx, n.config, l.conn)
		if l.unchecked = errors.Is(err, bus.ErrMinorityUnchecked); l.unchecked {
			return nil
		}
		return err
	})
}

// checkRest refuses a NATS server that was away at the start, and comes back unfit.
func (n *Node) checkRest(ctx context.Context, l *link) error {
	if !l.unchecked {
		return nil
	}
	return n.await(ctx, bus.ErrMonitorUnreachable, func() error {
		if !l.conn.IsConnected() {
			return bus.ErrMonitorUnreachable
		}
		return bus.CheckSync(ctx, n.config, l.conn)
	})
}

// await tries for as long as a server is merely away: processes may start in any order.
func (n *Node) await(ctx context.Context, away error, try func() error) error {
	for warned := false; ; warned = true {
		err := try()
		if !errors.Is(err, away) {
			return err
		}
		if !warned {
			n.logger.Warn("waiting for NATS", "error", err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(timing.Check):
		}
	}
}
