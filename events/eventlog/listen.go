package eventlog

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/nats-io/nats.go"

	"github.com/lockstep/lockstep/events"
)

// wireError says that another role's message cannot be read.
type wireError struct {
	kind, subject string
	cause         error
}

// Error leaves the subject out, as each reply has another.
func (e *wireError) Error() string {
	return fmt.Sprintf("a role's %s cannot be read: %v", e.kind, e.cause)
}

func (e *wireError) Unwrap() error { return e.cause }

// Receive decodes what another role sent. If it cannot, it tells the connection's
// error handler, and the sender too if that waits for an answer.
func Receive(nc *nats.Conn, m *nats.Msg, message events.Wired) error {
	cause := events.Decode(m.Data, message)
	if cause == nil {
		return nil
	}
	err := &wireError{reflect.TypeOf(message).Elem().Name(), m.Subject, cause}
	if m.Reply != "" {
		_ = nc.Publish(m.Reply, events.EncodeRefusal(err)) // the sender gives up by itself
	}
	// An empty answer is how NATS says that nobody listens, and a shard that it cannot tell.
	if handle := nc.ErrorHandler(); handle != nil && len(m.Data) > 0 {
		handle(nc, m.Sub, err)
	}
	return err
}

// Listen passes on what roles send on a subject outside the log, such as heartbeats.
// A heartbeat of another version still shows life, so one with events.OtherVersion stands in for it.
func Listen[T any, Message interface {
	*T
	events.Wired
}](nc *nats.Conn, subject string, hear func(Message)) (stop func(), err error) {
	sub, err := nc.Subscribe(subject, func(m *nats.Msg) {
		message := Message(new(T))
		err := Receive(nc, m, message)
		if beat, ok := events.Wired(message).(*events.Beat); ok && errors.Is(err, events.ErrOtherVersion) {
			*beat = events.Beat{Shard: events.BeatShard(m.Subject), Health: events.OtherVersion}
			err = nil
		}
		if err == nil {
			hear(message)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("subscribe to %s: %w", subject, err)
	}
	return func() { _ = sub.Unsubscribe() }, nil // it fails only if the connection is closed
}
