// Package projector folds the log into state: shards and their epochs, and the
// groups that are still open. The fold is pure, so every reader of the log
// reaches the same state, and agrees on which events count.
package projector

import (
	"cmp"
	"maps"
	"slices"

	"github.com/lockstep/lockstep/events"
)

// State is the fold of the log through message Seq.
type State struct {
	Seq uint64
	// Checkpoint is the latest one, and CheckpointAt its position, or zero.
	Checkpoint   *events.Checkpoint
	CheckpointAt events.Position

	writers events.Writers
	shards  map[string]events.ShardState
	groups  map[events.Position]*Group
	// unapplied has the groups that some shard has yet to apply, and backlog is the length of all trails.
	unapplied map[events.Position]*Group
	backlog   int
	// claims has the ids of the open groups, once a reader has asked for one.
	claims map[string]*claim
	// highest is the last group's id.
	highest uint64
	// restoring skips the epoch checks that a checkpoint's events have passed.
	restoring bool
	// skipped is the last message that an operator has given up.
	skipped uint64
}

// Restore gives the state at an origin.
func Restore(origin *events.Origin) *State {
	s := &State{
		Seq:          origin.Through,
		Checkpoint:   &origin.Checkpoint,
		CheckpointAt: origin.At,
		writers:      slices.Clone(origin.Writers),
		shards:       map[string]events.ShardState{},
		groups:       map[events.Position]*Group{},
		unapplied:    map[events.Position]*Group{},
		restoring:    true,
	}
	for _, shard := range origin.Shards {
		s.shards[shard.Name] = shard
	}
	for _, record := range origin.Records {
		s.fold(record, func(Change) {})
	}
	groups := s.Groups()
	for id := range origin.Active.IDs() {
		if len(groups) > 0 {
			groups[0].ID, groups = id, groups[1:]
		}
	}
	s.restoring, s.highest = false, origin.Active.Highest
	return s
}

// Snapshot gives the checkpoint from which Restore rebuilds the state.
func (s *State) Snapshot() *events.Checkpoint {
	return &events.Checkpoint{
		Through: s.Seq, Writers: slices.Clone(s.writers), Shards: s.allShards(), Trail: trailOf(s.groups), Active: s.Active(),
	}
}

// Save gives the events that log the Snapshot.
func (s *State) Save() []events.Event {
	whole := &events.WholeCheckpoint{Checkpoint: *s.Snapshot(), Unapplied: trailOf(s.unapplied)}
	return whole.Split()
}

// Shard is what the log says of a shard. Its epoch is zero if nobody has ever
// taken it over.
func (s *State) Shard(name string) events.ShardState { return s.shards[name] }

// Shards lists the shards that have an epoch and are not retired, by name.
func (s *State) Shards() []events.ShardState {
	return slices.DeleteFunc(s.allShards(), func(shard events.ShardState) bool { return shard.Retired })
}

func (s *State) allShards() []events.ShardState {
	return slices.SortedFunc(maps.Values(s.shards), func(a, b events.ShardState) int { return cmp.Compare(a.Name, b.Name) })
}

// Group is the open group with that GTID, or nil.
func (s *State) Group(gtid events.Position) *Group { return s.groups[gtid] }

// Active gives the ids of the open groups.
func (s *State) Active() events.ActiveList {
	ids := make([]uint64, 0, len(s.groups))
	for _, g := range s.groups {
		ids = append(ids, g.ID)
	}
	slices.Sort(ids)
	return events.NewActiveList(s.highest, ids)
}

// Groups lists the open groups, oldest first.
func (s *State) Groups() []*Group { return oldestFirst(s.groups) }

// Unapplied lists the open groups that are undecided or that some shard has yet to apply, oldest first.
// They are few, while thousands of others may wait for a stream to take their messages.
func (s *State) Unapplied() []*Group { return oldestFirst(s.unapplied) }

func oldestFirst(groups map[events.Position]*Group) []*Group {
	return slices.SortedFunc(maps.Values(groups), func(a, b *Group) int { return cmp.Compare(a.GTID(), b.GTID()) })
}

// Needed is the lowest message that any reader or shard may still need.
func (s *State) Needed() uint64 {
	needed := s.Checkpoint.Needs()
	for _, shard := range s.Shards() {
		needed = min(needed, shard.Needs)
	}
	return needed
}

// Trimmable is the message below which the log may be trimmed. Nothing may while
// a shard has failed: a restored one needs more than it last said.
func (s *State) Trimmable() uint64 {
	if slices.ContainsFunc(s.Shards(), func(shard events.ShardState) bool { return shard.Failure != nil || shard.Accepted != nil }) {
		return 0
	}
	return s.Needed()
}
