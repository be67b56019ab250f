package events

import (
	"iter"
	"slices"
)

// activeWindow is how many of the latest ids a bitmap may span. It keeps the
// list small when one old group stays open for long.
const activeWindow = 7168

// ActiveList is the ids of the open groups. Ids count the log's groups from 1.
type ActiveList struct {
	// Highest is the last id given out.
	Highest uint64 `json:"highest"`
	// Bit i of Bitmap, from the low bit of its first byte, is set if id Base+i is active.
	Base   uint64 `json:"base"`
	Bitmap []byte `json:"bitmap"`
	// Older has the active ids below Base.
	Older []uint64 `json:"older,omitempty"`
}

// NewActiveList packs ascending ids.
func NewActiveList(highest uint64, ids []uint64) ActiveList {
	recent, _ := slices.BinarySearch(ids, max(highest, activeWindow)-activeWindow+1)
	list := ActiveList{Highest: highest, Base: highest + 1, Older: append([]uint64(nil), ids[:recent]...)}
	if ids = ids[recent:]; len(ids) > 0 {
		list.Base, list.Bitmap = ids[0], make([]byte, (ids[len(ids)-1]-ids[0])/8+1)
	}
	for _, id := range ids {
		list.Bitmap[(id-list.Base)/8] |= 1 << ((id - list.Base) % 8)
	}
	return list
}

// IDs yields the active ids, in ascending order.
func (l ActiveList) IDs() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for _, id := range l.Older {
			if !yield(id) {
				return
			}
		}
		for i := range uint64(8 * len(l.Bitmap)) {
			if l.Bitmap[i/8]&(1<<(i%8)) != 0 && !yield(l.Base+i) {
				return
			}
		}
	}
}
