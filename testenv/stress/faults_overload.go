package stress

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv/child"
)

const (
	// A burst sends 100,000 intents a second.
	burstStep, burstPause = 2000, 20 * time.Millisecond
	// maxBurst is far more than the coordinators' queues hold.
	maxBurst = 200_000
)

// burst sends each intent once, without waiting for answers.
type burst struct {
	*scene
	inbox      string
	sent       int64
	answered   atomic.Int64
	overloaded atomic.Bool
}

// overload sends until Lockstep says that it is overloaded, and wants an answer to every request.
// Working off the full queues is not timed as healing.
func overload(s *scene) error {
	b := &burst{scene: s, inbox: s.app.NewInbox()}
	replies, err := s.app.Subscribe(b.inbox, b.receive)
	if err != nil {
		return err
	}
	err = inOrder(b.send, func() error {
		return child.Until(s.ctx, "each request of the burst is answered", func() (bool, error) { return b.answered.Load() == b.sent, nil })
	}, s.commits, s.heals)
	return errors.Join(err, replies.Unsubscribe())
}

func (b *burst) send() error {
	for ; !b.overloaded.Load(); b.sent++ {
		if b.sent == maxBurst {
			return fmt.Errorf("none of %d requests was answered with %s", b.sent, events.CodeOverloaded)
		}
		if b.sent%burstStep == 0 {
			time.Sleep(burstPause)
		}
		data, err := events.EncodeIntent(new(probeIntent(uuid.Must(uuid.NewV7()).String(), []string{pick(b.rand, shardNames)})))
		if err != nil {
			return err
		}
		if err := b.app.PublishRequest(b.env.Config.Name.Submit(), b.inbox, data); err != nil {
			return err
		}
	}
	return nil
}

func (b *burst) receive(reply *nats.Msg) {
	defer b.answered.Add(1)
	outcome, err := events.DecodeOutcome(reply.Data)
	if err == nil {
		err = b.record(outcome, nil)
	}
	if err != nil {
		b.tally.violate("an answer to the burst: %v", err)
	} else if outcome.Error != nil && outcome.Error.Code == events.CodeOverloaded {
		b.overloaded.Store(true)
	}
}
