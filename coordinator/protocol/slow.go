package protocol

import (
	"maps"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/projector"
)

const maxShapes = 1024

// slowShapes has the shapes of intents that turned out to be slow by nature, with
// the end of that belief. Others like them go straight to lanes of their own,
// and do not each hold up the main lane first.
type slowShapes map[uint64]time.Time

// shape is a hash of an intent's SQL.
func shape(e *entry) uint64 {
	var sum xxhash.Digest
	sum.Reset()
	for i := range e.Transaction.Statements {
		_, _ = sum.WriteString(e.Transaction.Statements[i].SQL) // it never fails
	}
	return sum.Sum64()
}

func (s slowShapes) has(e *entry) bool { return len(s) > 0 && !s[shape(e)].IsZero() }

// learn believes only an intent that the main lane gave up. Under heavy load
// any may seem slow, and would then keep its shape out of groups for ever.
func (s slowShapes) learn(now time.Time, e *entry, g *projector.Group) {
	slow := slices.ContainsFunc(g.Parts, func(p projector.Part) bool { return p.Vote.Slow })
	if !slow {
		delete(s, shape(e))
	} else if e.solo && len(s) < maxShapes {
		s[shape(e)] = now.Add(timing.SlowMemory)
	}
}

func (s slowShapes) expire(now time.Time) {
	maps.DeleteFunc(s, func(_ uint64, until time.Time) bool { return now.After(until) })
}
