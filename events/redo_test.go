package events_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
)

func TestStepsAreReadHoweverTheyAreCut(t *testing.T) {
	want := []*events.Step{
		{SQL: "UPDATE t SET n = ?", Args: []events.Value{{Kind: events.KindNumber, Text: "1"}}},
		{SQL: strings.Repeat("long ", 40), Protocol: events.ViaText, Affected: 3},
		{Protocol: events.ViaText, Partial: true},
	}
	var redo []byte
	for _, step := range want {
		redo = events.AppendStep(redo, step)
	}
	read := func(redo []byte, size int) (steps []*events.Step, err error) {
		var pieces []string
		for piece := range slices.Chunk(redo, size) {
			pieces = append(pieces, string(piece))
		}
		for step, err := range new(events.Vote).After(pieces).Steps() {
			if err != nil {
				return steps, err
			}
			steps = append(steps, step)
		}
		return steps, nil
	}
	for size := 1; size <= len(redo); size++ {
		got, err := read(redo, size)
		require.NoError(t, err)
		require.Equal(t, want, got)
		_, err = read(redo[:len(redo)-1], size)
		assert.Error(t, err)
	}
}
