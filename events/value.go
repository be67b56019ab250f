package events

import (
	"fmt"
	"strconv"
)

// Kind is the type of a Value.
type Kind uint8

// The kinds of value. Their numbers are stored in the log.
const (
	KindNull Kind = iota
	KindBool
	KindNumber
	KindString
	KindBytes
	// KindInsertID is for arguments only. Its text is the index of an earlier statement.
	KindInsertID
)

// Value is a statement's argument or a cell of a row. The zero Value is NULL.
type Value struct {
	Kind Kind
	// Text holds "true" or "false", a JSON number exactly as written, UTF-8
	// text, or raw bytes.
	Text string
}

// IsNull reports whether the value is NULL.
func (v Value) IsNull() bool { return v.Kind == KindNull }

// Int64 reads an integer, also one so large that it came as a string.
func (v Value) Int64() (int64, error) {
	n, err := strconv.ParseInt(v.Text, 10, 64)
	return n, v.explain(err, "an int64")
}

// Uint64 reads an unsigned integer, also one so large that it came as a string.
func (v Value) Uint64() (uint64, error) {
	n, err := strconv.ParseUint(v.Text, 10, 64)
	return n, v.explain(err, "a uint64")
}

// Float64 reads a number, rounding it if need be.
func (v Value) Float64() (float64, error) {
	f, err := strconv.ParseFloat(v.Text, 64)
	return f, v.explain(err, "a float64")
}

// Bool reads a boolean, which MySQL gives as 0 or 1.
func (v Value) Bool() (bool, error) {
	b, err := strconv.ParseBool(v.Text)
	return b, v.explain(err, "a bool")
}

// Bytes returns a copy of the value's text or bytes, or nil for NULL.
func (v Value) Bytes() []byte {
	if v.IsNull() {
		return nil
	}
	return []byte(v.Text)
}

func (v Value) explain(err error, want string) error {
	switch {
	case v.IsNull():
		return fmt.Errorf("NULL is not %s", want)
	case err != nil:
		return fmt.Errorf("the value is not %s: %w", want, err)
	}
	return nil
}
