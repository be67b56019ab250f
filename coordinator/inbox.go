package coordinator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/lockstep/lockstep/coordinator/protocol"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/timing"
)

const (
	// inboxConsumer gives each published intent to one coordinator.
	inboxConsumer = "coordinators"
	maxInbox      = 4 << 20 // intents
	maxDelivered  = 64 << 10
	// inboxBacklog leaves most of the queue to requests, whose callers are waiting.
	inboxBacklog = 2048
)

// openInbox makes the stream in which published intents wait for their outcome.
func (c *Coordinator) openInbox(ctx context.Context) (jetstream.Consumer, error) {
	js, err := jetstream.New(c.conn)
	if err != nil {
		return nil, err
	}
	var consumer jetstream.Consumer
	err = eventlog.Persist(ctx, c.logger, func(ctx context.Context) error {
		if err := c.openRejections(ctx, js); err != nil {
			return err
		}
		stream, err := eventlog.EnsureStream(ctx, js, jetstream.StreamConfig{
			Name:        c.log.Name.IntentStream(),
			Description: "Intents that have no outcome yet.",
			Subjects:    []string{c.log.Name.Intents()},
			Retention:   jetstream.WorkQueuePolicy,
			Replicas:    c.config.NATS.Replicas,
			MaxMsgs:     maxInbox,
			MaxBytes:    c.config.NATS.MaxLogBytes / 8,
		})
		if err != nil {
			return err
		}
		consumer, err = c.ensureConsumer(ctx, stream)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("open the streams of published intents: %w", err)
	}
	return consumer, nil
}

// ensureConsumer writes nothing if the consumer is as it should be, as a slow disk makes readers open it again.
func (c *Coordinator) ensureConsumer(ctx context.Context, stream jetstream.Stream) (jetstream.Consumer, error) {
	want := jetstream.ConsumerConfig{
		// A coordinator that is merely slow gets an intent again, which is harmless.
		Durable: inboxConsumer, AckPolicy: jetstream.AckExplicitPolicy, AckWait: timing.Lost, MaxAckPending: maxDelivered,
	}
	consumer, err := eventlog.Ask(ctx, c.conn, func(ctx context.Context, _ bool) (jetstream.Consumer, error) {
		return stream.Consumer(ctx, inboxConsumer)
	})
	if err == nil {
		have := consumer.CachedInfo().Config
		if have.AckWait == want.AckWait && have.MaxAckPending == want.MaxAckPending {
			return consumer, nil
		}
	} else if !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return nil, err
	}
	return stream.CreateOrUpdateConsumer(ctx, want)
}

// readInbox submits published intents until ctx ends. Each stays in the stream
// until its outcome has been sent.
func (c *Coordinator) readInbox(ctx context.Context, consumer jetstream.Consumer) {
	for ctx.Err() == nil {
		err := c.pull(ctx, consumer)
		if ctx.Err() != nil {
			return
		}
		if !errors.Is(err, jetstream.ErrNoHeartbeat) {
			c.logger.Warn("cannot read published intents; still trying", "error", err)
			time.Sleep(timing.LastRetry)
		}
		if reopened, err := c.openInbox(ctx); err == nil {
			consumer = reopened
		}
	}
}

func (c *Coordinator) pull(ctx context.Context, consumer jetstream.Consumer) error {
	messages, err := consumer.Messages(
		jetstream.PullMaxMessagesWithBytesLimit(1024, 8<<20),
		jetstream.PullExpiry(timing.Silence), jetstream.PullHeartbeat(timing.Silence/4))
	if err != nil {
		return err
	}
	defer messages.Stop()
	for {
		msg, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return err
		}
		c.submit(msg.Data(), protocol.Caller{Reply: msg.Reply(), Queued: true})
		for ask(c, (*protocol.Machine).Backlog) > inboxBacklog && ctx.Err() == nil {
			time.Sleep(timing.Poll)
		}
	}
}
