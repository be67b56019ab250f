package projector

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lockstep/lockstep/events"
)

func TestADeposedOwnerMayOnlyFinishWhatItOpened(t *testing.T) {
	l := newTestLog()
	epoch := l.Shard("a").Epoch
	l.add(&events.Direct{Shard: "a", Identity: 7, Epoch: epoch, Mark: 1, Open: true})
	l.add(&events.Takeover{Shard: "a", Replaces: epoch})
	l.add(&events.Direct{Shard: "a", Identity: 7, Epoch: l.Shard("a").Epoch, Mark: 5})

	assert.Empty(t, l.add(&events.Direct{Shard: "a", Identity: 7, Epoch: epoch, Mark: 2}), "the shard may not have that mark")
	last := events.Direct{Shard: "a", Identity: 7, Epoch: epoch, Mark: 1, Tallies: []uint64{3}}
	l.add(&last)
	assert.Empty(t, l.add(&events.Direct{Shard: "a", Identity: 7, Epoch: epoch, Mark: 1, Open: true}))
	assert.Equal(t, []events.Direct{last}, l.Shard("a").EarlierDirects)
	assert.EqualValues(t, 5, l.Shard("a").Direct.Mark)
}

func TestTheTalliesOfOldEpochsAreForgotten(t *testing.T) {
	l := newTestLog()
	for mark := range uint64(directEpochs + 1) {
		l.add(&events.Takeover{Shard: "a", Replaces: l.Shard("a").Epoch})
		l.add(&events.Direct{Shard: "a", Identity: 7, Epoch: l.Shard("a").Epoch, Mark: mark, Tallies: []uint64{1}})
	}
	directs := l.Shard("a").Directs()
	assert.Len(t, directs, directEpochs)
	assert.EqualValues(t, 1, directs[0].Mark)
}
