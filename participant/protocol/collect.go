package protocol

import (
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
)

// A shard's ring says which ids it is sure to know. It is stored with the floor,
// in the shard itself, so it is true of any backup or replica too.
//
// When the cluster's shards are no longer those of the ring, the shard moves to
// the new one. From some message on, it copies the log's outcomes for both. It
// collects the earlier ones from the other shards' tables, a page at a time, and
// then stores the new ring. Each shard does so by itself, and vouches by its old
// ring meanwhile. One that is cut short starts again.

// collection is a move to another ring.
type collection struct {
	// ring is nil while there is no move.
	ring events.Ring
	// through is the last message whose outcomes were not copied for the ring.
	through uint64
	// sources has the shards that have more to give. The first is asked next.
	sources []source
	asking  bool
	askAt   time.Time
}

type source struct{ shard, after string }

// done reports whether only the storing of the ring is left.
func (c *collection) done() bool { return c.ring != nil && len(c.sources) == 0 }

func (m *Machine) collect() {
	c := &m.collection
	if c.asking || m.raising {
		return
	}
	if m.shardsChanged {
		m.shardsChanged = false
		m.planCollection()
	}
	if len(c.sources) == 0 || m.now.Before(c.askAt) {
		return
	}
	c.asking = true
	request := &events.PageRequest{Keeper: m.config.Shard, Ring: c.ring, Through: c.through, After: c.sources[0].after}
	m.start(Job{Kind: Collect, Source: c.sources[0].shard, Page: request})
}

func (m *Machine) planCollection() {
	old := m.floor.Ring
	// More members only take ids away, so the shard then has its share already.
	complete := slices.Contains(old, m.config.Shard) && old.Within(m.state.Ring())
	next := collection{through: m.state.Seq}
	for _, shard := range m.state.Shards() {
		known := slices.Contains(old, shard.Name)
		if complete && !known && shard.Ring == nil {
			continue // the newcomer cannot take its share yet
		}
		next.ring = append(next.ring, shard.Name)
		if shard.Name != m.config.Shard && m.state.HasIDs() && (!complete || !known && shard.Rebound) {
			next.sources = append(next.sources, source{shard: shard.Name})
		}
	}
	switch {
	case slices.Equal(next.ring, old):
		m.collection = collection{}
	case !slices.Equal(next.ring, m.collection.ring):
		m.collection = next
	}
}

func (m *Machine) collected(result Result) {
	c := &m.collection
	c.asking = false
	switch {
	case result.Err != nil:
		// A shard that is down does not keep the others' pages waiting.
		c.sources, c.askAt = append(c.sources[1:], c.sources[0]), m.now.Add(timing.ParticipantTick/2)
	case result.Next == "":
		c.sources = c.sources[1:]
	default:
		c.sources[0].after = result.Next
	}
}
