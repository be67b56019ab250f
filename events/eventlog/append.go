package eventlog

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/lockstep/lockstep/events"
)

// Appender writes each topic's events in the order given. It keeps one message
// in flight and gathers the next meanwhile, so batches grow with load.
//
// Nobody learns from it that an event was stored: they read that in the log.
type Appender struct {
	ID events.WriterID

	log     *Log
	logger  *slog.Logger
	counter uint64
	wake    chan struct{}

	mu      sync.Mutex
	queue   []events.Event
	closing bool
}

// NewAppender makes a writer with a new id. It writes while Run runs.
func (l *Log) NewAppender(logger *slog.Logger) *Appender {
	return &Appender{ID: events.WriterID(rand.Uint64()), log: l, logger: logger, wake: make(chan struct{}, 1)}
}

// Append queues events, without blocking.
func (a *Appender) Append(batch ...events.Event) {
	if len(batch) > 0 {
		a.update(func() { a.queue = append(a.queue, batch...) })
	}
}

// Close makes Run return once the queue is written.
func (a *Appender) Close() { a.update(func() { a.closing = true }) }

func (a *Appender) update(change func()) {
	a.mu.Lock()
	change()
	a.mu.Unlock()
	select {
	case a.wake <- struct{}{}:
	default:
	}
}

// Run writes until ctx ends, or until Close.
func (a *Appender) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-a.wake:
		}
		a.mu.Lock()
		batch, closing := a.queue, a.closing
		a.queue = nil
		a.mu.Unlock()
		events.ByTopic(batch)
		for len(batch) > 0 && ctx.Err() == nil {
			a.counter++
			data, packed := events.EncodeMessage(a.log.ID, a.ID, a.counter, batch)
			a.store(ctx, a.log.Name.Log(batch[0].Topic()), data)
			batch = batch[packed:]
		}
		if closing {
			return
		}
	}
}

// store sends the same bytes until they are acknowledged. Readers drop the
// copies that this may leave.
func (a *Appender) store(ctx context.Context, subject string, data []byte) {
	for failures, began := 0, time.Now(); ; failures++ {
		attempt, cancel := context.WithTimeout(ctx, requestTimeout)
		ack, err := a.log.js.Publish(attempt, subject, data)
		cancel()
		if err == nil {
			a.log.written.slot(ack.Sequence).Store(ack.Sequence)
			return
		}
		if !pause(ctx) {
			return
		}
		if a.log.stranded(began); failures == 1 {
			a.logger.Warn("cannot append to the log; still trying", "subject", subject, "error", err)
		}
	}
}
