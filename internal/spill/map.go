package spill

import (
	"bytes"

	"github.com/cespare/xxhash/v2"
)

const mapSlots = 1 << 17

// Map maps keys to values. A lookup costs a read for each 131,072 entries that
// are newer, so it suits thousands of lookups a second, not millions. The zero
// Map is empty.
type Map struct {
	// newest has, for each hash, one more than the offset of its last entry.
	// Each entry links to the one before in the same way.
	newest  []int64
	entries Buffer
}

// Put sets the value of a key.
func (m *Map) Put(key, value []byte) {
	if m.newest == nil {
		m.newest = make([]int64, mapSlots)
	}
	slot := &m.newest[xxhash.Sum64(key)%mapSlots]
	link := AppendBytes(AppendUint(nil, *slot), key)
	*slot = m.entries.Size() + 1
	m.entries.Add(link)
	m.entries.Add(value)
}

// Get gives a copy of the value of a key.
func (m *Map) Get(key []byte) (value []byte, ok bool) {
	if m.newest == nil {
		return nil, false
	}
	for at := m.newest[xxhash.Sum64(key)%mapSlots]; at > 0; {
		c := m.entries.cursor(at-1, m.entries.Size(), 256)
		if !c.next() {
			break
		}
		link := Fields(c.record)
		if at = int64(link.Uint()); bytes.Equal(link.Bytes(), key) {
			ok = c.next()
			return c.record, ok
		}
	}
	return nil, false
}

// Err is the first failure.
func (m *Map) Err() error { return m.entries.Err() }

// Close frees the file and empties the map.
func (m *Map) Close() {
	m.newest = nil
	m.entries.Close()
}
