package protocol

import "cmp"

// window is how many intents the shards have lately managed in one round.
// Without it, slow shards would give up every new group before its halves ran.
type window struct{ limit int }

func (w *window) size() int { return cmp.Or(w.limit, maxGroupIntents) }

// split notes that a group of some size was too much.
func (w *window) split(size int) { w.limit = min(w.size(), max(size/2, 1)) }

// committed widens the window if a group has filled it.
func (w *window) committed(size int) {
	if size >= w.size() {
		w.limit = min(size+size/8+1, maxGroupIntents)
	}
}
