package binlog

import (
	"encoding/binary"
	"iter"
	"slices"
	"strconv"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// Image is a row: one Cell for each column, packed. A row that does not exist
// has the empty Image.
type Image []byte

// Cell is the value of one column.
type Cell struct {
	State CellState
	// Text has the bytes of a string in its own character set; a number, date or
	// time as MySQL prints it, a TIMESTAMP in UTC; and the number of a BIT, ENUM or SET.
	Text []byte
}

// CellState says whether a Cell has a value.
type CellState uint8

// The states of a cell.
const (
	Null CellState = iota
	// Unknown is a column that the image leaves out, holds a JSON diff for, or computes.
	Unknown
	Known
)

// Append adds a cell.
func (im Image) Append(c Cell) Image {
	return append(binary.AppendUvarint(im, uint64(c.State)+uint64(len(c.Text))), c.Text...)
}

// Cut splits off the first cell.
func (im Image) Cut() (first Cell, rest Image) {
	tag, n := binary.Uvarint(im)
	if tag < uint64(Known) {
		return Cell{State: CellState(tag)}, im[n:]
	}
	end := n + int(tag) - int(Known)
	return Cell{Known, im[n:end:end]}, im[end:]
}

// Cells yields each column's index and cell.
func (im Image) Cells() iter.Seq2[int, Cell] {
	return func(yield func(int, Cell) bool) {
		for i := 0; len(im) > 0; i++ {
			var c Cell
			if c, im = im.Cut(); !yield(i, c) {
				return
			}
		}
	}
}

// Cell gives one column's cell, which is Unknown if there is no such column.
func (im Image) Cell(column int) Cell {
	for i, c := range im.Cells() {
		if i == column {
			return c
		}
	}
	return Cell{State: Unknown}
}

// packer packs the values that go-mysql and the SQL driver give.
type packer struct{ text []byte }

func (p *packer) pack(im Image, t *Table, values []any, skipped []int) Image {
	for i, value := range values {
		cell := Cell{State: Unknown}
		if c := &t.Columns[i]; !c.virtual && !slices.Contains(skipped, i) {
			cell = p.cell(c, value)
		}
		im = im.Append(cell)
	}
	return im
}

func (p *packer) cell(c *Column, value any) Cell {
	text := p.text[:0]
	switch v := value.(type) {
	case nil:
		return Cell{State: Null}
	case []byte:
		return Cell{Known, v}
	case string:
		text = append(text, v...)
		// The binlog drops the padding of a BINARY.
		for len(text) < c.padTo {
			text = append(text, 0)
		}
	case int8:
		text = c.appendInteger(text, int64(v), 8)
	case int16:
		text = c.appendInteger(text, int64(v), 16)
	case int32:
		text = c.appendInteger(text, int64(v), 32)
	case int64:
		text = c.appendInteger(text, v, 64)
	case int:
		text = c.appendInteger(text, int64(v), 64)
	case float32:
		text = strconv.AppendFloat(text, float64(v), 'g', -1, 32)
	case float64:
		text = strconv.AppendFloat(text, v, 'g', -1, 64)
	default:
		return Cell{State: Unknown}
	}
	p.text = text
	return Cell{Known, text}
}

// appendInteger takes a value that was read as signed, whatever its column is.
func (c *Column) appendInteger(text []byte, v int64, bits int) []byte {
	if !c.Unsigned {
		return strconv.AppendInt(text, v, 10)
	}
	if c.logged == mysql.MYSQL_TYPE_INT24 {
		bits = 24
	}
	return strconv.AppendUint(text, uint64(v)&(1<<bits-1), 10)
}
