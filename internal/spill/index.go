package spill

import (
	"encoding/binary"
	"iter"
	"sort"
)

const (
	keySize   = 8
	pageSlots = 128
)

// Index maps keys, which arrive in ascending order, to values that may change.
// V must have a fixed size, as encoding/binary means it. The zero Index is empty.
type Index[V any] struct {
	slots Buffer
	// firsts has the first key of each page.
	firsts []uint64
	page   []byte
}

func (x *Index[V]) slotSize() int { return keySize + binary.Size(new(V)) }

func (x *Index[V]) encode(key uint64, value *V) []byte {
	slot, err := binary.Append(binary.LittleEndian.AppendUint64(x.page[:0], key), binary.LittleEndian, value)
	x.slots.fail(err)
	x.page = slot
	return slot
}

func (x *Index[V]) decode(slot []byte) (key uint64, value V) {
	_, err := binary.Decode(slot[keySize:], binary.LittleEndian, &value)
	x.slots.fail(err)
	return binary.LittleEndian.Uint64(slot), value
}

// Add adds a key that is above all others.
func (x *Index[V]) Add(key uint64, value V) {
	if x.slots.Size()%int64(pageSlots*x.slotSize()) == 0 {
		x.firsts = append(x.firsts, key)
	}
	x.slots.tail = append(x.slots.tail, x.encode(key, &value)...)
	x.slots.spill()
}

// seek gives the offset of the first slot whose key is at least key, and that
// slot if it has this very key.
func (x *Index[V]) seek(key uint64) (offset int64, slot []byte) {
	page := sort.Search(len(x.firsts), func(i int) bool { return x.firsts[i] > key }) - 1
	if page < 0 {
		return 0, nil
	}
	size := x.slotSize()
	offset = int64(page * pageSlots * size)
	x.page = x.slots.read(x.page, offset, pageSlots*size)
	keyAt := func(i int) uint64 { return binary.LittleEndian.Uint64(x.page[i*size:]) }
	count := len(x.page) / size
	i := sort.Search(count, func(i int) bool { return keyAt(i) >= key })
	if i < count && keyAt(i) == key {
		slot = x.page[i*size:][:size]
	}
	return offset + int64(i*size), slot
}

// Get gives the value of a key.
func (x *Index[V]) Get(key uint64) (value V, ok bool) {
	_, slot := x.seek(key)
	if slot != nil {
		_, value = x.decode(slot)
	}
	return value, slot != nil
}

// Update changes the value of a key, if there is one. The change must not use the Index.
func (x *Index[V]) Update(key uint64, change func(*V)) {
	if offset, slot := x.seek(key); slot != nil {
		_, value := x.decode(slot)
		change(&value)
		x.slots.overwrite(x.encode(key, &value), offset)
	}
}

// From yields the keys from one on, in order. The loop may Update a key that it has been given.
func (x *Index[V]) From(key uint64) iter.Seq2[uint64, V] {
	return func(yield func(uint64, V) bool) {
		size := x.slotSize()
		var page []byte
		for offset, _ := x.seek(key); offset < x.slots.Size() && x.Err() == nil; offset += int64(len(page)) {
			page = x.slots.read(page, offset, pageSlots*size)
			for at := 0; at < len(page); at += size {
				if !yield(x.decode(page[at:][:size])) {
					return
				}
			}
		}
	}
}

// Err is the first failure.
func (x *Index[V]) Err() error { return x.slots.Err() }

// Close frees the file and empties the Index.
func (x *Index[V]) Close() {
	x.firsts = nil
	x.slots.Close()
}
