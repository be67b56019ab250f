package protocol

import "slices"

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
	// granted and tally are for a Write, from then until its Finish.
	granted bool
	tally   Tally
}

// Ask asks leave for a transaction of the current tenure, whose last statement
// has that stamp. Effects.Granted will have the ticket, unless the tenure ends.
func (m *Machine) Ask(kind AskKind, lockedAt Stamp) Ticket {
	m.lastAsk++
	m.asks = append(m.asks, &ask{ticket: m.lastAsk, kind: kind, lockedAt: lockedAt})
	return m.lastAsk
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
			a.granted, a.tally = true, m.takeSlot()
		}
		return !a.granted
	})
}

func (m *Machine) allows(a *ask, h horizon) bool {
	switch a.kind {
	case Show:
		return a.lockedAt < h.exposed
	case Write:
		if v := m.nextView(); !m.marks.open || v != nil && (v.opening || a.ticket > v.lastAsk) {
			return false
		}
	}
	return h.clears(a.lockedAt)
}
