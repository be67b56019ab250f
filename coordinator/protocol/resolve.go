package protocol

import (
	"fmt"
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/projector"
)

// resolve does what is overdue for an open group, whoever began it.
func (m *Machine) resolve(f *flight) {
	switch g := f.group; {
	case g.Committed():
		if f.own && !f.finished && m.now.Sub(f.began) >= timing.Grace {
			m.queue.retry(m.dismiss(f))
		}
		if g.Applied() && !f.handedOver && m.overdue(f) {
			m.publishOrphan(f)
		}
	case f.decided:
	default:
		if d := verdict(g); d != nil {
			if m.overdue(f) {
				m.decide(f, d)
			}
		} else if why := m.hopeless(f); why != "" {
			m.decide(f, g.Abort(why))
		}
	}
}

func (m *Machine) overdue(f *flight) bool {
	if f.due.IsZero() {
		f.due = m.now
	}
	return m.now.Sub(f.due) >= timing.Grace
}

// publishOrphan publishes outcomes that the group's owner may not have.
func (m *Machine) publishOrphan(f *flight) {
	for member := range f.group.Members() {
		if outcome, ended := f.group.Outcome(member); ended && member.Stored == nil {
			m.out.Answers = append(m.out.Answers, Answer{Outcome: outcome})
		}
	}
	m.deliver(f)
	m.release(f)
}

// hopeless says why a round's missing votes are not worth waiting for, if so.
// Meanwhile the other shards hold its locks, and its lane.
func (m *Machine) hopeless(f *flight) string {
	for i := range f.group.Parts {
		part := &f.group.Parts[i]
		if part.Ready() {
			continue
		}
		health := m.latest(part.Shard).Health
		// Only a shared lane has others behind it that need not wait for a shard that is slow.
		if gone(health) || health == events.Stalled && f.lane.Shared() {
			return fmt.Sprintf("shard %s is %s", part.Shard, health)
		}
		if m.standstill(f) > timing.Heal {
			return fmt.Sprintf("shard %s does not vote", part.Shard)
		}
	}
	return ""
}

// gone reports whether a shard's owner is known to have lost the transactions that it had.
func gone(health events.Health) bool {
	return health != events.Serving && health != events.Stalled && health != events.Unheard && health != events.OtherVersion
}

// noteWork counts it as progress that a shard whose word is missing is at work.
func (m *Machine) noteWork(f *flight) {
	if f.group.Committed() || f.decided {
		return
	}
	if slices.ContainsFunc(f.group.Parts, func(p projector.Part) bool { return !p.Ready() && m.latest(p.Shard).Working }) {
		f.moved = m.now
	}
}

// standstill is how long nothing has been done for a group. Neither its age nor its size counts:
// a server may prepare for minutes, and any transaction's redo log may keep the log busy.
func (m *Machine) standstill(f *flight) time.Duration {
	return min(m.now.Sub(f.moved), m.now.Sub(m.excusedAt))
}
