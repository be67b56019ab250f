// Package status tells how a cluster is doing, and what has become of one
// transaction, from the log and the participants' heartbeats.
package status

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/projector"
)

const (
	maxFallbacks = 20
	// A watch that has just begun looks this far before its checkpoint for fallbacks.
	lookBackMessages = 128
	lookBackTime     = timing.Beat
)

// Watch follows a cluster. It is safe for concurrent use.
type Watch struct {
	conn   *nats.Conn
	feed   *eventlog.Feed
	shards []string
	// stirred has a value after any news.
	stirred chan struct{}

	mu        sync.Mutex
	state     *projector.State
	pulse     *projector.Pulse
	fallbacks []Fallback
	// notices has what other processes say that they cannot read.
	notices eventlog.Notices
	// stopped says why a Look could not read the log to its end.
	stopped error
}

// NewWatch reads the feed, which must not be running yet, and calls changed
// after each change. Shards has those of the config.
func NewWatch(conn *nats.Conn, feed *eventlog.Feed, shards []string, changed func(projector.Change)) *Watch {
	w := &Watch{
		conn: conn, feed: feed, shards: shards, stirred: make(chan struct{}, 1),
		state: projector.Restore(feed.Origin), pulse: projector.NewPulse(time.Now()), notices: eventlog.Notices{},
	}
	feed.Subscribe(func(m *events.Message) {
		w.update(func(now time.Time) {
			w.fallbacks = withFallbacks(w.fallbacks, m)
			w.state.Apply(m, func(c projector.Change) {
				if c.Kind == projector.TakenOver && m.Seq > feed.Head {
					w.pulse.Expect(now, w.state.Shard(c.Shard))
				}
				changed(c)
			})
		})
	})
	return w
}

func (w *Watch) update(change func(now time.Time)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(time.Now())
	select {
	case w.stirred <- struct{}{}:
	default:
	}
}

// Run listens to the roles until ctx ends.
func (w *Watch) Run(ctx context.Context) error {
	stop, err := eventlog.Listen(w.conn, w.feed.Log.Name.Beat("*"), func(beat *events.Beat) {
		w.update(func(now time.Time) { w.pulse.Hear(now, beat) })
	})
	if err != nil {
		return err
	}
	defer stop()
	// A coordinator of another version shows in its presence, which then cannot be read.
	stopPresence, err := eventlog.Listen(w.conn, w.feed.Log.Name.Presence(), func(*events.Presence) {})
	if err != nil {
		return err
	}
	defer stopPresence()
	notices, err := w.conn.Subscribe(w.feed.Log.Name.Notices(), func(m *nats.Msg) {
		w.update(func(now time.Time) { w.notices.Hear(now, string(m.Data)) })
	})
	if err != nil {
		return err
	}
	defer notices.Unsubscribe() //nolint:errcheck // It fails only if the connection is closed.
	for ticks := time.Tick(timing.Beat); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
			w.update(w.pulse.Tick)
		}
	}
}

// Ready reports whether the watch has read all that the log held at its start.
func (w *Watch) Ready() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.state.Seq >= w.feed.Head
}

// heardAll reports whether each shard has been heard, or has had a full timing.Silence to be.
func (w *Watch) heardAll(began time.Time) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	// Notices and presences take one interval to come round.
	return now.Sub(began) >= timing.Beat && !slices.ContainsFunc(w.allShards(), func(s events.ShardState) bool {
		health := w.pulse.Latest(now, s).Health
		return health == events.Unheard || health == events.Silent && now.Sub(began) < timing.Silence
	})
}

// Look needs no projector: it folds the log from its latest checkpoint, waits
// for each shard's heartbeat or its silence, and then asks its question.
func Look[T any](ctx context.Context, conn *nats.Conn, name events.Name, shards []string, ask func(context.Context, *Watch) (T, error)) (answer T, err error) {
	log, err := eventlog.Open(ctx, conn, name)
	if err != nil {
		return answer, err
	}
	defer conn.SetErrorHandler(conn.ErrorHandler())
	log.Troubles.Overhear(conn)
	feed, err := log.NewFeed(ctx)
	if err != nil {
		return answer, err
	}
	w := NewWatch(conn, feed, shards, func(projector.Change) {})
	ctx, stop := context.WithCancel(ctx)
	work, ctx := errgroup.WithContext(ctx)
	defer func() { stop(); _ = work.Wait() }() // they end with ctx's error
	began := time.Now()
	work.Go(func() error { return w.Run(ctx) })
	work.Go(func() error { return w.readToDamage(ctx) })
	w.LookBack(ctx)
	for !w.Ready() && w.stop() == nil || !w.heardAll(began) {
		select {
		case <-ctx.Done():
			return answer, context.Cause(ctx)
		case <-w.stirred:
		}
	}
	return ask(ctx, w)
}

// readToDamage runs the feed. A message that cannot be read is a problem to report, with the state before it.
func (w *Watch) readToDamage(ctx context.Context) error {
	err := w.feed.Run(ctx)
	if !errors.Is(err, events.ErrDamaged) && !errors.Is(err, events.ErrNewerFormat) {
		return err
	}
	w.update(func(time.Time) { w.stopped = err })
	return nil
}

func (w *Watch) stop() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stopped
}

// LookBack adds the fallbacks that came just before the watch's checkpoint, as far as it finds them quickly.
func (w *Watch) LookBack(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lookBackTime)
	defer cancel()
	extent, err := w.feed.Log.Extent(ctx)
	if err != nil {
		return
	}
	var earlier []Fallback
	through := w.feed.Origin.Through
	for m, err := range w.feed.Log.Read(ctx, max(extent.First, through-min(through, lookBackMessages)), through) {
		if err == nil {
			earlier = withFallbacks(earlier, m)
		}
	}
	w.update(func(time.Time) { w.fallbacks = latest(append(earlier, w.fallbacks...)) })
}

func withFallbacks(known []Fallback, m *events.Message) []Fallback {
	for _, event := range m.Events {
		if vote, ok := event.(*events.Vote); ok && vote.TwoPhase != "" {
			known = latest(append(known, Fallback{GTID: vote.Round.GTID, Time: m.Time, Shard: vote.Shard, Why: vote.TwoPhase}))
		}
	}
	return known
}

func latest(fallbacks []Fallback) []Fallback { return fallbacks[max(len(fallbacks)-maxFallbacks, 0):] }
