// Package spill has containers that keep a bounded amount in memory, and the
// rest in temporary files that vanish with the process.
//
// Their methods return no errors. After a failure they lose data, and Err says so.
// None is safe for concurrent use.
package spill

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
)

const (
	tailLimit = 1 << 20
	readAhead = 32 << 10
)

// Buffer is a sequence of records. The zero Buffer is empty.
type Buffer struct {
	file    *os.File
	flushed int64
	tail    []byte
	err     error
}

// Add appends a copy of a record.
func (b *Buffer) Add(record []byte) {
	b.tail = AppendBytes(b.tail, record)
	b.spill()
}

func (b *Buffer) spill() {
	if len(b.tail) >= tailLimit {
		b.fail(b.flush())
		b.flushed += int64(len(b.tail))
		b.tail = b.tail[:0]
	}
}

func (b *Buffer) flush() (err error) {
	if b.file == nil {
		if b.file, err = os.CreateTemp("", "lockstep-spill-"); err != nil {
			return err
		}
		if err = os.Remove(b.file.Name()); err != nil {
			return err
		}
	}
	_, err = b.file.WriteAt(b.tail, b.flushed)
	return err
}

func (b *Buffer) fail(err error) {
	if err != nil && b.err == nil {
		b.err = fmt.Errorf("temporary file (TMPDIR chooses the folder): %w", err)
	}
}

// Size is the offset of the next record.
func (b *Buffer) Size() int64 { return b.flushed + int64(len(b.tail)) }

// Truncate drops the records that were added since Size gave size.
func (b *Buffer) Truncate(size int64) {
	b.flushed = min(b.flushed, size)
	b.tail = b.tail[:size-b.flushed]
}

// All yields the records in order. Each is valid until the next.
func (b *Buffer) All() iter.Seq[[]byte] { return b.Between(0, b.Size()) }

// Between is All for the records that were added between two calls of Size.
func (b *Buffer) Between(from, to int64) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		c := b.cursor(from, to, readAhead)
		for c.next() {
			if !yield(c.record) {
				return
			}
		}
	}
}

// read gives up to n bytes in scratch's space, and none after a failure.
func (b *Buffer) read(scratch []byte, offset int64, n int) []byte {
	n = int(min(int64(n), b.Size()-offset))
	p := slices.Grow(scratch[:0], n)[:n]
	if b.err == nil {
		_, err := b.ReadAt(p, offset)
		b.fail(err)
	}
	if b.err != nil {
		return p[:0]
	}
	return p
}

// overwrite replaces bytes that were added in one piece.
func (b *Buffer) overwrite(p []byte, offset int64) {
	if offset >= b.flushed {
		copy(b.tail[offset-b.flushed:], p)
		return
	}
	_, err := b.file.WriteAt(p, offset)
	b.fail(err)
}

// ReadAt implements io.ReaderAt.
func (b *Buffer) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset < b.flushed {
		if n, err = b.file.ReadAt(p[:min(int64(len(p)), b.flushed-offset)], offset); err != nil {
			return n, err
		}
	}
	if n < len(p) {
		n += copy(p[n:], b.tail[min(offset+int64(n)-b.flushed, int64(len(b.tail))):])
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// Err is the first failure.
func (b *Buffer) Err() error { return b.err }

// Close frees the file and empties the buffer.
func (b *Buffer) Close() {
	if b.file != nil {
		b.file.Close()
	}
	*b = Buffer{err: b.err}
}

type cursor struct {
	buffer *Buffer
	in     *bufio.Reader
	record []byte
}

func (b *Buffer) cursor(from, to int64, ahead int) *cursor {
	return &cursor{buffer: b, in: bufio.NewReaderSize(io.NewSectionReader(b, from, to-from), int(min(to-from, int64(ahead))))}
}

func (c *cursor) next() bool {
	if c.buffer.err != nil {
		return false
	}
	size, err := binary.ReadUvarint(c.in)
	if errors.Is(err, io.EOF) {
		return false
	}
	if err == nil {
		c.record = slices.Grow(c.record[:0], int(size))[:size]
		_, err = io.ReadFull(c.in, c.record)
	}
	c.buffer.fail(err)
	return err == nil
}
