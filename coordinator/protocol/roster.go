package protocol

import (
	"maps"
	"math/rand/v2"

	"github.com/cespare/xxhash/v2"

	"github.com/lockstep/lockstep/events"
)

// absence is how often another may say so before a silent one is left out.
const absence = 6

// Roster shares requests out among the coordinators, which all receive each one.
// A queue group would keep feeding one that is paused, and would send a resent
// intent to a second coordinator while the first still runs it.
//
// It goes by the order of messages and by no clock, so a coordinator that wakes
// up to a backlog knows which of those requests the others took. Two rosters
// may differ for a moment: a request is then handled twice, or has to be resent.
type Roster struct {
	self events.WriterID
	// members has, for each, how often each other one has spoken since it did.
	members map[events.WriterID]map[events.WriterID]int
}

// NewRoster makes an empty roster.
func NewRoster(self events.WriterID) *Roster {
	return &Roster{self: self, members: map[events.WriterID]map[events.WriterID]int{}}
}

// Hear takes any coordinator's Presence, this one's too.
func (r *Roster) Hear(p *events.Presence) {
	if delete(r.members, p.Coordinator); p.Leaving {
		return
	}
	maps.DeleteFunc(r.members, func(_ events.WriterID, since map[events.WriterID]int) bool {
		since[p.Coordinator]++
		return since[p.Coordinator] > absence
	})
	r.members[p.Coordinator] = map[events.WriterID]int{}
}

// Takes reports whether a request is this coordinator's to handle.
func (r *Roster) Takes(request []byte) bool {
	if _, listed := r.members[r.self]; !listed || len(r.members) == 1 {
		return listed || len(r.members) == 0
	}
	sum := xxhash.Sum64(request)
	claim := func(member events.WriterID) uint64 { return rand.NewPCG(sum, uint64(member)).Uint64() }
	own := claim(r.self)
	for member := range r.members {
		if claim(member) > own {
			return false
		}
	}
	return true
}
