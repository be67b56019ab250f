package fuse

import (
	"slices"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
)

const (
	// maxPicked bounds a batch that looks each row up in a CASE, branch by branch.
	maxPicked   = 128
	maxInserted = 512
	maxBytes    = 64 << 10
	// maxOpen bounds the search for a batch whose arguments are alike.
	maxOpen = 8
)

// Item is one statement of a round.
type Item struct {
	Shape *Shape
	Args  []events.Value
	// Alone keeps it from fusing. Tied has it run right after the item before; both must be Alone.
	Alone, Tied bool
}

// Batch is one fused statement, or else items that run one by one.
type Batch struct {
	// Items has ascending indexes.
	Items []int
	Fused bool

	bytes int
}

// Plan gives batches whose effects and results, in that order, are those of the items in theirs.
func Plan(items []Item) []*Batch {
	type place struct {
		layer int
		shape *Shape
	}
	var layers [][]*Batch
	var claims []claim
	open, taken := map[place][]*Batch{}, make(ledger, len(items))
	for i := 0; i < len(items); {
		end, fusable := unit(items, i, &claims)
		at := place{taken.place(claims), items[i].Shape}
		if at.layer == len(layers) {
			layers = append(layers, nil)
		}
		var b *Batch
		if fusable {
			open[at], b = join(open[at], items, &items[i])
		} else {
			b = new(Batch)
		}
		if b.Items == nil {
			layers[at.layer] = append(layers[at.layer], b)
		}
		for ; i < end; i++ {
			b.Items = append(b.Items, i)
		}
	}
	return slices.Concat(layers...)
}

// unit finds the end of the items that are tied to items[i], and what they claim.
func unit(items []Item, i int, claims *[]claim) (end int, fusable bool) {
	*claims, fusable = items[i].claims((*claims)[:0])
	for end = i + 1; end < len(items) && items[end].Tied; end++ {
		*claims, _ = items[end].claims(*claims)
	}
	return end, fusable
}

// join gives the item room in one of the batches, or in a new one.
func join(batches []*Batch, items []Item, it *Item) ([]*Batch, *Batch) {
	limit, search := maxPicked, maxOpen
	if it.Shape.st.Verb == admit.Insert {
		limit, search = maxInserted, 1 // rows keep their order
	}
	for _, b := range slices.Backward(batches[max(len(batches)-search, 0):]) {
		if len(b.Items) < limit && b.bytes < maxBytes && it.Shape.alike(items[b.Items[0]].Args, it.Args) {
			b.Fused, b.bytes = true, b.bytes+it.bytes()
			return batches, b
		}
	}
	b := &Batch{bytes: it.bytes()}
	return append(batches, b), b
}

// bytes estimates the text that the item adds to a fused statement.
func (it *Item) bytes() int {
	n := it.Shape.st.Point.Bytes
	for _, arg := range it.Args {
		n += len(arg.Text)
	}
	return n
}

// Unseen reports, for each item, that no later one can tell whether it ran.
func Unseen(items []Item) []bool {
	var claims []claim
	unseen, taken := make([]bool, len(items)), make(ledger, len(items))
	for i := range slices.Backward(items) {
		claims, _ = items[i].claims(claims[:0])
		unseen[i] = taken.place(claims) == 0
	}
	return unseen
}
