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
	young, old map[string]cached
	bytes      int
}

type cached struct {
	st    *Statement
	bytes int
}

var recent cache

func (c *cache) get(sql string) *Statement {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry, ok := c.young[sql]
	if !ok {
		if entry, ok = c.old[sql]; ok {
			c.store(sql, entry)
		}
	}
	return entry.st
}

func (c *cache) put(sql string, st *Statement, tokens int) {
	// An estimate: key, parts and outline each hold the text, and a token may add a summary.
	entry := cached{st, 1024 + 3*len(sql) + 32*tokens}
	c.mu.Lock()
	defer c.mu.Unlock()
	if entry.bytes <= generationBytes {
		c.store(sql, entry)
	}
}

func (c *cache) store(sql string, entry cached) {
	if c.young == nil || c.bytes+entry.bytes > generationBytes {
		c.old, c.young, c.bytes = c.young, map[string]cached{}, 0
	}
	// The caller's string may be a slice of a far larger message.
	c.young[strings.Clone(sql)] = entry
	c.bytes += entry.bytes
}
