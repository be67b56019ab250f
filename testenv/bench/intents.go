package bench

import (
	"context"
	"errors"
	"sync"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
)

// sender is the connection that all of Lockstep's clients share, as an application's would.
type sender struct {
	client *lockstep.Client
	queued bool
	// waiting maps an id to the channel for its published outcome.
	waiting sync.Map
}

func newSender(nc *nats.Conn, queued bool) (*sender, error) {
	s := &sender{client: lockstep.New(nc), queued: queued}
	if !queued {
		return s, nil
	}
	_, err := nc.Subscribe(events.DefaultName.Outcome("*"), func(m *nats.Msg) {
		if outcome, ok := s.waiting.LoadAndDelete(m.Subject); ok {
			outcome.(chan []byte) <- m.Data
		}
	})
	return s, err
}

func connectLockstep(mode events.Mode) func(context.Context, *site) (client, error) {
	return func(ctx context.Context, s *site) (client, error) {
		switch {
		case s.workload.Deadlock:
			return connectDuel(ctx, s, mode)
		case s.workload.Gateway:
			return connectGateway(ctx, s, mode)
		}
		return submitter{s.sender, mode}, nil
	}
}

// submitter sends intents of one mode.
type submitter struct {
	*sender
	mode events.Mode
}

func (submitter) close() {}

func (s submitter) commit(ctx context.Context, t *transaction) error {
	send := s.client.Submit
	if s.queued {
		send = s.enqueue
	}
	outcome, err := send(ctx, lockstep.Intent{Statements: t.statements, Publish: t.publish, Mode: s.mode})
	if outcome.State == lockstep.Aborted && outcome.Error.Code == events.CodeExpectRows {
		return errGuard
	}
	return err
}

func (s *sender) enqueue(ctx context.Context, in lockstep.Intent) (lockstep.Outcome, error) {
	in.ID = uuid.Must(uuid.NewV7()).String()
	published := make(chan []byte, 1)
	s.waiting.Store(events.DefaultName.Outcome(in.ID), published)
	if _, err := s.client.Enqueue(ctx, in); err != nil {
		return lockstep.Outcome{}, err
	}
	select {
	case data := <-published:
		outcome, err := events.DecodeOutcome(data)
		if outcome.Error != nil {
			err = errors.Join(err, outcome.Error)
		}
		return outcome, err
	case <-ctx.Done():
		return lockstep.Outcome{}, ctx.Err()
	}
}
