package projector

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
)

func TestActiveListIsSmall(t *testing.T) {
	// The oldest id has stayed open for a million others, and one in three of the latest is open.
	ids := []uint64{5}
	for i := range uint64(1999) {
		ids = append(ids, 1_000_000+3*i)
	}
	list := events.NewActiveList(ids[len(ids)-1]+10, ids)
	assert.Equal(t, ids, slices.Collect(list.IDs()))
	assert.Less(t, events.EncodedSize(&events.Checkpoint{Active: list}), 1000)
}

func TestActiveListIsRestored(t *testing.T) {
	state := Restore(new(events.Origin))
	opening := &events.Message{Seq: 1, Writer: 1, Counter: 1, Events: []events.Event{transfers(1), transfers(1), transfers(1), transfers(1)}}
	abort := func(index int) events.Event {
		return &events.Decision{Round: events.Round{GTID: events.At(1, index)}, Verdict: events.Abort}
	}
	state.Apply(opening, func(Change) {})
	state.Apply(&events.Message{Seq: 2, Writer: 1, Counter: 2, Events: []events.Event{abort(1), abort(3)}}, func(Change) {})
	require.Equal(t, []uint64{1, 3}, slices.Collect(state.Active().IDs()))

	restored := Restore(&events.Origin{Checkpoint: *state.Snapshot(), Records: []events.Record{opening.Record(0), opening.Record(2)}})
	restored.Apply(&events.Message{Seq: 3, Writer: 1, Counter: 3, Events: []events.Event{transfers(1)}}, func(Change) {})
	assert.Equal(t, []uint64{1, 3, 5}, slices.Collect(restored.Active().IDs()))
}
