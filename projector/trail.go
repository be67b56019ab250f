package projector

import (
	"slices"

	"github.com/lockstep/lockstep/events"
)

// Trail gives the position of each event that has counted for the group, in order.
func (g *Group) Trail() []events.Position { return slices.Clone(g.trail) }

// track adds an event to its group's trail.
func (s *State) track(c Change) {
	g := c.Group
	g.trail = append(g.trail, c.Record.Position)
	if c.Kind != Aborted && c.Kind != Released {
		s.backlog++
	}
	if c.Kind == Applied && g.Applied() {
		delete(s.unapplied, g.GTID())
	}
}

// Backlog counts the events of the open groups, all of which a checkpoint refers to.
func (s *State) Backlog() int { return s.backlog }

func trailOf(groups map[events.Position]*Group) (trail []events.Position) {
	for _, g := range groups {
		trail = append(trail, g.trail...)
	}
	slices.Sort(trail)
	return trail
}
