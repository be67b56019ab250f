package stress

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/timing"
)

// aftermath is how long a fault may still show once a probe has committed: its
// last moment may have begun a silence, which takes time to be noticed and acted on.
const aftermath = 2 * timing.Silence

// excuses says when a fault can explain a takeover or an unknown outcome.
//
// Slow is not dead, so at any other time each is a violation: under a load,
// between waves, and on a shard that the faults of a wave leave alone. Any harmful
// fault excuses an unknown outcome, as a transaction may span all shards and roles.
type excuses struct {
	mu  sync.Mutex
	all []*excuse
}

type excuse struct {
	// shards has those that may be taken over.
	shards []string
	// until is zero while the fault lasts.
	from, until time.Time
}

// open begins an excuse, which lasts until the aftermath of end.
func (e *excuses) open(shards []string) (end func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	x := &excuse{shards: shards, from: time.Now()}
	e.all = append(e.all, x)
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		x.until = time.Now().Add(aftermath)
	}
}

// during gives the excuses that held at some moment between two times.
func (e *excuses) during(from, to time.Time) (found []excuse) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, x := range e.all {
		if !x.from.After(to) && (x.until.IsZero() || x.until.After(from)) {
			found = append(found, *x)
		}
	}
	return found
}

// excuse opens what a fault explains.
func (r *run) excuse(f fault) (end func()) {
	switch {
	case slices.Contains(harmless, f.name):
		return func() {}
	case f.scope == everything:
		return r.excuses.open(shardNames)
	case f.scope == coordinators:
		return r.excuses.open(nil)
	}
	return r.excuses.open([]string{f.shard})
}

// checkKnown is told how each statement through a gateway ended.
func (r *run) checkKnown(began time.Time, err error) {
	if errors.Is(err, &mysql.MySQLError{Number: events.ErrnoUnknown}) && len(r.excuses.during(began, time.Now())) == 0 {
		r.tally.violate("no fault explains this answer at %s: %v", time.Now().Format(clock), err)
	}
}

// clock is a time as it can be found in the logs.
const clock = "15:04:05.000"

// checkTakeovers reads all that the log has. A claim that came too late has taken nothing over.
func (r *run) checkTakeovers(ctx context.Context) error {
	log, err := eventlog.Open(ctx, r.admin, r.env.Config.Name)
	if err != nil {
		return err
	}
	extent, err := log.Extent(ctx)
	if err != nil {
		return err
	}
	epochs := map[string]events.Position{}
	for m, err := range log.Read(ctx, extent.First, extent.Last) {
		if err != nil {
			return fmt.Errorf("look for takeovers: %w", err)
		}
		for i, event := range m.Events {
			claim, ok := event.(*events.Takeover)
			if !ok || claim.Replaces < epochs[claim.Shard] {
				continue
			}
			epochs[claim.Shard] = m.Record(i).Position
			explains := func(x excuse) bool { return slices.Contains(x.shards, claim.Shard) }
			if m.Time.After(r.began) && !slices.ContainsFunc(r.excuses.during(m.Time, m.Time), explains) {
				r.tally.violate("no fault explains the takeover of shard %s at %s, epoch %s",
					claim.Shard, m.Time.Local().Format(clock), epochs[claim.Shard])
			}
		}
	}
	return nil
}
