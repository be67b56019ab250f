// Package node runs any mix of Lockstep's roles in one process.
package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/lockstep/lockstep/coordinator"
	"github.com/lockstep/lockstep/coordinator/gateway"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/internal/metrics"
	"github.com/lockstep/lockstep/internal/relay"
	"github.com/lockstep/lockstep/participant"
)

// Roles says what a node runs.
type Roles struct {
	// Server runs the embedded NATS server, if the config has one.
	Server      bool
	Coordinator bool
	// Projector serves the console, and the metrics that come from the log.
	Projector bool
	// Gateway serves MySQL clients on gateway.listen. It brings a coordinator with it.
	Gateway bool
	// Shards has a participant for each.
	Shards []string
}

// Everything is what `lockstep serve` runs.
func Everything(cfg *config.Config) Roles {
	return Roles{Server: true, Coordinator: true, Projector: true, Gateway: cfg.Gateway.Listen != "", Shards: cfg.ShardNames()}
}

type role interface {
	// Run serves until its context ends, and then finishes what it has begun.
	Run(context.Context) error
	Ready() bool
}

// Node is one process's roles.
type Node struct {
	config   *config.Config
	roles    Roles
	logger   *slog.Logger
	metrics  *metrics.Registry
	troubles *eventlog.Troubles

	link    atomic.Pointer[link]
	running atomic.Pointer[[]role]
	console atomic.Pointer[http.Handler]
}

// New makes a node.
func New(cfg *config.Config, roles Roles, logger *slog.Logger) *Node {
	registry := metrics.New()
	logger = registry.CountErrors(logger)
	n := &Node{config: cfg, roles: roles, logger: logger, metrics: registry, troubles: eventlog.NewTroubles(logger)}
	n.measureTroubles()
	return n
}

// Ready reports whether every role is serving or standing by.
func (n *Node) Ready() bool {
	roles := n.running.Load()
	if roles == nil || n.troubles.Counts().Stops > 0 {
		return false
	}
	return n.link.Load().usable() && !slices.ContainsFunc(*roles, func(r role) bool { return !r.Ready() })
}

// Run serves until ctx ends and the roles have drained, or until one cannot go on.
func (n *Node) Run(ctx context.Context) error {
	for _, shard := range n.roles.Shards {
		if _, ok := n.config.Shards[shard]; !ok {
			return fmt.Errorf("the config has no shard %q; its shards are %s", shard, strings.Join(n.config.ShardNames(), ", "))
		}
	}
	if err := n.config.CheckListeners(); err != nil {
		return err
	}
	stopHTTP, err := n.serveHTTP()
	if err != nil {
		return err
	}
	defer stopHTTP()
	link, err := n.join(ctx)
	if ctx.Err() != nil {
		err = nil
	}
	defer link.close()
	if link.feed == nil {
		return err
	}
	n.link.Store(link)
	for {
		err := n.run(ctx, link, n.stages(link))
		if !errors.Is(err, errOwnSkipped) {
			return err
		}
		n.logger.Warn("starting the roles again", "cause", err)
		err = n.renewFeed(ctx, link, link.feed.Log)
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// errOwnSkipped ends roles of which one may wait for ever to read its event back.
// To the others that is as if they had crashed before they wrote it.
var errOwnSkipped = errors.New("a message that this process wrote to the log was damaged, and is skipped")

// stages lists the roles in the order in which they stop: each needs those after it.
func (n *Node) stages(link *link) [][]role {
	var gateways, front, participants []role
	registry, owners := n.metrics.ForRoles(), new(relay.Owners)
	// Participants read each message first, as their work takes longest.
	for _, shard := range slices.Compact(slices.Sorted(slices.Values(n.roles.Shards))) {
		participants = append(participants, participant.New(n.config, shard, link.conn, link.feed, owners, n.logger, registry))
	}
	if n.roles.Coordinator || n.roles.Gateway {
		c := coordinator.New(n.config, link.conn, link.feed, owners, n.logger, registry)
		if front = append(front, c); n.roles.Gateway {
			gateways = append(gateways, gateway.New(n.config, c, n.logger))
		}
	}
	if n.roles.Projector {
		participants = append(participants, n.newProjector(link, registry))
	}
	return [][]role{gateways, front, participants}
}

func (n *Node) run(ctx context.Context, link *link, stages [][]role) error {
	failed, fail := context.WithCancelCause(context.Background())
	defer fail(nil)
	launch := func(runs ...func(context.Context) error) (stop func()) {
		life, end := context.WithCancel(context.Background())
		var running sync.WaitGroup
		for _, run := range runs {
			running.Go(func() {
				if err := run(life); err != nil && life.Err() == nil {
					fail(err)
				}
			})
		}
		return func() { end(); running.Wait() }
	}

	link.feed.Subscribe(func(m *events.Message) {
		if m.Skip != nil && m.Seq > link.feed.Head && link.feed.Log.Wrote(m.Seq) {
			fail(errOwnSkipped)
		}
	})
	if link.server != nil {
		defer launch(link.server.Run)()
	}
	defer launch(link.feed.RunPatiently, func(ctx context.Context) error { return n.checkRest(ctx, link) })()
	for _, stage := range slices.Backward(stages) {
		var runs []func(context.Context) error
		for _, r := range stage {
			runs = append(runs, r.Run)
		}
		defer launch(runs...)()
	}
	n.running.Store(new(slices.Concat(stages...)))
	defer n.running.Store(nil)
	select {
	case <-ctx.Done():
		return nil
	case <-failed.Done():
		return context.Cause(failed)
	}
}
