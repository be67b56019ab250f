package protocol

import (
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
)

// markInterval bounds how far back a copy of the shard may be, and still pass
// for one that has every direct commit.
const markInterval = time.Second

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
	// granted is for a Write, from then until its Finish.
	granted bool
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
	m.asks = slices.DeleteFunc(m.asks, func(a *ask) bool { return a.ticket == ticket })
}

func (m *Machine) grant(h horizon) {
	m.asks = slices.DeleteFunc(m.asks, func(a *ask) bool {
		if a.granted || !m.allows(a, h) {
			return false
		}
		m.out.Granted = append(m.out.Granted, a.ticket)
		a.granted = a.kind == Write
		m.marks.used = m.marks.used || a.granted
		return !a.granted
	})
}

func (m *Machine) allows(a *ask, h horizon) bool {
	switch a.kind {
	case Show:
		return a.lockedAt < h.exposed
	case Write:
		if v := m.nextView(); !m.directOpen() || v != nil && (v.opening || a.ticket > v.lastAsk) {
			return false
		}
	}
	return h.clears(a.lockedAt)
}

// marks keeps the log's Direct events and the shard's mark in step.
type marks struct {
	// pending is the event that is on its way, first to the shard and then to the log.
	pending *events.Direct
	at      time.Time
	// used says that a direct commit has begun since.
	used bool
}

func (m *Machine) directOpen() bool {
	d, closing := m.logged().Direct, m.marks.pending != nil && !m.marks.pending.Open
	return d != nil && d.Open && d.Epoch == m.epoch && !closing
}

func (m *Machine) mark() {
	last := m.logged().Direct
	if m.marks.pending != nil && (last == nil || last.Mark < m.marks.pending.Mark) {
		return
	}
	m.marks.pending = nil
	wanted := m.marks.used && !m.winding() || slices.ContainsFunc(m.asks, func(a *ask) bool { return a.kind == Write })
	due := last != nil && last.Open && (m.now.Sub(m.marks.at) >= markInterval || m.winding() && !wanted)
	if due || wanted && !m.directOpen() {
		m.marks = marks{pending: &events.Direct{Shard: m.config.Shard, Epoch: m.epoch, Mark: m.state.Seq, Open: wanted}, at: m.now}
		m.start(Job{Kind: Mark, Direct: new(*m.marks.pending)})
	}
}
