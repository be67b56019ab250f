package protocol

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
)

// nth is the interactive transaction that began at n.
func nth(n int) events.Node {
	return events.Node{Party: events.Party{Began: int64(n), Key: events.Key{1, byte(n), byte(n >> 8), byte(n >> 16)}}}
}

func graphOf(edges []events.Edge) *waitGraph {
	g := &waitGraph{numbers: map[place]int{}}
	for _, edge := range edges {
		g.add("a", edge)
	}
	return g
}

// slowVictims goes from the oldest on, and takes each that has a cycle with older ones that are left.
func slowVictims(size int, edges []events.Edge) (victims []events.Party) {
	for n := range size {
		young, seen := nth(n), map[events.Node]bool{}
		for queue := []events.Node{young}; len(queue) > 0; queue = queue[1:] {
			for _, e := range edges {
				if e.From == queue[0] && !seen[e.To] && e.To.Party.Began <= int64(n) && !slices.Contains(victims, e.To.Party) {
					seen[e.To], queue = true, append(queue, e.To)
				}
			}
		}
		if seen[young] {
			victims = append(victims, young.Party)
		}
	}
	return victims
}

func TestVictimsAreTheYoungestOfTheirCycles(t *testing.T) {
	const size = 10
	random := rand.New(rand.NewPCG(1, 1))
	node := func() events.Node {
		if random.IntN(3) == 0 {
			return events.Node{Junction: 1 + random.IntN(4)}
		}
		return nth(random.IntN(size))
	}
	for range 2000 {
		var edges []events.Edge
		for range random.IntN(25) {
			if from, to := node(), node(); from != to {
				edges = append(edges, events.Edge{From: from, To: to})
			}
		}
		require.ElementsMatch(t, slowVictims(size, edges), graphOf(edges).victims(events.Party.Compare, false), "%v", edges)
	}
}

func TestASearchTakesStepsInLineWithTheGraph(t *testing.T) {
	const size = 1 << 14
	var ring, star []events.Edge
	for n := range size {
		ring = append(ring, events.Edge{From: nth((n + 1) % size), To: nth(n)})
		star = append(star, events.Edge{From: nth(n + 1), To: nth(0)}, events.Edge{From: nth(0), To: nth(n + 1)})
	}
	for _, edges := range [][]events.Edge{ring, star} {
		g := graphOf(edges)
		assert.NotEmpty(t, g.victims(events.Party.Compare, false))
		assert.Less(t, g.steps, 20*len(edges)+searchSteps)
	}
}

func TestAGraphCountsOnlyWithAllItsPages(t *testing.T) {
	now := time.Unix(0, 0)
	m := New(now, Config{Writer: 1, Origin: &events.Origin{Shards: []events.ShardState{{Name: "a"}}}})
	hear := func(serial uint64, page, from, to int) []events.Key {
		now = now.Add(time.Millisecond)
		m.HearWaits(now, &events.WaitGraph{Shard: "a", Serial: serial, Page: page, Pages: 2, Edges: []events.Edge{{From: nth(from), To: nth(to)}}})
		return m.Effects().Victims
	}
	assert.Empty(t, hear(1, 0, 1, 2))
	assert.Empty(t, hear(2, 1, 2, 1), "these pages are of different graphs")
	assert.Empty(t, hear(3, 0, 1, 2))
	assert.Equal(t, []events.Key{nth(2).Party.Key}, hear(3, 1, 2, 1))
}
