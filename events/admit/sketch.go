package admit

import (
	"slices"

	"github.com/lockstep/lockstep/events"
)

var recentSketches cache

// Sketched gives the one Statement that stands for all that have the same sketch.
func Sketched(sketch *events.Sketch) *Statement {
	key := events.Encode(sketch)
	if st := recentSketches.get(string(key)); st != nil {
		return st
	}
	// The caller's names are slices of a text that may be huge.
	st := &Statement{Sketch: new(events.Sketch), Size: 1024 + 4*len(key)}
	_ = events.Decode(slices.Clone(key), st.Sketch) // it was just encoded
	recentSketches.put(string(key), st)
	return st
}
