package gateway

import (
	"context"
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/coordinator"
	"github.com/lockstep/lockstep/events"
)

const (
	// textCollation is utf8mb4_general_ci, which every server and driver knows.
	textCollation   = 45
	binaryCollation = 63
	// maxKeptBytes bounds a result that the gateway reads for itself.
	maxKeptBytes = 64 << 20
)

// stream passes a result on to the client.
type stream struct {
	*session
	started bool
	rows    uint64
}

func (o *stream) Columns(definitions [][]byte) error {
	o.started = true
	o.send(mysql.AppendLengthEncodedInteger(o.packet(), uint64(len(definitions))))
	o.sendColumns(definitions)
	return context.Cause(o.life)
}

func (o *stream) Row(packet []byte) error {
	o.rows++
	o.send(append(o.packet(), packet...))
	return o.life.Err()
}

func (s *session) sendColumns(definitions [][]byte) {
	for _, definition := range definitions {
		s.send(append(s.packet(), definition...))
	}
	if len(definitions) > 0 {
		s.sendEOF()
	}
}

// relabel gives a shard's columns the shard's name in place of its schema's.
type relabel struct {
	coordinator.Sink
	schema, shard string
}

func (l relabel) Columns(definitions [][]byte) error {
	for i, definition := range definitions {
		r := reader{data: definition}
		catalog, _ := r.text()
		if schema, _ := r.text(); string(schema) == l.schema {
			definitions[i] = append(appendText(appendText(nil, string(catalog)), l.shard), r.data...)
		}
	}
	return l.Sink.Columns(definitions)
}

// table is a small result that the gateway makes, or reads from a shard as text.
type table struct {
	definitions [][]byte
	names       []string
	rows        [][]events.Value
	kinds       []events.Kind
	size        int
}

func (t *table) Columns(definitions [][]byte) error {
	t.definitions = definitions
	for _, definition := range definitions {
		var field mysql.Field
		if err := field.Parse(definition); err != nil {
			return err
		}
		t.names, t.kinds = append(t.names, string(field.Name)), append(t.kinds, kindOf(&field))
	}
	return nil
}

func kindOf(field *mysql.Field) events.Kind {
	switch field.Type {
	case mysql.MYSQL_TYPE_TINY, mysql.MYSQL_TYPE_SHORT, mysql.MYSQL_TYPE_INT24, mysql.MYSQL_TYPE_LONG, mysql.MYSQL_TYPE_LONGLONG,
		mysql.MYSQL_TYPE_FLOAT, mysql.MYSQL_TYPE_DOUBLE, mysql.MYSQL_TYPE_NEWDECIMAL:
		return events.KindNumber
	case mysql.MYSQL_TYPE_DATE, mysql.MYSQL_TYPE_TIME, mysql.MYSQL_TYPE_DATETIME, mysql.MYSQL_TYPE_TIMESTAMP, mysql.MYSQL_TYPE_JSON:
		return events.KindString
	}
	if field.Charset == binaryCollation {
		return events.KindBytes
	}
	return events.KindString
}

func (t *table) Row(packet []byte) error {
	if t.size += len(packet); t.size > maxKeptBytes {
		return refuse("the result is larger than %d MiB", maxKeptBytes>>20)
	}
	r, row := reader{data: packet}, make([]events.Value, len(t.kinds))
	for i, kind := range t.kinds {
		if cell, null := r.text(); !null {
			row[i] = events.Value{Kind: kind, Text: string(cell)}
		}
	}
	t.rows = append(t.rows, row)
	return nil
}

// discard is a sink that keeps nothing.
type discard struct{}

func (discard) Columns([][]byte) error { return nil }
func (discard) Row([]byte) error       { return nil }

func text(s string) events.Value { return events.Value{Kind: events.KindString, Text: s} }

func number[N int | int64 | uint16 | uint32 | uint64](n N) events.Value {
	if n < 0 {
		return events.Value{Kind: events.KindNumber, Text: strconv.FormatInt(int64(n), 10)}
	}
	return events.Value{Kind: events.KindNumber, Text: strconv.FormatUint(uint64(n), 10)}
}

// answer gives a table as a request's result.
func (s *session) answer(r *request, t *table) error {
	fields, definitions := make([]mysql.Field, len(t.names)), make([][]byte, len(t.names))
	for i := range fields {
		fields[i] = s.describeColumn(t, i, r.internal)
		definitions[i] = fields[i].Dump()
	}
	err := r.sink.Columns(definitions)
	for i := 0; err == nil && i < len(t.rows); i++ {
		err = r.sink.Row(s.encodeRow(r, fields, t.rows[i]))
	}
	return err
}

// describeColumn chooses a type that holds all of a column's values.
func (s *session) describeColumn(t *table, i int, internal bool) mysql.Field {
	field := mysql.Field{Name: []byte(s.encode(t.names[i])), Type: mysql.MYSQL_TYPE_VAR_STRING, Charset: textCollation, ColumnLength: 1024}
	has := func(is func(events.Value) bool) bool {
		return slices.ContainsFunc(t.rows, func(row []events.Value) bool { return !row[i].IsNull() && is(row[i]) })
	}
	switch {
	case has(func(v events.Value) bool { return v.Kind == events.KindBytes }):
		field.Charset, field.Flag = binaryCollation, mysql.BINARY_FLAG
	case !has(func(v events.Value) bool { return v.Kind == events.KindNumber }) || has(func(v events.Value) bool { return v.Kind != events.KindNumber }):
		if s.latin1Results && !internal {
			field.Charset = latin1Collation
		}
	default:
		field.Type, field.Charset, field.Flag, field.ColumnLength = mysql.MYSQL_TYPE_LONGLONG, binaryCollation, mysql.BINARY_FLAG, 21
		if has(func(v events.Value) bool { _, err := v.Int64(); return err != nil }) {
			field.Flag |= mysql.UNSIGNED_FLAG
			if has(func(v events.Value) bool { _, err := v.Uint64(); return err != nil }) {
				field.Type, field.Flag, field.ColumnLength, field.Decimal = mysql.MYSQL_TYPE_NEWDECIMAL, mysql.BINARY_FLAG, 67, 30
			}
		}
	}
	return field
}

func (s *session) encodeRow(r *request, fields []mysql.Field, row []events.Value) (p []byte) {
	const firstNullBit = 10 // after the header's byte, and two bits that are unused
	if r.binary {
		p = make([]byte, (firstNullBit+len(row)+7)/8)
	}
	for i, v := range row {
		switch {
		case v.IsNull() && r.binary:
			p[(firstNullBit+i)/8] |= 1 << ((firstNullBit + i) % 8)
		case v.IsNull():
			p = append(p, 0xfb)
		case r.binary && fields[i].Type == mysql.MYSQL_TYPE_LONGLONG:
			n, err := v.Uint64()
			if signed, _ := v.Int64(); err != nil {
				n = uint64(signed)
			}
			p = binary.LittleEndian.AppendUint64(p, n)
		case fields[i].Charset == latin1Collation:
			p = appendText(p, s.encode(v.Text))
		default:
			p = appendText(p, v.Text)
		}
	}
	return p
}
