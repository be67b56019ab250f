package eventlog

import (
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/lockstep/lockstep/events"
)

// Listen passes on the heartbeats on a subject.
func Listen(nc *nats.Conn, subject string, hear func(*events.Beat)) (*nats.Subscription, error) {
	sub, err := nc.Subscribe(subject, func(m *nats.Msg) {
		if beat := new(events.Beat); beat.Decode(m.Data) == nil {
			hear(beat)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("subscribe to heartbeats: %w", err)
	}
	return sub, nil
}
