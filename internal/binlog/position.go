// Package binlog reads one schema's transactions from a MySQL or MariaDB
// server's binlog, as a replica does, and its live rows in the same form.
package binlog

import (
	"fmt"
	"path"
	"strconv"
	"strings"
)

// Position is a place in a server's binlog.
type Position struct {
	File   string
	Offset uint32
}

// firstOffset is where a file's first event starts.
const firstOffset = 4

func (p Position) String() string { return fmt.Sprintf("%s:%d", p.File, p.Offset) }

// Ordinal is a position as a number, which compares in binlog order.
type Ordinal uint64

// Ordinal packs the file's number and the offset.
func (p Position) Ordinal() Ordinal {
	file, _ := strconv.ParseUint(strings.TrimPrefix(path.Ext(p.File), "."), 10, 32)
	return Ordinal(file<<32 | uint64(p.Offset))
}

// At unpacks an ordinal of the binlog that p is in.
func (p Position) At(o Ordinal) Position {
	return Position{fmt.Sprintf("%s.%06d", strings.TrimSuffix(p.File, path.Ext(p.File)), o>>32), uint32(o)}
}
