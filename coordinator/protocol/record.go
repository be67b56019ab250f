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

// Applied reports whether every shard is known to have a group's commit, which may be before the log says so.
func (m *Machine) Applied(g *projector.Group) bool {
	f := m.flights[g.GTID()]
	return g.Applied() || f != nil && f.finished && g.Committed()
}
