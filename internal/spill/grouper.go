package spill

import (
	"bytes"
	"cmp"
	"container/heap"
	"iter"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// Grouper brings together the values that have the same key, by an external
// merge sort.
type Grouper struct {
	limit int
	arena []byte
	index []entry
	runs  Buffer
	// ends has the offset at which each sorted run ends.
	ends []int64
}

type entry struct {
	hash       uint64
	start, end uint32
}

const entrySize = 16

// NewGrouper makes a Grouper that sorts about limit bytes at a time.
func NewGrouper(limit int) *Grouper { return &Grouper{limit: limit} }

// Add adds a copy of a key and value.
func (g *Grouper) Add(key, value []byte) {
	start := len(g.arena)
	g.arena = append(AppendBytes(g.arena, key), value...)
	g.index = append(g.index, entry{xxhash.Sum64(key), uint32(start), uint32(len(g.arena))})
	if len(g.arena)+entrySize*len(g.index) >= g.limit {
		g.writeRun()
	}
}

func (g *Grouper) writeRun() {
	key := func(e entry) []byte {
		record := Fields(g.arena[e.start:])
		return record.Bytes()
	}
	slices.SortFunc(g.index, func(a, b entry) int {
		if a.hash != b.hash {
			return cmp.Compare(a.hash, b.hash)
		}
		return cmp.Or(bytes.Compare(key(a), key(b)), cmp.Compare(a.start, b.start))
	})
	for _, e := range g.index {
		g.runs.Add(g.arena[e.start:e.end])
	}
	g.ends = append(g.ends, g.runs.Size())
	g.arena, g.index = g.arena[:0], g.index[:0]
}

// All yields every key and value, each valid until the next. The values of one
// key are adjacent, in the order in which they were added.
func (g *Grouper) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		g.writeRun()
		g.arena, g.index = nil, nil
		var runs runHeap
		var start int64
		for i, end := range g.ends {
			r := &run{cursor: g.runs.cursor(start, end, min(readAhead, max(512, g.limit/len(g.ends)))), age: i}
			if start = end; r.advance() {
				heap.Push(&runs, r)
			}
		}
		for len(runs) > 0 && yield(runs[0].key, runs[0].value) {
			if runs[0].advance() {
				heap.Fix(&runs, 0)
			} else {
				heap.Pop(&runs)
			}
		}
	}
}

// Err is the first failure.
func (g *Grouper) Err() error { return g.runs.Err() }

// Close frees the file and empties the Grouper.
func (g *Grouper) Close() {
	g.runs.Close()
	g.arena, g.index, g.ends = nil, nil, nil
}

type run struct {
	*cursor
	age        int
	hash       uint64
	key, value []byte
}

func (r *run) advance() bool {
	if !r.next() {
		return false
	}
	record := Fields(r.record)
	r.key = record.Bytes()
	r.value, r.hash = record, xxhash.Sum64(r.key)
	return true
}

type runHeap []*run

func (h runHeap) Less(i, j int) bool {
	a, b := h[i], h[j]
	if a.hash != b.hash {
		return a.hash < b.hash
	}
	return cmp.Or(bytes.Compare(a.key, b.key), cmp.Compare(a.age, b.age)) < 0
}

func (h runHeap) Len() int      { return len(h) }
func (h runHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *runHeap) Push(r any)   { *h = append(*h, r.(*run)) }

func (h *runHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
