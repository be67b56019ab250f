package protocol

import (
	"time"

	"github.com/lockstep/lockstep/events"
)

// Delivery is the messages of a committed group. The group stays open, and so
// in the log, until Delivered: whoever finds it open later sends them again.
type Delivery struct {
	GTID events.Position
	// Size is how many transactions the group keeps in memory meanwhile.
	Size     int
	Messages []Message
}

// Message is a publication with its id.
type Message struct {
	events.Publication
	ID string
}

// deliver hands a group's messages over, once.
func (m *Machine) deliver(f *flight) {
	if f.handedOver {
		return
	}
	f.handedOver = true
	d := Delivery{GTID: f.group.GTID(), Size: len(f.group.Spec.Transactions)}
	for member := range f.group.Members() {
		for i := 0; member.Runs() && i < len(member.Transaction.Publish); i++ {
			d.Messages = append(d.Messages, Message{member.Transaction.Publish[i], member.Transaction.MessageID(i)})
		}
	}
	if f.undelivered = len(d.Messages) > 0; f.undelivered {
		m.out.Deliveries = append(m.out.Deliveries, d)
	}
}

// atRest reports whether a flight has ended, or waits for nothing but its messages and its release.
// Thousands may do so, and must cost a tick nothing.
func (m *Machine) atRest(f *flight) bool {
	return m.flights[f.group.GTID()] != f || f.handedOver && f.group.Applied()
}

// Delivered says that JetStream has all of a group's messages.
func (m *Machine) Delivered(now time.Time, gtid events.Position) {
	m.now = now
	if f := m.flights[gtid]; f != nil {
		if f.undelivered = false; f.group.Applied() {
			m.release(f)
		}
	}
}
