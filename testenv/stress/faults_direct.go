package stress

import (
	"sync"

	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/projector/repair"
)

// pauseDirect stops direct commits on the target, and waits until the log says
// so. A fault that could lose one would rightly make the shard need an operator.
// Call resume, once or more, even after an error.
func (s *scene) pauseDirect() (resume func(), err error) {
	s.target.direct.Lock()
	resume = sync.OnceFunc(s.target.direct.Unlock)
	// After one more, the log is sure to have tallies that the next server must match.
	err = s.newClient(s.Clients).persist(s.ctx, func(last *session) error {
		last.exec("UPDATE " + s.target.name + ".probe SET commits = commits + 1")
		last.repeatIfInDoubt()
		return nil
	})
	if err != nil {
		return resume, err
	}
	return resume, s.awaitClosedMark()
}

func (s *scene) awaitClosedMark() error {
	log, err := eventlog.Open(s.ctx, s.admin, s.env.Config.Name)
	if err != nil {
		return err
	}
	state, err := repair.Current(s.ctx, log)
	if err != nil {
		return err
	}
	return state.Await(s.ctx, func() (bool, error) {
		last := state.Shard(s.target.name).Direct
		return last != nil && !last.Open, nil
	})
}
