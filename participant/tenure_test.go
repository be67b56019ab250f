package participant

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lockstep/lockstep/events"
)

func TestATimeoutIsExcusedAsFarAsOthersCausedIt(t *testing.T) {
	timeout := &events.Error{Code: events.CodeTimeout}
	voteAfter := func(heldUp int) *events.Vote {
		vote := &events.Vote{Reports: []events.Report{{Failure: timeout}}}
		(&openRound{locker: &locker{looks: 100, heldUp: heldUp}}).excuseTimeout(vote)
		return vote
	}
	assert.Equal(t, events.NoStall, voteAfter(0).Stall, "its own slowness is final")

	briefly := voteAfter(1)
	assert.Equal(t, events.StallBusy, briefly.Stall)
	assert.Same(t, timeout, briefly.Cause, "a cause bounds its tries")

	mostly := voteAfter(50)
	assert.Equal(t, events.StallBusy, mostly.Stall)
	assert.Nil(t, mostly.Cause)
}
