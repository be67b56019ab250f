package protocol

import (
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
)

// notUndone gives the outcome of an id whose aborted one-phase commit a shard
// cannot take back. That shard serves nobody meanwhile, so the id cannot run again.
func notUndone(shards []events.ShardState, id string) (events.Outcome, bool) {
	for _, shard := range shards {
		if f := shard.Failure; f != nil && slices.Contains(f.IDs, id) {
			return failedOutcome(id, f), true
		}
	}
	return events.Outcome{}, false
}

// undoing is an interactive caller's abort, which waits for the undo of its early commits.
type undoing struct {
	answer Answer
	since  time.Time
	// shards have committed early, and each undoes that in its first epoch from message seq on.
	shards []string
	seq    uint64
}

// answerAborted tells an interactive caller of its abort, unless an undo may yet fail.
func (m *Machine) answerAborted(f *flight, e *entry, why string) {
	a := Answer{Outcome: aborted(e.Transaction.ID, why), Private: true}
	if len(f.hinted) == 0 {
		m.answer(e, a)
		return
	}
	a.Callers = m.queue.remove(e)
	m.undoing = append(m.undoing, undoing{a, m.now, f.hinted, m.state.Seq})
}

// answerUndone gives the answers whose undos have ended, or have been waited for so long.
func (m *Machine) answerUndone(limit time.Duration) {
	m.undoing = slices.DeleteFunc(m.undoing, func(u undoing) bool {
		busy := func(shard string) bool {
			return m.state.Shard(shard).Epoch.Seq() < u.seq || m.latest(shard).Health != events.Serving
		}
		if outcome, failed := notUndone(m.state.Shards(), u.answer.Outcome.ID); failed {
			u.answer.Outcome = outcome
		} else if m.now.Sub(u.since) < limit && slices.ContainsFunc(u.shards, busy) {
			return false
		}
		m.out.Answers = append(m.out.Answers, u.answer)
		return true
	})
}
