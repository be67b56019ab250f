package stress

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// streamMargin is far more than arrives while a limit is being set, which would otherwise drop messages.
const streamMargin = 512 << 10

// limitOrders makes or changes the checkouts' stream. Zero is no limit.
func (c *cluster) limitOrders(ctx context.Context, bytes int64) (jetstream.Stream, error) {
	settings := orderStream
	settings.Replicas, settings.MaxBytes = c.env.Config.NATS.Replicas, bytes
	return c.js.CreateOrUpdateStream(ctx, settings)
}

// refuseMessages fills the checkouts' stream for a while. Commits must go on.
func refuseMessages(s *scene) error {
	stream, err := s.js.Stream(s.ctx, orderStream.Name)
	if err != nil {
		return err
	}
	limit := func(bytes int64) func() error {
		return func() error { _, err := s.limitOrders(s.ctx, bytes); return err }
	}
	return inOrder(limit(int64(stream.CachedInfo().State.Bytes)+streamMargin), s.fillOrders, s.linger(2*time.Second), s.heals, limit(0))
}

// fillOrders publishes until the stream refuses even one byte.
func (s *scene) fillOrders() error {
	for size := streamMargin / 2; size > 0; {
		_, err := s.js.Publish(s.ctx, "orders.filler", make([]byte, size))
		if _, refused := errors.AsType[*jetstream.APIError](err); refused {
			size /= 2
		} else if err != nil {
			return err
		}
	}
	return nil
}
