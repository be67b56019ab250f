package undo

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"regexp"
	"strconv"

	"github.com/lockstep/lockstep/internal/binlog"
)

// These bound a value and a row in a conflict's evidence, which goes into the log.
const (
	maxShown    = 200
	maxRowShown = 8000
)

type column struct {
	name, quoted, dataType, charset string
	kind                            kind
	generated, inKey                bool
	// followsRow says that the server sets it when other columns change.
	followsRow bool
	// at is its place in the binlog's images.
	at int
}

// kind says how a column's values are read, compared and written.
type kind uint8

const (
	raw kind = iota
	number
	ordinal // a number that the server shows in another way
	single
	double
	temporal
	document
)

func kindOf(dataType string) kind {
	switch dataType {
	case "tinyint", "smallint", "mediumint", "int", "bigint", "decimal":
		return number
	case "bit", "enum", "set", "year":
		return ordinal
	case "float":
		return single
	case "double":
		return double
	case "date", "time", "datetime", "timestamp":
		return temporal
	case "json":
		return document
	}
	return raw
}

// term reads the column as the binlog has it.
func (c *column) term() string {
	switch c.kind {
	case number: // without ZEROFILL
		return c.quoted + " + 0"
	case ordinal:
		return "CAST(" + c.quoted + " AS UNSIGNED)"
	case single, double: // with every digit
		return c.quoted + " + 0e0"
	}
	return c.quoted
}

func (c *column) float(cell binlog.Cell) float64 {
	bits := 64
	if c.kind == single {
		bits = 32
	}
	f, _ := strconv.ParseFloat(string(cell.Text), bits) // the server's own digits
	return f
}

// same compares a logged cell with a live one.
func (c *column) same(logged, live binlog.Cell) bool {
	switch {
	case identical(logged, live):
		return true
	case logged.State != live.State:
		return false
	case c.kind == document:
		return reflect.DeepEqual(parseDocument(logged.Text), parseDocument(live.Text))
	}
	return (c.kind == single || c.kind == double) && c.float(logged) == c.float(live)
}

func identical(a, b binlog.Cell) bool { return a.State == b.State && bytes.Equal(a.Text, b.Text) }

// opaque matches binary data in JSON, which only the server breaks into lines.
var opaque = regexp.MustCompile(`"base64:type\d+:(?:[\w+/=]|\\n)*"`)

// exactNumber is a JSON number's value, which a float64 would round beyond 2^53.
type exactNumber string

var exactNumbers = json.WithUnmarshalers(json.UnmarshalFromFunc(func(dec *jsontext.Decoder, value *any) error {
	if dec.PeekKind() != '0' {
		return errors.ErrUnsupported
	}
	text, err := dec.ReadValue()
	if exact, ok := new(big.Rat).SetString(string(text)); ok {
		*value = exactNumber(exact.String())
	}
	return err
}))

// parseDocument drops the spelling of JSON. The empty document is null, as it is to the server.
func parseDocument(text []byte) (document any) {
	text = opaque.ReplaceAllFunc(text, func(value []byte) []byte { return bytes.ReplaceAll(value, []byte(`\n`), nil) })
	if json.Unmarshal([]byte(cmp.Or(string(text), "null")), &document, exactNumbers) != nil {
		return text
	}
	return document
}

// appendValue appends the literal that stores a cell.
func (c *column) appendValue(sql []byte, cell binlog.Cell) []byte {
	switch {
	case cell.State == binlog.Null:
		return append(sql, "NULL"...)
	case c.kind == number || c.kind == ordinal:
		return append(sql, cell.Text...)
	case c.kind == single || c.kind == double:
		return strconv.AppendFloat(sql, c.float(cell), 'e', -1, 64)
	case c.kind == temporal:
		return appendQuoted(sql, cell.Text)
	}
	return appendQuoted(append(sql, "_binary"...), cell.Text)
}

// appendQuoted spares large values the doubling of hex. No UTF-8 character hides either of these bytes.
func appendQuoted(sql, text []byte) []byte {
	sql = append(sql, '\'')
	for _, b := range text {
		if b == '\'' || b == '\\' {
			sql = append(sql, '\\')
		}
		sql = append(sql, b)
	}
	return append(sql, '\'')
}

// appendMatch appends the literal that finds a cell through an index.
func (c *column) appendMatch(sql []byte, cell binlog.Cell) []byte {
	if c.kind == raw && c.charset != "" {
		return fmt.Appendf(sql, "_%s x'%x'", c.charset, cell.Text)
	}
	return c.appendValue(sql, cell)
}

func (c *column) show(cell binlog.Cell) string {
	if c.kind != raw && c.kind != document || cell.State == binlog.Null {
		return string(c.appendValue(nil, cell))
	}
	if len(cell.Text) > maxShown {
		return fmt.Sprintf("%q… of %d bytes", cell.Text[:maxShown], len(cell.Text))
	}
	return strconv.Quote(string(cell.Text))
}
