package protocol

import (
	"slices"
	"time"
)

// AskKind is a step that an interactive transaction takes outside the log.
type AskKind uint8

// The steps that need leave.
const (
	// Show gives what was read to the client.
	Show AskKind = iota + 1
	// Release ends a transaction that only read, and tells the client that it stands.
	Release
	// Write commits directly.
	Write
)

// Ticket names an Ask.
type Ticket int

type ask struct {
	ticket   Ticket
	kind     AskKind
	lockedAt Stamp
	// after is a message that the shard must have read.
	after uint64
	// These are for a Write, from then until its Finish.
	granted   bool
	grantedAt time.Time
	tally     Tally
}

// Ask asks leave for a transaction of the current tenure, whose last statement
// has that stamp. Effects.Granted will have the ticket, unless the tenure ends.
func (m *Machine) Ask(kind AskKind, lockedAt Stamp) Ticket {
	m.lastAsk++
	m.asks = append(m.asks, &ask{ticket: m.lastAsk, kind: kind, lockedAt: lockedAt})
	return m.lastAsk
}

// AskAfter is Ask for a client that may have heard of commits up to a message.
// If one of those came after a snapshot's cut, so must this one, even on a shard
// that lags. Else the snapshot would show the later commit without the earlier.
func (m *Machine) AskAfter(kind AskKind, lockedAt Stamp, message uint64) Ticket {
	ticket := m.Ask(kind, lockedAt)
	m.asks[len(m.asks)-1].after = message
	return ticket
}

// Finish says that a Write has ended, or withdraws any ask.
func (m *Machine) Finish(ticket Ticket) {
	if tally, granted := m.Tally(ticket); granted {
		m.marks.slots[tally.Slot].busy = false
	}
	m.asks = slices.DeleteFunc(m.asks, func(a *ask) bool { return a.ticket == ticket })
}

func (m *Machine) grant(h horizon) {
	m.asks = slices.DeleteFunc(m.asks, func(a *ask) bool {
		if a.granted || !m.allows(a, h) {
			return false
		}
		m.out.Granted = append(m.out.Granted, a.ticket)
		if a.kind == Write {
			a.granted, a.grantedAt, a.tally = true, m.now, m.takeSlot()
		}
		return !a.granted
	})
}

func (m *Machine) allows(a *ask, h horizon) bool {
	switch a.kind {
	case Show:
		return a.lockedAt < h.exposed
	case Write:
		if !m.marks.open || m.state.Seq < a.after || m.unheard() || m.followsView(a) {
			return false
		}
	}
	return h.clears(a.lockedAt)
}

// followsView reports whether a direct commit must wait until the next view is open.
func (m *Machine) followsView(a *ask) bool {
	v := m.nextView()
	return v != nil && (v.opening || a.ticket > v.lastAsk || a.after >= v.cut.Seq())
}
