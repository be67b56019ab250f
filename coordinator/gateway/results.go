package gateway

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/relay"
)

const (
	// textCollation is utf8mb4_general_ci, which every server and driver knows, and mySQLCollation is MySQL's default.
	textCollation   = 45
	mySQLCollation  = 255
	latin1Collation = 8
	binaryCollation = 63
	// maxKeptBytes bounds a result that the gateway reads for itself.
	maxKeptBytes = 64 << 20
)

// table is a small result that the gateway makes, or reads from a shard as text.
type table struct {
	relay.Discard
	columns []*mysql.Field
	rows    [][]cell
	size    int
}

type cell struct {
	text string
	null bool
}

func cells(texts ...string) []cell {
	row := make([]cell, len(texts))
	for i, text := range texts {
		row[i].text = text
	}
	return row
}

// newTable makes one whose columns are text, but for those that are named as numbers.
func (s *session) newTable(names []string, numbers ...string) *table {
	t := new(table)
	for _, name := range names {
		column := &mysql.Field{Name: []byte(name), Type: mysql.MYSQL_TYPE_VAR_STRING, Charset: textCollation, ColumnLength: 2048}
		if slices.Contains(numbers, name) {
			column.Type, column.Charset, column.ColumnLength = mysql.MYSQL_TYPE_LONGLONG, binaryCollation, 21
			column.Flag = mysql.BINARY_FLAG | mysql.UNSIGNED_FLAG | mysql.NOT_NULL_FLAG
		} else if s.dialect.Encoding == events.Latin1 {
			column.Charset = latin1Collation
		}
		t.columns = append(t.columns, column)
	}
	return t
}

// Write implements relay.Client.
func (t *table) Write(kind relay.Kind, packet []byte) error {
	if t.size += len(packet); t.size > maxKeptBytes {
		return fmt.Errorf("the result is larger than %d MiB", maxKeptBytes>>20)
	}
	switch kind {
	case relay.Column:
		column := new(mysql.Field)
		t.columns = append(t.columns, column)
		return column.Parse(slices.Clone(packet))
	case relay.Row:
		r, row := reader{data: packet}, make([]cell, len(t.columns))
		for i := range row {
			text, null := r.text()
			row[i] = cell{string(text), null}
		}
		t.rows = append(t.rows, row)
	}
	return nil
}

func isInteger(column *mysql.Field) bool {
	switch column.Type {
	case mysql.MYSQL_TYPE_TINY, mysql.MYSQL_TYPE_SHORT, mysql.MYSQL_TYPE_INT24, mysql.MYSQL_TYPE_LONG, mysql.MYSQL_TYPE_LONGLONG:
		return true
	}
	return false
}

// answer gives a table as a request's result.
func (s *session) answer(r *request, t *table) error {
	s.send(mysql.AppendLengthEncodedInteger(s.packet(), uint64(len(t.columns))))
	for _, column := range t.columns {
		if r.binary {
			simplify(column)
		}
		s.send(append(s.packet(), column.Dump()...))
	}
	s.sendEOF(0)
	for _, row := range t.rows {
		if r.binary {
			s.send(appendBinaryRow(s.packet(), t.columns, row))
		} else {
			s.send(appendRow(s.packet(), row))
		}
	}
	r.done.Rows, r.done.FoundRows = true, uint64(len(t.rows))
	return nil
}

// simplify gives a column one of the two types that appendBinaryRow can write.
func simplify(column *mysql.Field) {
	switch column.Data = nil; {
	case isInteger(column):
		column.Type = mysql.MYSQL_TYPE_LONGLONG
	case column.Type < mysql.MYSQL_TYPE_TINY_BLOB && column.Type != mysql.MYSQL_TYPE_NEWDECIMAL:
		column.Type, column.Charset, column.Flag = mysql.MYSQL_TYPE_VAR_STRING, textCollation, 0
	}
}

func appendRow(p []byte, row []cell) []byte {
	for _, c := range row {
		if c.null {
			p = append(p, 0xfb)
		} else {
			p = appendText(p, c.text)
		}
	}
	return p
}

func appendBinaryRow(p []byte, columns []*mysql.Field, row []cell) []byte {
	firstNullBit := 8*len(p) + 10 // after the row's own header, and two bits that are unused
	p = append(p, make([]byte, (10+len(row)+7)/8)...)
	for i, c := range row {
		switch {
		case c.null:
			p[(firstNullBit+i)/8] |= 1 << ((firstNullBit + i) % 8)
		case isInteger(columns[i]):
			n, err := strconv.ParseUint(c.text, 10, 64)
			if signed, _ := strconv.ParseInt(c.text, 10, 64); err != nil {
				n = uint64(signed)
			}
			p = binary.LittleEndian.AppendUint64(p, n)
		default:
			p = appendText(p, c.text)
		}
	}
	return p
}
