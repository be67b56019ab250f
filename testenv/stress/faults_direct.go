package stress

import (
	"slices"
	"sync"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/testenv/child"
)

// pauseDirect stops direct commits on the target, and waits until the log says
// so. A fault that could lose one would rightly make the shard need an operator.
// Call resume, once or more, even after an error.
func (s *scene) pauseDirect() (resume func(), err error) {
	s.target.direct.Lock()
	resume = sync.OnceFunc(s.target.direct.Unlock)
	// After one more, the event that closes them is sure to be still to come.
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
	read, err := log.Extent(s.ctx)
	if err != nil {
		return err
	}
	closes := func(e events.Event) bool {
		mark, ok := e.(*events.Direct)
		return ok && mark.Shard == s.target.name && !mark.Open
	}
	return child.Until(s.ctx, "the log says that direct commits have ended", func() (bool, error) {
		extent, err := log.Extent(s.ctx)
		if err != nil || extent.Last == read.Last {
			return false, err
		}
		for m, err := range log.Read(s.ctx, read.Last+1, extent.Last) {
			if err != nil || slices.ContainsFunc(m.Events, closes) {
				return err == nil, err
			}
		}
		read = extent
		return false, nil
	})
}
