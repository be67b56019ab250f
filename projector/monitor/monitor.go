// Package monitor is the projector role: it follows the log, and keeps what the
// console and Prometheus ask for.
package monitor

import (
	"context"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/metrics"
	"github.com/lockstep/lockstep/projector"
	"github.com/lockstep/lockstep/projector/status"
)

// Monitor changes nothing, so any number may run.
type Monitor struct {
	*status.Watch

	mu    sync.Mutex
	tally *tally
}

// New makes a monitor that reads the feed, which must not be running yet.
func New(conn *nats.Conn, feed *eventlog.Feed, shards []string, registry *metrics.Registry) *Monitor {
	m := &Monitor{tally: newTally()}
	m.Watch = status.NewWatch(conn, feed, shards, func(c projector.Change) {
		// What came before the start was counted by whoever ran then.
		if c.Record.Position.Seq() > feed.Head {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.tally.count(c)
		}
	})
	registry.MustRegister(collector{m})
	return m
}

// Run serves until ctx ends.
func (m *Monitor) Run(ctx context.Context) error {
	var looking sync.WaitGroup
	defer looking.Wait()
	looking.Go(func() { m.LookBack(ctx) })
	return m.Watch.Run(ctx)
}
