package projector

import (
	"iter"
	"slices"

	"github.com/lockstep/lockstep/events"
)

// claim says that an open group has a transaction with some id.
type claim struct {
	group  *Group
	intent int
	// older is the claim that the id had before, if any.
	older *claim
}

// add makes a group one of the open ones.
func (s *State) add(g *Group) {
	s.groups[g.GTID()], s.unapplied[g.GTID()] = g, g
	if s.claims != nil {
		s.claimIDs(g)
	}
}

func (s *State) claimIDs(g *Group) {
	claims := make([]claim, len(g.Spec.Transactions))
	for i := range claims {
		id := g.Spec.Transactions[i].ID
		claims[i] = claim{group: g, intent: i, older: s.claims[id]}
		s.claims[id] = &claims[i]
	}
}

// remove takes back what add did.
func (s *State) remove(g *Group) {
	delete(s.groups, g.GTID())
	delete(s.unapplied, g.GTID())
	s.backlog -= len(g.trail)
	if s.claims == nil {
		return
	}
	for i := range g.Spec.Transactions {
		id := g.Spec.Transactions[i].ID
		if left := s.claims[id].without(g); left != nil {
			s.claims[id] = left
		} else {
			delete(s.claims, id)
		}
	}
}

func (c *claim) without(g *Group) *claim {
	if c == nil {
		return nil
	}
	c.older = c.older.without(g)
	if c.group == g {
		return c.older
	}
	return c
}

// WithID yields each transaction of an open group that has the id, the latest first.
func (s *State) WithID(id string) iter.Seq2[*Group, Member] {
	if s.claims == nil {
		s.claims = map[string]*claim{}
		for _, g := range s.Groups() {
			s.claimIDs(g)
		}
	}
	return func(yield func(*Group, Member) bool) {
		for c := s.claims[id]; c != nil; c = c.older {
			if !yield(c.group, c.group.Member(c.intent)) {
				return
			}
		}
	}
}

// Contested reports whether an undecided group before a position may yet give the id its outcome.
func (s *State) Contested(id string, before events.Position) bool {
	for g, m := range s.WithID(id) {
		if g.GTID() < before && !g.Committed() && m.Ends() {
			return true
		}
	}
	return false
}

// Ended gives the outcome that an open group has given an id, or nil.
func (s *State) Ended(id string) *events.Stored {
	for g, m := range s.WithID(id) {
		if g.Committed() && m.Ends() {
			return new(g.Stored(m))
		}
	}
	return nil
}

// Ring is the shards that are to share the ids now.
func (s *State) Ring() (ring events.Ring) {
	for _, shard := range s.Shards() {
		ring = append(ring, shard.Name)
	}
	return ring
}

// Trusted gives a shard's ring, or nil if that lacks a shard which has brought
// ids from a former log. No ring that leaves it out has those.
func (s *State) Trusted(ring events.Ring) events.Ring {
	for name, shard := range s.shards {
		if shard.Rebound && !shard.Retired && !slices.Contains(ring, name) {
			return nil
		}
	}
	return ring
}

// HasIDs reports whether any shard may have an outcome row.
func (s *State) HasIDs() bool {
	for _, shard := range s.shards {
		if shard.Rebound {
			return true
		}
	}
	return s.highest > 0
}

// Collecting reports whether a shard has yet to collect some of the ids that it is to keep.
func (s *State) Collecting(shard string) bool {
	ring := s.Trusted(s.shards[shard].Ring)
	return ring == nil || !ring.Within(s.Ring())
}

// IDsOutlive reports whether each of a shard's ids has a keeper among the others.
func (s *State) IDsOutlive(leaving string) bool {
	others := slices.DeleteFunc(s.Ring(), func(shard string) bool { return shard == leaving })
	return len(others) > 0 && !slices.ContainsFunc(others, s.Collecting)
}
