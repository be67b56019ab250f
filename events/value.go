package events

// Kind is the type of a Value.
type Kind uint8

// The kinds of value. Their numbers are stored in the log.
const (
	KindNull Kind = iota
	KindBool
	KindNumber
	KindString
	KindBytes
)

// Value is a statement's argument or a cell of a row. The zero Value is NULL.
type Value struct {
	Kind Kind
	// Text holds "true" or "false", a JSON number exactly as written, UTF-8
	// text, or raw bytes.
	Text string
}
