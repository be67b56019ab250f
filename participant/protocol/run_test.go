package protocol

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/projector"
)

func TestAnAbortedRunInASharedLaneIsCancelledOnce(t *testing.T) {
	attempt := projector.Attempt{Spec: &events.Group{Lane: events.MainLane}}
	m := &Machine{runs: []*run{{idCheck: idCheck{checked: true}, attempt: attempt, begun: true, job: Execute, aborted: true}}}
	m.advance()
	m.advance()
	require.Equal(t, []Job{{Kind: Cancel, Attempt: attempt}}, m.out.Jobs)
}
