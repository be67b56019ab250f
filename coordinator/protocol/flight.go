package protocol

import (
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/projector"
)

// flight is what the coordinator keeps beside an open group, its own or not.
type flight struct {
	group *projector.Group // nil until the group is read from the log
	own   bool
	lane  events.Lane
	// entries are an own group's intents, in its order; each is nil once it has left.
	entries []*entry

	// began is when this coordinator saw the round open, and due when it first
	// saw that the group's owner had something to do.
	began, due time.Time
	// moved is when anything was last seen to be done for it.
	moved   time.Time
	decided bool
	// hinted has the shards whose heartbeats say that they have applied.
	hinted    []string
	finished  bool
	releasing bool
	// handedOver says that its outcomes and messages have been given out to be
	// sent, and undelivered that JetStream has yet to store some of the messages.
	handedOver, undelivered bool
}

func (m *Machine) opened(g *projector.Group) {
	f := &flight{lane: g.Spec.Lane}
	if sent := m.sent[g.Spec.Ref]; sent != nil && g.Owner == m.config.Writer {
		f = sent
		delete(m.sent, g.Spec.Ref)
	}
	f.group, f.began, f.moved = g, m.now, m.now
	m.flights[g.GTID()] = f
	m.watched = append(m.watched, f)
	m.unsaved.work = true
}

func (m *Machine) retried(f *flight) {
	f.began, f.moved, f.due, f.decided = m.now, m.now, time.Time{}, false
}

// verdict is the decision that the round is ready for, or nil.
func verdict(g *projector.Group) *events.Decision {
	d := g.Judge()
	if d != nil && d.Verdict == events.Commit && slices.ContainsFunc(g.Parts, func(p projector.Part) bool { return !p.Ready() }) {
		return nil
	}
	return d
}

func (m *Machine) decideIfDue(f *flight) {
	if d := verdict(f.group); d != nil {
		m.decide(f, d)
	}
}

func (m *Machine) decide(f *flight, d *events.Decision) {
	if f.decided {
		return
	}
	f.decided = true
	m.append(d)
	m.flushReleases()
	// The next group travels to the shards while they commit this one.
	if d.Verdict == events.Commit {
		m.yield(f)
	}
}

func (m *Machine) yield(f *flight) {
	if m.leading == f {
		m.leading = nil
	}
}

func (m *Machine) committed(f *flight) {
	f.due, f.moved = time.Time{}, m.now
	m.yield(f)
	m.finishIfApplied(f)
}

func (m *Machine) applied(f *flight) {
	if m.finishIfApplied(f); f.own && f.group.Applied() {
		m.release(f)
	}
}

// has reports whether a shard is known to have applied the group.
func (f *flight) has(shard string) bool {
	return f.group.Part(shard).Applied || slices.Contains(f.hinted, shard)
}

// hasAll reports whether each shard of one of the group's transactions has applied it.
func (f *flight) hasAll(intent int) bool {
	return f.finished || f.group.Committed() &&
		!slices.ContainsFunc(f.group.Parts, func(p projector.Part) bool { return !f.has(p.Shard) && f.group.Touches(intent, p.Shard) })
}

// finishIfApplied answers the callers once every shard has the commit.
func (m *Machine) finishIfApplied(f *flight) {
	if f.finished || !f.group.Committed() || slices.ContainsFunc(f.group.Parts, func(p projector.Part) bool { return !f.has(p.Shard) }) {
		return
	}
	if f.own && f.lane == events.SoloLane && f.entries[0] != nil {
		m.slow.learn(m.now, f.entries[0], f.group)
	}
	if m.queue.retry(m.finish(f)); f.own {
		m.deliver(f)
	}
}

func (m *Machine) aborted(f *flight, cause events.Event) {
	size := len(f.entries)
	d, decided := cause.(*events.Decision)
	split := decided && d.Verdict == events.Split
	isolating := slices.ContainsFunc(f.group.Plan, func(x events.Exclusion) bool { return x.Fate == events.FateIsolated })
	again := m.finish(f)
	if f.lane == events.SessionLane {
		m.sessionAborted(f, again, cause)
		again = nil
	}
	for _, e := range again {
		// A stall names one slow intent. If newcomers could join the rest, each try might bring another.
		if split || isolating {
			e.limit = max(size/2, 1)
		} else {
			// Nothing was learnt, so the same group at once would meet the same end.
			e.retryAt = m.now.Add(timing.CoordinatorTick / 2)
			m.giveWay(e, f.group)
			m.noteTrouble(e, f)
		}
	}
	m.queue.retry(again)
	m.yield(f)
	m.forget(f)
}

// finish answers what an ended group settled, and gives the entries that must run again.
func (m *Machine) finish(f *flight) (again []*entry) {
	f.finished = true
	if !f.own {
		return nil
	}
	if f.lane == events.SoloLane {
		m.solos--
	}
	return m.dismiss(f)
}

// dismiss lets go of the entries whose shards have all applied, so that a shard
// that is down holds up no intent but its own.
func (m *Machine) dismiss(f *flight) (again []*entry) {
	for member := range f.group.Members() {
		e := f.entries[member.Intent]
		if e == nil || !f.hasAll(member.Intent) {
			continue
		}
		e.flight, f.entries[member.Intent] = nil, nil
		m.free(e.Transaction.ID)
		outcome, ended := f.group.Outcome(member)
		switch {
		case member.Fate == events.FateHeld:
			m.putOff(e, member.Error)
			m.queue.park(e)
		case !ended:
			e.solo = e.solo || member.Fate == events.FateIsolated
			again = append(again, e)
		case member.Stored == nil:
			m.answer(e, Answer{Outcome: outcome})
		// An interactive transaction that finds another's outcome is rolled back, and need not wait for that.
		case m.settled(member.Stored), e.Interactive && member.Stored.Digest != e.Transaction.Digest:
			m.answerStored(e, member.Stored)
		default:
			e.stored = member.Stored
			m.queue.park(e)
		}
	}
	return again
}

func (m *Machine) free(id string) {
	if m.busy[id] > 1 {
		m.busy[id]--
	} else {
		delete(m.busy, id)
	}
}

func (m *Machine) forget(f *flight) { delete(m.flights, f.group.GTID()) }

// release rides along with the next decision or tick: nobody waits for it.
func (m *Machine) release(f *flight) {
	if !f.releasing && !f.undelivered {
		f.releasing = true
		m.releases = append(m.releases, &events.Release{GTID: f.group.GTID()})
	}
}

func (m *Machine) flushReleases() {
	m.out.Append = append(m.out.Append, m.releases...)
	m.releases = nil
}
