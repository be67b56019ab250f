package projector

import (
	"slices"

	"github.com/lockstep/lockstep/events"
)

// Change is what an event that counts did to the state.
type Change struct {
	Kind   ChangeKind
	Record events.Record
	// Group is the group that changed; otherwise Shard may name a shard.
	Group *Group
	Shard string
}

// ChangeKind is the type of a Change.
type ChangeKind uint8

// The kinds of change. After Aborted and Released, the group is no longer open.
const (
	Opened ChangeKind = iota + 1
	Voted             // by a Redo, a Vote or a Prepared
	Retried
	Committed
	Aborted // by a Decision or a Takeover
	Applied
	Released
	TakenOver
	ShardChanged
	Checkpointed
	Snapped // by a Snapshot
)

// Apply folds the next message in, and calls changed after each change. Events
// that are late, repeated, from an old epoch or out of shape change nothing.
func (s *State) Apply(m *events.Message, changed func(Change)) {
	s.Seq = m.Seq
	if m.Skip != nil {
		s.skipped = m.Seq
	}
	if !s.writers.Admit(m) {
		return
	}
	for i := range m.Events {
		s.fold(m.Record(i), changed)
	}
}

func (s *State) fold(r events.Record, changed func(Change)) {
	var c Change
	switch e := r.Event.(type) {
	case *events.Group:
		c = s.open(r, e)
	case *events.Vote:
		c = s.vote(e)
	case *events.Redo:
		c = s.redo(e)
	case *events.Prepared:
		c = s.prepared(e)
	case *events.Decision:
		c = s.decide(r, e)
	case *events.Applied:
		c = s.applied(e)
	case *events.Release:
		c = s.release(e)
	case *events.Takeover:
		c = s.takeOver(r, e, changed)
	case *events.Failed:
		c = s.updateShard(e.Shard, e.Epoch, func(shard *events.ShardState) { shard.Failure = e })
	case *events.Floor:
		c = s.updateShard(e.Shard, e.Epoch, func(shard *events.ShardState) {
			shard.Needs, shard.Ring = e.Needs, e.Ring
			shard.Failure, shard.Accepted, shard.Retired = nil, nil, false
		})
	case *events.Direct:
		c = s.direct(e)
	case *events.Snapshot:
		c.Kind = Snapped
	case *events.Checkpoint, *events.CheckpointPiece:
		c = s.checkpoint(r, events.CheckpointOf(e))
	default:
		c = s.operate(r)
	}
	if c.Kind == 0 {
		return
	}
	if c.Record = r; c.Group != nil {
		s.track(c)
	}
	changed(c)
}

func (s *State) open(r events.Record, spec *events.Group) Change {
	g := newGroup(r, spec)
	if g == nil {
		return Change{}
	}
	s.highest++
	g.ID = s.highest
	s.add(g)
	return Change{Kind: Opened, Group: g}
}

// undecided is the group whose open round this is, or nil.
func (s *State) undecided(round events.Round) *Group {
	if g := s.groups[round.GTID]; g != nil && g.Round == round && !g.Committed() {
		return g
	}
	return nil
}

// part is the shard's part in g, if the epoch is the one that may speak for it.
func (s *State) part(g *Group, shard string, epoch events.Position) *Part {
	if g == nil || !s.restoring && !s.owns(shard, epoch) {
		return nil
	}
	return g.Part(shard)
}

func (s *State) owns(shard string, epoch events.Position) bool {
	return epoch != 0 && s.shards[shard].Epoch == epoch
}

func (s *State) vote(v *events.Vote) Change {
	g := s.undecided(v.Round)
	part := s.part(g, v.Shard, v.Epoch)
	if part == nil || part.Vote != nil {
		return Change{}
	}
	before := 0
	for _, piece := range part.redo {
		before += len(piece)
	}
	if before < v.RedoBefore {
		return Change{} // a piece has been skipped
	}
	if part.Vote = v; part.redo != nil {
		part.Vote, part.redo = v.After(part.redo), nil
	}
	return Change{Kind: Voted, Group: g}
}

func (s *State) redo(r *events.Redo) Change {
	g := s.undecided(r.Round)
	part := s.part(g, r.Shard, r.Epoch)
	if part == nil || part.Vote != nil {
		return Change{}
	}
	part.redo = append(part.redo, r.Data)
	return Change{Kind: Voted, Group: g}
}

func (s *State) prepared(p *events.Prepared) Change {
	g := s.undecided(p.Round)
	part := s.part(g, p.Shard, p.Epoch)
	if part == nil || part.Vote == nil || part.Prepared {
		return Change{}
	}
	part.Prepared = true
	return Change{Kind: Voted, Group: g}
}

func (s *State) decide(r events.Record, d *events.Decision) Change {
	g := s.undecided(d.Round)
	if g == nil || !validPlan(d.Plan, g.Spec) {
		return Change{}
	}
	switch voted := s.WithOffers(g, d.Votes); {
	case d.Verdict == events.Commit && voted.ready():
		g.commit(r.Position, voted.Parts)
		return Change{Kind: Committed, Group: g}
	case d.Verdict == events.NextRound:
		g.nextRound(r, d.Plan)
		return Change{Kind: Retried, Group: g}
	case d.Verdict == events.Abort || d.Verdict == events.Split:
		g.Plan = d.Plan
		s.remove(g)
		return Change{Kind: Aborted, Group: g}
	}
	return Change{}
}

// WithOffers gives a one-phase group as it would be if some votes were logged.
func (s *State) WithOffers(g *Group, offers []events.Vote) *Group {
	if len(offers) == 0 || !g.Spec.OnePhase {
		return g
	}
	voted := new(*g)
	voted.Parts = slices.Clone(g.Parts)
	for i := range offers {
		v := &offers[i]
		if part := s.part(voted, v.Shard, v.Epoch); part != nil && part.Vote == nil && v.Round == g.Round {
			part.Vote = v
		}
	}
	return voted
}

func (s *State) applied(a *events.Applied) Change {
	g := s.groups[a.GTID]
	part := s.part(g, a.Shard, a.Epoch)
	if part == nil || !g.Committed() || part.Applied {
		return Change{}
	}
	part.Applied = true
	return Change{Kind: Applied, Group: g}
}

func (s *State) release(r *events.Release) Change {
	g := s.groups[r.GTID]
	if g == nil || !g.Applied() {
		return Change{}
	}
	s.remove(g)
	return Change{Kind: Released, Group: g}
}

func (s *State) takeOver(r events.Record, t *events.Takeover, changed func(Change)) Change {
	shard := s.shards[t.Shard]
	if shard.Epoch != t.Replaces {
		return Change{}
	}
	shard.Name, shard.Epoch, shard.Retired = t.Shard, r.Position, false
	shard.Rebound = shard.Rebound || t.Rebound
	s.shards[t.Shard] = shard
	for _, g := range s.Unapplied() {
		if !g.Committed() && g.Part(t.Shard) != nil {
			s.remove(g)
			changed(Change{Kind: Aborted, Record: r, Group: g})
		}
	}
	return Change{Kind: TakenOver, Shard: t.Shard}
}

func (s *State) updateShard(name string, epoch events.Position, update func(*events.ShardState)) Change {
	if !s.owns(name, epoch) {
		return Change{}
	}
	shard := s.shards[name]
	update(&shard)
	s.shards[name] = shard
	return Change{Kind: ShardChanged, Shard: name}
}

func (s *State) checkpoint(r events.Record, k *events.Checkpoint) Change {
	if k == nil || k.Through <= s.Checkpoint.Through || k.Through >= r.Position.Seq() || !slices.IsSorted(k.Trail) {
		return Change{}
	}
	// A skipped message may have been one of its pieces, and no shard must take it for its floor.
	if last, long := r.Event.(*events.CheckpointPiece); long && last.Offset > 0 && s.skipped > k.Through {
		return Change{}
	}
	s.Checkpoint, s.CheckpointAt = k, r.Position
	return Change{Kind: Checkpointed}
}
