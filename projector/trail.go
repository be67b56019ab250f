package projector

import (
	"slices"

	"github.com/lockstep/lockstep/events"
)

// Trail gives the position of each event that has counted for the group, in order.
func (g *Group) Trail() []events.Position { return slices.Clone(g.trail) }
