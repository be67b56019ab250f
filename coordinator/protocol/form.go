package protocol

import (
	"cmp"
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
)

// Bounds on a group. They keep each of its events within one message; an intent
// that is larger on its own goes alone.
const (
	maxGroupIntents    = 1024
	maxGroupBytes      = 512 << 10
	maxGroupStatements = events.MaxStatements
)

// maxSolos is how many intents a coordinator runs in lanes of their own.
const maxSolos = 64

const logIsFull = "the log is nearly full; free disk space, raise nats.max_log_size or lower retention.log"

// Submit takes a request. One for an intent that is under way joins it.
func (m *Machine) Submit(now time.Time, r *Request) {
	m.now = now
	e := m.queue.entries[r.Transaction.Digest]
	switch {
	case m.queue.load.over(1):
		m.refuse(r, "the coordinator's queue is full")
		return
	case e == nil && m.logFull:
		m.refuse(r, logIsFull)
		return
	case e == nil:
		e = m.queue.add(r)
		m.expectHold(e)
	}
	// The intent is begun if any of its requests allows that.
	if r.NotAfter.IsZero() || !e.NotAfter.IsZero() && r.NotAfter.After(e.NotAfter) {
		e.NotAfter = r.NotAfter
	}
	m.queue.addCaller(now, e, r.Caller)
}

func (m *Machine) refuse(r *Request, why string) {
	outcome := pending(r.Transaction.ID, &events.Error{Code: events.CodeOverloaded, Message: why})
	m.out.Answers = append(m.out.Answers, Answer{Outcome: outcome, Callers: []Caller{r.Caller}})
}

// form makes the next group once the last is decided. What arrives meanwhile
// gathers, so groups grow with load and nothing waits on a timer.
func (m *Machine) form() {
	if m.leading != nil || len(m.queue.waiting) == 0 {
		return
	}
	var group draft
	var passed []*entry
	shards := m.survey()
	taken := 0
filling:
	for _, e := range m.queue.waiting {
		switch alone := e.solo || m.slow.has(e); {
		case !m.canRun(e, alone, shards):
			m.park(e)
		case alone:
			m.solos++
			m.busy[e.Transaction.ID]++
			m.send(events.SoloLane, []*entry{e})
		case len(group.entries) > 0 && group.entries[0].OnePhase != e.OnePhase:
			passed = append(passed, e)
		case group.add(e):
			m.busy[e.Transaction.ID]++
		default:
			break filling
		}
		taken++
	}
	clear(m.queue.waiting[:taken])
	m.queue.waiting = m.queue.waiting[taken:]
	m.queue.retry(passed)
	if len(group.entries) > 0 {
		m.leading = m.send(events.MainLane, group.entries)
	}
}

// canRun reports whether an entry may join a group now.
func (m *Machine) canRun(e *entry, alone bool, shards *survey) bool {
	if e.stored != nil || m.now.Before(e.retryAt) || m.idInUse(e.Transaction.ID) || alone && m.solos >= maxSolos ||
		slices.ContainsFunc(e.rivals, m.undecided) || m.awaitsTurn(e) {
		return false
	}
	return shards.place(e)
}

func (m *Machine) park(e *entry) {
	// If a copy that is running loses, this one must not come straight back in its place.
	if m.idInUse(e.Transaction.ID) {
		m.noteRivals(e)
	}
	switch {
	case e.stored != nil && m.settled(e.stored):
		m.answerStored(e, e.stored)
	case len(e.callers) == 0 && m.now.Sub(e.wanted) > timing.Overdue:
		m.queue.remove(e)
	case m.queue.parkedLoad.over(2):
		m.answer(e, Answer{Outcome: m.unfinished(e)})
	default:
		m.queue.park(e)
	}
}

// draft is a group being filled.
type draft struct {
	entries                  []*entry
	bytes, statements, limit int
}

func (d *draft) add(e *entry) bool {
	if len(d.entries) == 0 {
		d.limit = e.limit
	} else if len(d.entries) >= min(d.limit, e.limit) || d.bytes+e.Size > maxGroupBytes ||
		d.statements+len(e.Transaction.Statements) > maxGroupStatements {
		return false
	}
	d.entries = append(d.entries, e)
	d.limit = min(d.limit, e.limit)
	d.bytes += e.Size
	d.statements += len(e.Transaction.Statements)
	return true
}

func (m *Machine) send(lane events.Lane, entries []*entry) *flight {
	m.lastRef++
	f := &flight{own: true, lane: lane, entries: entries, moved: m.now}
	group := &events.Group{
		Ref: m.lastRef, Lane: lane, Clock: m.now.UnixMicro(), Seed: m.config.Rand.Uint64(),
		Transactions: make([]events.Transaction, len(entries)),
		// A snapshot waits for one-phase groups, so none may be slow.
		OnePhase: entries[0].OnePhase && lane != events.SoloLane,
	}
	if lane == events.SessionLane {
		group.Shards, group.Named = entries[0].Shards, entries[0].Named
		m.busy[entries[0].Transaction.ID]++
	}
	for i, e := range entries {
		e.flight, group.Transactions[i] = f, e.Transaction
		if e.Transaction.Keeper == "" && group.Asked == nil {
			group.Asked = m.state.Ring()
		}
		if why := m.foregone(e); why != nil {
			group.Plan = append(group.Plan, events.Exclusion{Intent: i, Fate: events.FateAborted, Error: why})
		}
	}
	m.sent[group.Ref] = f
	m.append(group)
	return f
}

// foregone is why an entry is aborted without running, or nil.
func (m *Machine) foregone(e *entry) *events.Error {
	if !e.NotAfter.IsZero() && m.now.After(e.NotAfter) {
		return &events.Error{Code: events.CodeExpired, Message: "not begun by " + e.NotAfter.UTC().Format(time.RFC3339Nano)}
	}
	return cmp.Or(e.Abort, e.givenUp)
}
