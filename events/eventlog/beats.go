package eventlog

import (
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/lockstep/lockstep/events"
)

// Listen passes on what roles send on a subject outside the log, such as heartbeats.
func Listen[T any, Message interface {
	*T
	events.Wired
}](nc *nats.Conn, subject string, hear func(Message)) (stop func(), err error) {
	sub, err := nc.Subscribe(subject, func(m *nats.Msg) {
		if message := Message(new(T)); events.Decode(m.Data, message) == nil {
			hear(message)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("subscribe to %s: %w", subject, err)
	}
	return func() { _ = sub.Unsubscribe() }, nil // it fails only if the connection is closed
}
