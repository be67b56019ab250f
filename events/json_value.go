package events

import (
	"encoding/base64"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

var errValueShape = errors.New(`a value must be null, a boolean, a number, a string or {"base64": "…"}, or as an argument {"insert_id": N}; send a JSON document as a string`)

// MarshalJSON writes null, a boolean, the number as it is, a string or {"base64": "…"}.
func (v Value) MarshalJSON() ([]byte, error) {
	if err := v.check(); err != nil {
		return nil, err
	}
	return v.appendJSON(make([]byte, 0, v.JSONSize())), nil
}

// UnmarshalJSON reads what MarshalJSON writes.
func (v *Value) UnmarshalJSON(data []byte) (err error) {
	r := newJSONReader(data)
	defer r.release()
	*v, err = r.value()
	return err
}

// JSONSize is the exact length of the value in an encoded intent or outcome.
func (v Value) JSONSize() int {
	switch {
	case v.Kind == KindNull:
		return len("null")
	case v.Kind == KindBytes:
		return len(`{"base64":""}`) + base64.StdEncoding.EncodedLen(len(v.Text))
	case v.isInsertID():
		return len(`{"insert_id":}`) + len(v.Text)
	case v.isLiteral():
		return len(v.Text)
	}
	return quotedSize(v.Text)
}

// appendJSON always writes valid JSON: text that does not suit its kind goes as a string.
func (v Value) appendJSON(b []byte) []byte {
	switch {
	case v.Kind == KindNull:
		return append(b, "null"...)
	case v.Kind == KindBytes:
		b = base64.StdEncoding.AppendEncode(append(b, `{"base64":"`...), []byte(v.Text))
		return append(b, `"}`...)
	case v.isInsertID():
		return append(append(append(b, `{"insert_id":`...), v.Text...), '}')
	case v.isLiteral():
		return append(b, v.Text...)
	}
	return appendQuoted(b, v.Text)
}

// check fails if appendJSON would not keep the value as it is.
func (v Value) check() error {
	switch {
	case v.Kind == KindNull, v.Kind == KindBytes, v.isLiteral(), v.isInsertID():
		return nil
	case v.Kind == KindNumber:
		return fmt.Errorf("%.40q is not a number as JSON writes them, such as -12.50", v.Text)
	case v.Kind != KindString:
		return fmt.Errorf("%.40q is not a value of kind %d", v.Text, v.Kind)
	case !utf8.ValidString(v.Text):
		return errors.New("the string is not UTF-8: send it as bytes")
	}
	return nil
}

func (v Value) isLiteral() bool {
	return v.Kind == KindNumber && isJSONNumber(v.Text) || v.Kind == KindBool && (v.Text == "true" || v.Text == "false")
}

func (v Value) isInsertID() bool { return v.Kind == KindInsertID && isJSONNumber(v.Text) }

func isJSONNumber(s string) bool {
	s = strings.TrimPrefix(s, "-")
	rest, ok := cutDigits(s)
	if !ok || s[0] == '0' && len(s)-len(rest) > 1 {
		return false
	}
	if strings.HasPrefix(rest, ".") {
		rest, ok = cutDigits(rest[1:])
	}
	if ok && len(rest) > 1 && (rest[0] == 'e' || rest[0] == 'E') {
		if rest = rest[1:]; rest[0] == '+' || rest[0] == '-' {
			rest = rest[1:]
		}
		rest, ok = cutDigits(rest)
	}
	return ok && rest == ""
}

func cutDigits(s string) (rest string, found bool) {
	n := 0
	for n < len(s) && '0' <= s[n] && s[n] <= '9' {
		n++
	}
	return s[n:], n > 0
}

// appendQuoted writes a JSON string, with U+FFFD for each byte that is not UTF-8.
func appendQuoted(b []byte, s string) []byte {
	b, _ = jsontext.AppendQuote(b, s) // the error only reports such a replacement
	return b
}

// escapeGrowth has the bytes that JSON's escape adds to each byte.
var escapeGrowth = func() (growth [256]uint8) {
	for c := range ' ' {
		growth[c] = uint8(len(`\u0000`) - 1)
	}
	for _, c := range "\"\\\b\f\n\r\t" {
		growth[c] = 1
	}
	return growth
}()

func quotedSize(s string) int {
	if !utf8.ValidString(s) {
		s = string([]rune(s)) // each bad byte becomes U+FFFD, as in the encoder
	}
	size := len(`""`) + len(s)
	for i := range len(s) {
		size += int(escapeGrowth[s[i]])
	}
	return size
}

func (r *jsonReader) value() (Value, error) {
	kind := KindBool
	switch r.dec.PeekKind() {
	case '"':
		text, err := r.unquoted()
		return Value{KindString, string(text)}, err
	case '{':
		return r.objectValue()
	case '[':
		return Value{}, errValueShape
	case 'n':
		return Value{}, r.dec.SkipValue()
	case '0':
		kind = KindNumber
	default: // a boolean, or a fault that the read reports
	}
	raw, err := r.dec.ReadValue()
	return Value{kind, string(raw)}, err
}

func (r *jsonReader) objectValue() (Value, error) {
	var v Value
	err := r.object("a value", func(name []byte) error {
		if string(name) == "insert_id" && v.IsNull() {
			statement, err := r.count("insert_id")
			v = Value{KindInsertID, strconv.FormatUint(min(statement, MaxStatements), 10)}
			return err
		}
		if string(name) != "base64" || !v.IsNull() || r.null() {
			return errValueShape
		}
		text, err := r.text("base64")
		if err != nil {
			return err
		}
		raw, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			return fmt.Errorf("%w: use the standard alphabet, with padding", err)
		}
		v = Value{KindBytes, string(raw)}
		return nil
	})
	if err == nil && v.IsNull() {
		err = errValueShape
	}
	return v, err
}

func (r *jsonReader) values(what string) ([]Value, error) {
	var values []Value
	err := r.array(what, func() error {
		v, err := r.value()
		if err != nil {
			return fmt.Errorf("%s[%d]: %w", what, len(values), err)
		}
		if values == nil {
			values = make([]Value, 0, 4)
		}
		values = append(values, v)
		return nil
	})
	return values, err
}

func appendValues(b []byte, values []Value) []byte {
	b = append(b, '[')
	for i, v := range values {
		b = v.appendJSON(appendComma(b, i))
	}
	return append(b, ']')
}

// appendComma goes before element i of an array.
func appendComma(b []byte, i int) []byte {
	if i == 0 {
		return b
	}
	return append(b, ',')
}

// valuesSize is at least the encoded length of the array.
func valuesSize(values []Value) int {
	size := len("[],")
	for _, v := range values {
		size += v.JSONSize() + len(",")
	}
	return size
}
