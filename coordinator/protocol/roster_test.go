package protocol

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
)

func TestRosterGivesEachRequestToOneLiveCoordinator(t *testing.T) {
	rosters := []*Roster{NewRoster(0), NewRoster(1), NewRoster(2)}
	say := func(p events.Presence) {
		for _, r := range rosters {
			r.Hear(&p)
		}
	}
	shares := func() (counts [3]int) {
		for i := range 900 {
			takers := 0
			for id, r := range rosters {
				if r.Takes(fmt.Append(nil, "request ", i)) {
					counts[id]++
					takers++
				}
			}
			require.Equal(t, 1, takers)
		}
		return counts
	}

	for id := range events.WriterID(3) {
		say(events.Presence{Coordinator: id})
	}
	for _, count := range shares() {
		assert.InDelta(t, 300, count, 60)
	}
	for range absence + 1 {
		say(events.Presence{Coordinator: 0})
		say(events.Presence{Coordinator: 1})
	}
	assert.Zero(t, shares()[2], "a silent one is left out, also in its own eyes")
	say(events.Presence{Coordinator: 1, Leaving: true})
	assert.Equal(t, [3]int{900, 0, 0}, shares())
}
