package protocol

import (
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/projector"
)

// StateOf gives the state of a member of an open group.
func (m *Machine) StateOf(g *projector.Group, member projector.Member) events.State {
	if g.Committed() && member.Ends() {
		return m.decided(g, member).State
	}
	return events.StatePending
}
