package eventlog

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/lockstep/lockstep/events"
)

// Appender writes each topic's events in the order given, except that others pass a
// series of pieces. It keeps one message in flight and gathers the next meanwhile,
// so batches grow with load.
//
// Nobody learns from it that an event was stored: they read that in the log.
type Appender struct {
	ID events.WriterID

	log     *Log
	logger  *slog.Logger
	counter uint64
	// slow says that the last message had to be sent again.
	slow bool
	wake chan struct{}
	// storing points to when the message in flight was first sent, if there is one.
	storing atomic.Pointer[time.Time]

	mu      sync.Mutex
	queue   queue
	closing bool
}

// NewAppender makes a writer with a new id. It writes while Run runs.
func (l *Log) NewAppender(logger *slog.Logger) *Appender {
	return &Appender{ID: events.WriterID(rand.Uint64()), log: l, logger: logger, wake: make(chan struct{}, 1)}
}

// Append queues events, without blocking.
func (a *Appender) Append(batch ...events.Event) {
	if len(batch) == 0 {
		return
	}
	a.update(func() {
		for _, event := range batch {
			a.queue.add(event)
		}
	})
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
	defer a.log.Troubles.follow(a)()
	for ctx.Err() == nil {
		a.mu.Lock()
		batch, closing := a.queue.take(), a.closing
		a.mu.Unlock()
		switch {
		case len(batch) > 0:
			a.write(ctx, batch)
		case closing:
			return
		default:
			select {
			case <-ctx.Done():
			case <-a.wake:
			}
		}
	}
}

func (a *Appender) write(ctx context.Context, batch []events.Event) {
	events.ByTopic(batch)
	for len(batch) > 0 && ctx.Err() == nil {
		a.counter++
		data, packed := events.EncodeMessage(a.log.ID, a.ID, a.counter, batch)
		// Writers keep their events within bounds. If one fails to, its other events must still get through.
		if len(data) > maxMessageBytes {
			a.logger.Error("dropping an event that is too large for the log; please report this bug",
				"event", fmt.Sprintf("%T", batch[0]), "bytes", len(data))
		} else {
			a.store(ctx, a.log.Name.Log(batch[0].Topic()), data)
		}
		batch = batch[packed:]
	}
}

// maxMessageBytes leaves room for a header within the least max_payload that Lockstep accepts.
const maxMessageBytes = 1<<20 - 128

// errCodeInProcess is JetStream's answer to a copy of a message that it is still storing.
const errCodeInProcess jetstream.ErrorCode = 10158

// store sends the same bytes until they are acknowledged. Readers drop the copies that this
// may leave. But each would cost a sync, and make a slow disk ever slower. So while answers
// are late, messages have an id by which the server drops copies.
func (a *Appender) store(ctx context.Context, subject string, data []byte) {
	counter, wasSlow, began := a.counter, a.slow, time.Now()
	a.storing.Store(&began)
	defer a.storing.Store(nil)
	for failures := 0; ; failures++ {
		ack, err := Ask(ctx, a.log.js.Conn(), func(ctx context.Context, repeated bool) (*jetstream.PubAck, error) {
			if repeated {
				a.log.stranded(began)
			}
			m := &nats.Msg{Subject: subject, Data: data}
			if repeated || wasSlow || failures > 0 {
				m.Header = nats.Header{jetstream.MsgIDHeader: {fmt.Sprintf("%x.%x", a.ID, counter)}}
			}
			return Publish(ctx, a.log.js, m)
		})
		if err == nil {
			a.log.written.slot(ack.Sequence).Store(ack.Sequence)
			a.slow = time.Since(began) > repeatAfter
			return
		}
		if !pause(ctx) {
			return
		}
		a.log.stranded(began)
		if failures == 1 {
			a.logger.Warn("cannot append to the log; still trying", "subject", subject, "error", err)
		}
	}
}

// Publish sends one copy of a message for Ask. If the server says that it is still storing an
// earlier copy, that is no answer yet.
func Publish(ctx context.Context, js jetstream.JetStream, m *nats.Msg) (*jetstream.PubAck, error) {
	ack, err := js.PublishMsg(ctx, m)
	api, refused := errors.AsType[*jetstream.APIError](err)
	// Older servers say so with an acknowledgement that has no sequence.
	if refused && api.ErrorCode == errCodeInProcess || err == nil && ack.Sequence == 0 {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return ack, err
}
