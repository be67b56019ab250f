package protocol

import (
	"slices"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/projector"
)

// view is a snapshot that is yet to be opened here. It shows the commits decided
// up to its cut, which every shard finds at the same place in the log.
type view struct {
	position events.Position
	readers  []events.Key
	// blockers are the earlier one-phase groups that are undecided. Their rows may
	// be committed already, so the cut is where the last of them is decided.
	blockers []events.Position
	cut      events.Position
	// lastAsk is the latest ticket at the cut.
	lastAsk Ticket
	opening bool
}

func (m *Machine) snapped(r events.Record) {
	v := &view{position: r.Position, readers: r.Event.(*events.Snapshot).Readers}
	for _, g := range m.state.Unapplied() {
		if g.Spec.OnePhase {
			v.blockers = append(v.blockers, g.GTID())
		}
	}
	m.views = append(m.views, v)
}

func (m *Machine) cutViews(c projector.Change) {
	for _, v := range m.views {
		v.blockers = slices.DeleteFunc(v.blockers, func(gtid events.Position) bool {
			g := m.state.Group(gtid)
			return g == nil || g.Committed()
		})
		if v.cut == 0 && len(v.blockers) == 0 {
			v.cut, v.lastAsk = c.Record.Position, m.lastAsk
		}
	}
}

// nextView is the one that commits must mind, or nil.
func (m *Machine) nextView() *view {
	if len(m.views) == 0 || m.views[0].cut == 0 {
		return nil
	}
	return m.views[0]
}

func (m *Machine) heldBack(r *run) bool {
	v := m.nextView()
	return v != nil && r.decidedAt > v.cut
}

// openView lets no commit run meanwhile, so that all of the view's readers see the same.
func (m *Machine) openView() {
	v := m.nextView()
	if v == nil || v.opening ||
		slices.ContainsFunc(m.runs, func(r *run) bool { return r.decidedAt != 0 && r.decidedAt <= v.cut }) ||
		slices.ContainsFunc(m.asks, func(a *ask) bool { return a.granted }) {
		return
	}
	v.opening = true
	m.start(Job{Kind: OpenViews, Readers: v.readers})
}
