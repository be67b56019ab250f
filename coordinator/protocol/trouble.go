package protocol

import (
	"fmt"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
)

const (
	// sharedTries is how often an intent meets an error in a group before it tries
	// alone, and loneTries how often it must meet one alone before it is given up.
	sharedTries = 5
	loneTries   = 3
)

// trouble is what an intent has lost to errors that shards took for passing ones.
type trouble struct {
	shared, alone int
	// wasted is the time of those tries and of the rests after them. Time that the
	// intent spent waiting for a shard to come back is no part of it.
	wasted time.Duration
	// givenUp, if set, is the cause that its next group aborts it with.
	givenUp *events.Error
}

// noteTrouble bounds the tries of an intent whose group a shard has given up as busy.
//
// A stall with no cause is a wait for a turn or for the server, and does not count. After one with
// a cause, the intent rests, longer each time. Then it tries alone, in case a neighbour is to
// blame. Once it has wasted the time that an intent may take, it is aborted with that cause. The
// abort is a round too, which writes the outcome on the intent's home. If even that fails, the
// count starts again.
func (m *Machine) noteTrouble(e *entry, f *flight) {
	if e.givenUp != nil {
		e.trouble = trouble{}
		return
	}
	cause := stallCause(f)
	if cause == nil {
		return
	}
	if f.lane == events.SoloLane {
		e.alone++
	} else {
		e.shared++
	}
	e.solo = e.solo || e.shared >= sharedTries
	e.wasted += m.now.Sub(f.began)
	if e.alone >= loneTries && e.wasted >= m.config.IntentTime {
		e.givenUp = new(*cause)
		e.givenUp.Message = fmt.Sprintf("%s; the intent kept failing for %s", cause.Message, m.config.IntentTime)
		return
	}
	rest := min(timing.CoordinatorTick/4<<min(e.shared+e.alone, 16), timing.LastRetry)
	e.retryAt, e.wasted = m.now.Add(rest), e.wasted+rest
}

func stallCause(f *flight) *events.Error {
	for i := range f.group.Parts {
		if vote := f.group.Parts[i].Vote; vote != nil && vote.Stall == events.StallBusy && vote.Cause != nil {
			return vote.Cause
		}
	}
	return nil
}
