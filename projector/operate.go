package projector

import (
	"slices"
	"strings"

	"github.com/lockstep/lockstep/events"
)

// operate folds the events of operators. A shard's lists are replaced and never
// changed, as copies of its state outlive the fold's next step.
func (s *State) operate(r events.Record) Change {
	switch e := r.Event.(type) {
	case *events.Barrier:
		return s.barrier(r, e)
	case *events.Enforced:
		return s.updateShard(e.Shard, e.Epoch, func(shard *events.ShardState) { enforce(shard, e.Barrier) })
	case *events.Accept:
		return s.accept(e)
	case *events.Wake:
		return s.updateKnown(e.Shard, func(*events.ShardState) {})
	case *events.Retire:
		open := slices.ContainsFunc(s.Groups(), func(g *Group) bool { return g.Part(e.Shard) != nil })
		if !open && (!e.KeepIDs || s.IDsOutlive(e.Shard)) {
			return s.updateKnown(e.Shard, func(shard *events.ShardState) { shard.Retired = true })
		}
	}
	return Change{}
}

func (s *State) updateKnown(name string, update func(*events.ShardState)) Change {
	return s.updateShard(name, s.shards[name].Epoch, update)
}

func (s *State) barrier(r events.Record, b *events.Barrier) Change {
	if b.Mode != events.Hold && b.Mode != events.Deny && b.Mode != events.Allow || slices.Contains(b.Tables, "") {
		return Change{}
	}
	tables := b.Tables
	if len(tables) == 0 {
		tables = []string{""}
	}
	return s.updateKnown(b.Shard, func(shard *events.ShardState) {
		barriers := slices.Clone(shard.Barriers)
		for _, table := range tables {
			next := events.TableBarrier{Table: table, Mode: b.Mode, At: r.Position, Since: r.Time.UnixMicro(), Note: b.Note}
			barriers = setBarrier(barriers, next, b.Lifts)
		}
		if shard.Barriers = barriers; len(barriers) == 0 {
			shard.Barriers = nil
		}
	})
}

func setBarrier(barriers []events.TableBarrier, next events.TableBarrier, lifts events.Position) []events.TableBarrier {
	switch i := FindBarrier(barriers, next.Table); {
	case next.Mode != events.Allow && i < 0:
		return append(barriers, next)
	case next.Mode != events.Allow:
		next.InForce = barriers[i].InForce // nothing gets in between the two
		barriers[i] = next
	case i >= 0 && (lifts == 0 || lifts == barriers[i].At):
		return slices.Delete(barriers, i, i+1)
	}
	return barriers
}

// FindBarrier gives the index of a table's own barrier, or -1. Case does not matter.
func FindBarrier(barriers []events.TableBarrier, table string) int {
	return slices.IndexFunc(barriers, func(b events.TableBarrier) bool { return strings.EqualFold(b.Table, table) })
}

func enforce(shard *events.ShardState, at events.Position) {
	shard.Barriers = slices.Clone(shard.Barriers)
	for i := range shard.Barriers {
		b := &shard.Barriers[i]
		b.InForce = b.InForce || b.At == at
	}
}

func (s *State) accept(a *events.Accept) Change {
	f := s.shards[a.Shard].Failure
	if f == nil || f.GTID != a.GTID || f.Code != a.Code || f.Loss != a.Loss {
		return Change{}
	}
	return s.updateKnown(a.Shard, func(shard *events.ShardState) {
		if shard.Accepted = append(slices.Clip(shard.Accepted), *a); a.Loss == events.LossDirect {
			shard.Direct, shard.EarlierDirects = nil, nil
		}
	})
}
