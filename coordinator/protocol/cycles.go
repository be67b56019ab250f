package protocol

import (
	"cmp"
	"slices"
	"sort"

	"github.com/lockstep/lockstep/events"
)

// searchSteps is about the most edges that one search follows for the second and later victims
// of its knots. The rest fall to the next search, so that no tangle can hold the coordinator up.
const searchSteps = 1 << 18

// waitGraph is the waits of all shards, joined. Its vertices are numbers.
type waitGraph struct {
	numbers  map[place]int
	vertices []waitVertex
	// round marks the vertices that a search for knots may visit, and visits counts those.
	round, visits, steps int
	stack                []int
}

// place is a node, with its shard if it is a junction.
type place struct {
	events.Node
	shard string
}

type waitVertex struct {
	// party is zero for a vertex that cannot be a victim.
	party events.Party
	next  []int
	// The rest is for Tarjan's algorithm.
	round, index, low int
	stacked           bool
}

func (g *waitGraph) add(shard string, edge events.Edge) {
	from, to := g.number(shard, edge.From), g.number(shard, edge.To)
	g.vertices[from].next = append(g.vertices[from].next, to)
}

func (g *waitGraph) number(shard string, node events.Node) int {
	at := place{Node: node}
	if node.Junction != 0 {
		at.shard = shard
	}
	n, known := g.numbers[at]
	if !known {
		n = len(g.vertices)
		g.numbers[at], g.vertices = n, append(g.vertices, waitVertex{party: node.Party})
	}
	return n
}

// victims gives parties without which no cycle is left, or only the first of each knot. A knot is some
// vertices that all wait for each other. Its first victim is the earliest party, in the given order, that has
// a cycle with earlier ones alone. So each is the last of a cycle, and none is taken that another's end would spare.
func (g *waitGraph) victims(order func(a, b events.Party) int, onlyFirst bool) (victims []events.Party) {
	all := make([]int, len(g.vertices))
	for v := range all {
		all[v] = v
	}
	knots := g.knots(all)
	first := len(knots)
	for i := 0; i < len(knots) && (i < first || g.steps < searchSteps); i++ {
		knot := knots[i]
		slices.SortFunc(knot, func(a, b int) int {
			if !g.mortal(a) || !g.mortal(b) {
				return cmp.Compare(rank(g.mortal(a)), rank(g.mortal(b)))
			}
			return order(g.vertices[a].party, g.vertices[b].party)
		})
		last := sort.Search(len(knot), func(n int) bool { return len(g.knots(knot[:n+1])) > 0 })
		victims = append(victims, g.vertices[knot[last]].party)
		if !onlyFirst {
			knots = append(knots, g.knots(slices.Delete(knot, last, last+1))...)
		}
	}
	return victims
}

func rank(late bool) int {
	if late {
		return 1
	}
	return 0
}

func (g *waitGraph) mortal(v int) bool { return g.vertices[v].party != events.Party{} }

// knots gives the strongly connected components among some vertices that have a cycle through a party.
func (g *waitGraph) knots(among []int) (knots [][]int) {
	g.round++
	for _, v := range among {
		g.vertices[v].round, g.vertices[v].index = g.round, 0
	}
	for _, v := range among {
		if g.vertices[v].index == 0 {
			knots = g.visit(v, knots)
		}
	}
	return knots
}

func (g *waitGraph) visit(n int, knots [][]int) [][]int {
	v, depth := &g.vertices[n], len(g.stack)
	g.visits++
	g.steps += len(v.next)
	v.index, v.low, v.stacked = g.visits, g.visits, true
	g.stack = append(g.stack, n)
	for _, next := range v.next {
		switch w := &g.vertices[next]; {
		case w.round != g.round:
		case w.index == 0:
			knots = g.visit(next, knots)
			v.low = min(v.low, w.low)
		case w.stacked:
			v.low = min(v.low, w.index)
		}
	}
	if v.low != v.index {
		return knots
	}
	component := g.stack[depth:]
	g.stack = g.stack[:depth]
	for _, member := range component {
		g.vertices[member].stacked = false
	}
	if len(component) > 1 && slices.ContainsFunc(component, g.mortal) {
		knots = append(knots, slices.Clone(component))
	}
	return knots
}
