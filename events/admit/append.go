package admit

import (
	"strings"

	"github.com/lockstep/lockstep/events"
)

// AppendSQL appends the statement with args in place of its ? marks. args must
// have Params values. The text is for a utf8mb4 connection whose sql_mode has
// neither NO_BACKSLASH_ESCAPES nor ANSI_QUOTES.
func (s *Statement) AppendSQL(dst []byte, args []events.Value) []byte {
	dst = append(dst, s.parts[0]...)
	for i, part := range s.parts[1:] {
		dst = append(AppendValue(dst, args[i]), part...)
	}
	return dst
}

// AppendValue appends an argument as a literal, for the same connections as AppendSQL.
func AppendValue(dst []byte, v events.Value) []byte {
	switch v.Kind {
	case events.KindNull:
		return append(dst, "NULL"...)
	case events.KindBool:
		if v.Text == "true" {
			return append(dst, "TRUE"...)
		}
		return append(dst, "FALSE"...)
	case events.KindBytes:
		return AppendBytes(dst, v.Text)
	case events.KindNumber:
		if n, ok := parseNumber(v.Text); ok {
			return n.appendTo(dst)
		}
	case events.KindString:
	}
	return AppendString(dst, v.Text)
}

// AppendString appends s as a string literal, for the same connections as AppendSQL.
func AppendString(dst []byte, s string) []byte {
	dst = append(dst, '\'')
	start := 0
	for i := range len(s) {
		switch s[i] {
		case '\'', '\\':
			dst, start = append(dst, s[start:i+1]...), i // the next piece repeats the byte
		case 0:
			dst, start = append(append(dst, s[start:i]...), `\0`...), i+1
		}
	}
	return append(append(dst, s[start:]...), '\'')
}

// AppendName appends s as a quoted name.
func AppendName(dst []byte, s string) []byte {
	return append(append(append(dst, '`'), strings.ReplaceAll(s, "`", "``")...), '`')
}

// AppendBytes appends s as a binary string literal.
func AppendBytes(dst []byte, s string) []byte {
	const digits = "0123456789abcdef"
	dst = append(dst, "_binary X'"...)
	for i := range len(s) {
		dst = append(dst, digits[s[i]>>4], digits[s[i]&15])
	}
	return append(dst, '\'')
}
