package protocol

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lockstep/lockstep/events"
)

func TestNoEarlyCommitBeforeTheFirstFloorIsLogged(t *testing.T) {
	for _, logged := range []bool{false, true} {
		b := newBench(t)
		job, _ := b.claim()
		b.Done(b.now, job, Result{Floor: *job.Floor})
		if floor := b.Effects().Append; logged {
			b.log(self, floor...)
		}
		b.log(rival, &events.Group{
			Lane: events.MainLane, OnePhase: true, Transactions: []events.Transaction{{ID: "t", Home: "a"}}, Asked: []string{"a"},
		})
		b.Done(b.now, b.Effects().Jobs[0], Result{Vote: &events.Vote{Wrote: true}})
		effects := b.Effects()
		assert.Equal(t, logged, len(effects.Offers) == 1)
		assert.Equal(t, logged, len(effects.Jobs) == 1 && effects.Jobs[0].Kind == Commit)
	}
}
