package projector

import (
	"slices"

	"github.com/lockstep/lockstep/events"
)

// directEpochs is for how many epochs with direct commits a shard's state keeps
// the last Direct, and so waits for the word of an owner that was deposed.
const directEpochs = 16

// direct folds a Direct in. An owner that was deposed may still finish what it
// opened, as only it knows what it has acknowledged.
func (s *State) direct(d *events.Direct) Change {
	directs := s.shards[d.Shard].Directs()
	i := slices.IndexFunc(directs, func(last events.Direct) bool { return last.Epoch == d.Epoch })
	goesOn := i >= 0 && directs[i].Open && directs[i].Mark == d.Mark
	switch {
	case !goesOn && !s.owns(d.Shard, d.Epoch):
		return Change{}
	case i >= 0:
		directs[i] = *d
	default:
		// An owner of format 1, whose events have no identity, never says more.
		needless := func(last events.Direct) bool { return (!last.Open || last.Identity == 0) && len(last.Tallies) == 0 }
		directs = append(slices.DeleteFunc(directs, needless), *d)
		directs = directs[max(len(directs)-directEpochs, 0):]
	}
	return s.updateKnown(d.Shard, func(shard *events.ShardState) {
		last := len(directs) - 1
		shard.Direct, shard.EarlierDirects = &directs[last], append([]events.Direct(nil), directs[:last]...)
	})
}
