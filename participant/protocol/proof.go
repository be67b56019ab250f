package protocol

import "slices"

// proof guards against a prepared transaction whose connection died unseen. Its
// locks are then free, and a newcomer may have read or written as if it had
// never run, though the log may yet commit it.
//
// So a run votes only once every run that took its locks before it has
// committed, has been aborted, or has answered a ping sent after the newcomer
// took its own. Times are readings of Machine.executed.
type proof struct {
	startedAfter int
	// lockedAt is when the run had all its locks.
	lockedAt int
	// aliveAfter is the latest time after which its transaction was seen open.
	aliveAfter int
}

func (m *Machine) tookLocks(r *run) {
	// The news of r may have been overtaken by that of a run that took r's locks
	// after r died. If any ended meanwhile, r must answer a ping as well.
	alone := r.startedAfter == m.executed
	m.executed++
	if r.lockedAt = m.executed; alone {
		r.aliveAfter = r.lockedAt
	}
}

// doubts reports whether r's vote must wait for news of other, which may be r.
func (r *run) doubts(other *run) bool {
	// An XA branch that is being prepared either keeps its write locks or never
	// commits, and it may lose its read locks, as every shard has all of its own.
	atRisk := other.open() && !other.aborted && !other.clean
	return r.open() && atRisk && other.lockedAt <= r.lockedAt && other.aliveAfter < r.lockedAt
}

func (m *Machine) proven(r *run) bool { return !slices.ContainsFunc(m.runs, r.doubts) }

func (m *Machine) doubted(r *run) bool {
	return slices.ContainsFunc(m.runs, func(newcomer *run) bool {
		return !newcomer.voted && !newcomer.aborted && newcomer.doubts(r)
	})
}
