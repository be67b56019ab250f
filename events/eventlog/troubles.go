package eventlog

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
)

const (
	// noticeInterval lets a listener hear every notice within one timing.Beat.
	noticeInterval = timing.Beat / 3
	// maxNotices bounds what noise can make a process remember and repeat.
	maxNotices = 32
)

// Troubles has what a process could not read, in the log or from other roles, or cannot append.
// It logs each when it begins. It is safe for concurrent use.
type Troubles struct {
	logger *slog.Logger

	mu sync.Mutex
	// stops has the reason for each message that stands in a reader's way.
	stops       map[uint64]string
	misheard    Notices
	appenders   map[*Appender]bool
	counts      Counts
	strayWarned time.Time
}

// Counts sums up a process's Troubles.
type Counts struct {
	// Stops is how many log messages stand in a reader's way now.
	Stops int
	// Strays counts the messages in the stream that were not the log's, and LastStray is the latest.
	Strays    int
	LastStray uint64
	// Misheard counts the messages from other roles that could not be read.
	Misheard int
}

// NewTroubles has none yet.
func NewTroubles(logger *slog.Logger) *Troubles {
	return &Troubles{logger: logger, stops: map[uint64]string{}, misheard: Notices{}, appenders: map[*Appender]bool{}}
}

// Counts gives the figures so far.
func (t *Troubles) Counts() Counts {
	t.mu.Lock()
	defer t.mu.Unlock()
	counts := t.counts
	counts.Stops = len(t.stops)
	return counts
}

// Standing describes the troubles that have not passed.
func (t *Troubles) Standing() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var texts []string
	for _, seq := range t.firstStops() {
		texts = append(texts, t.stops[seq])
	}
	if t.appendsStuck() {
		texts = append(texts, "the log does not acknowledge appends, so nothing commits; check the disks and the quorum of the NATS servers")
	}
	return append(texts, t.misheard.Standing(time.Now())...)
}

// follow has an appender's delays count as trouble, until stop is called.
func (t *Troubles) follow(a *Appender) (stop func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.appenders[a] = true
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.appenders, a)
	}
}

func (t *Troubles) appendsStuck() bool {
	for a := range t.appenders {
		if since := a.storing.Load(); since != nil && time.Since(*since) > timing.Silence {
			return true
		}
	}
	return false
}

func (t *Troubles) firstStops() []uint64 {
	return slices.Sorted(maps.Keys(t.stops))[:min(len(t.stops), maxNotices)]
}

func (t *Troubles) stop(seq uint64, why error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stops[seq] == "" {
		t.stops[seq] = why.Error()
		t.logger.Error("a reader of the log has stopped", "error", why)
	}
}

func (t *Troubles) passStray(stream string, m *events.Message) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// Several readers may pass the same one.
	if m.Seq <= t.counts.LastStray {
		return
	}
	t.counts.Strays++
	t.counts.LastStray = m.Seq
	if time.Since(t.strayWarned) > timing.Fresh {
		t.strayWarned = time.Now()
		t.logger.Warn("ignoring a message that is not this log's; nothing else may publish on its subjects",
			"stream", stream, "message", m.Seq, "subject", m.Subject, "so_far", t.counts.Strays)
	}
}

// Overhear takes what Receive and Listen cannot read on a connection, in place of its error handler.
func (t *Troubles) Overhear(nc *nats.Conn) {
	others := nc.ErrorHandler()
	nc.SetErrorHandler(func(nc *nats.Conn, sub *nats.Subscription, err error) {
		if wire, ok := errors.AsType[*wireError](err); ok {
			t.mishear(wire)
		} else if others != nil {
			others(nc, sub, err)
		}
	})
}

func (t *Troubles) mishear(err *wireError) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts.Misheard++
	news := t.misheard.Hear(time.Now(), err.Error())
	if news {
		t.logger.Warn("cannot read another role's message", "subject", err.subject, "error", err)
	}
}

// Announce repeats the standing troubles for `status` to hear, until ctx ends.
func (l *Log) Announce(ctx context.Context) {
	var reviewing sync.WaitGroup
	defer reviewing.Wait()
	reviewing.Go(func() { every(ctx, timing.Check, func() { l.review(ctx) }) })
	nc := l.js.Conn()
	every(ctx, noticeInterval, func() {
		for _, text := range l.Troubles.Standing() {
			if nc.IsConnected() {
				_ = nc.Publish(l.Name.Notices(), []byte(text)) // another follows
			}
		}
	})
}

// review ends the stops at messages that have been skipped or trimmed since.
func (l *Log) review(ctx context.Context) {
	t := l.Troubles
	if t.Counts().Stops == 0 {
		return
	}
	extent, err := l.Extent(ctx)
	if err != nil {
		return
	}
	skips, err := l.skips(ctx, extent.First)
	if err != nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for seq := range t.stops {
		if skips[seq] != nil || seq < extent.First {
			delete(t.stops, seq)
			t.logger.Info("a damaged message no longer stops readers", "message", seq)
		}
	}
}

func every(ctx context.Context, interval time.Duration, do func()) {
	for ticks := time.Tick(interval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			do()
		}
	}
}

// Notices has texts that stand for as long as they are repeated, each with the time when it was last heard.
type Notices map[string]time.Time

// Hear notes a text, and reports whether it is news.
func (n Notices) Hear(now time.Time, text string) bool {
	n.expire(now)
	_, known := n[text]
	if !known && len(n) == maxNotices {
		return false
	}
	n[text] = now
	return !known
}

// Standing gives the texts, sorted.
func (n Notices) Standing(now time.Time) []string {
	n.expire(now)
	return slices.Sorted(maps.Keys(n))
}

func (n Notices) expire(now time.Time) {
	maps.DeleteFunc(n, func(_ string, heard time.Time) bool { return now.Sub(heard) > timing.Silence })
}
