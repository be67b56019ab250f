package admit

import (
	"strings"
	"sync"
)

// generationBytes bounds each half of the cache.
const generationBytes = 16 << 20

// cache keeps two generations of statements. A hit in the old one moves to the
// young one, and the old one is dropped whole when the young one fills.
type cache struct {
	mu         sync.Mutex
	young, old map[string]*Statement
	bytes      int
}

var recent cache

func (c *cache) get(sql string) *Statement {
	c.mu.Lock()
	defer c.mu.Unlock()
	st := c.young[sql]
	if st == nil {
		if st = c.old[sql]; st != nil {
			c.store(sql, st)
		}
	}
	return st
}

func (c *cache) put(sql string, st *Statement) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.store(sql, st)
}

func (c *cache) store(sql string, st *Statement) {
	if c.young == nil || c.bytes+st.Size > generationBytes {
		c.old, c.young, c.bytes = c.young, map[string]*Statement{}, 0
	}
	// The caller's string may be a slice of a far larger message.
	c.young[strings.Clone(sql)] = st
	c.bytes += st.Size
}
