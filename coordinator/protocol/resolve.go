package protocol

import (
	"fmt"
	"time"

	"github.com/lockstep/lockstep/events"
)

const (
	// ownerGrace is how long a group's owner has to act before another coordinator does.
	ownerGrace = 300 * time.Millisecond
	// overtime is how far past its time limit a round may be before it is aborted.
	overtime = 5 * time.Second
)

// resolve does what is overdue for an open group, whoever began it.
func (m *Machine) resolve(f *flight) {
	switch g := f.group; {
	case g.Committed():
		if f.own && !f.finished && m.now.Sub(f.began) >= ownerGrace {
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
	return m.now.Sub(f.due) >= ownerGrace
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
		switch health := m.latest(part.Shard).Health; health {
		case events.Serving, events.Unheard, events.OtherVersion:
		case events.Stalled:
			if f.lane != events.SoloLane {
				return fmt.Sprintf("shard %s is %s", part.Shard, health)
			}
		default:
			return fmt.Sprintf("shard %s is %s", part.Shard, health)
		}
	}
	if m.now.Sub(f.began) > m.config.IntentTime+overtime {
		return "the round stayed open too long"
	}
	return ""
}
