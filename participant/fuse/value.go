package fuse

import (
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/events"
)

// KeyLetters spell, in either case, the text keys that can be told apart without the server.
const KeyLetters = "abcdefghijklmnopqrstuvwxyz0123456789_-.:@/"

const (
	maxKeyBytes = 255
	// maxDigits always fit a signed BIGINT, which is then the type of the literal.
	maxDigits = 18
)

// row names the row that the arguments pick. Rows with different names differ.
func (s *Shape) row(args []events.Value) (name string, known bool) {
	for i, part := range s.key {
		value, _ := part.Value.Constant(args)
		text, ok := part.name(value)
		if !ok || len(name)+len(text) > maxKeyBytes {
			return "", false
		}
		if i > 0 {
			text = name + "," + text
		}
		name = text
	}
	return name, s.key != nil
}

// IsPoint reports whether the statement can change nothing but the one row that it counts.
func (s *Shape) IsPoint(args []events.Value) bool {
	_, known := s.row(args)
	return known
}

func (t Type) name(v events.Value) (string, bool) {
	switch {
	case t == Integer:
		_, ok := natural(v)
		return v.Text, ok
	case t == Bytes && (v.Kind == events.KindBytes || v.Kind == events.KindString):
		return strings.TrimRight(v.Text, "\x00"), true // BINARY pads with these
	case t == Text && v.Kind == events.KindString && len(v.Text) <= maxKeyBytes:
		folded := strings.ToLower(v.Text)
		return folded, len(folded) == len(v.Text) && strings.Trim(folded, KeyLetters) == ""
	}
	return "", false
}

// natural reads a whole number in its one plain spelling. CASE can take a
// negative number for a large unsigned one, and = a long string for a DOUBLE.
func natural(v events.Value) (uint64, bool) {
	bits := 64
	if v.Kind == events.KindString {
		bits = 63
	} else if v.Kind != events.KindNumber {
		return 0, false
	}
	n, err := strconv.ParseUint(v.Text, 10, bits)
	return n, err == nil && (v.Text[0] != '0' || v.Text == "0")
}

// class tells apart the literals that a CASE could not mix without converting one.
type class struct {
	kind  events.Kind
	scale int
}

func classOf(v events.Value) (class, bool) {
	if v.Kind != events.KindNumber {
		return class{kind: v.Kind}, v.Kind != events.KindBool
	}
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(v.Text, "-"), ".")
	return class{v.Kind, len(fraction)}, len(whole) <= maxDigits && len(fraction) <= maxDigits && !strings.ContainsAny(v.Text, "eE")
}

// alike reports whether one statement can serve both lists of arguments.
func (s *Shape) alike(a, b []events.Value) bool {
	return !slices.ContainsFunc(s.sets, func(set expression) bool { return !set.alike(a, b) })
}

func (e expression) alike(a, b []events.Value) bool {
	for i := e.First; i < e.End; i++ {
		if a[i] != b[i] && !e.canPick(a[i], b[i]) {
			return false
		}
	}
	return true
}

// canPick reports whether a CASE over two values acts as each of them would.
// A string that is compared is converted by other rules if it is not a constant.
func (e expression) canPick(a, b events.Value) bool {
	one, oneKnown := classOf(a)
	other, otherKnown := classOf(b)
	return oneKnown && otherKnown && one == other &&
		(e.IsMark() || e.exact && (a.Kind == events.KindNumber || a.Kind == events.KindString && !e.Compares))
}

// GivenID is the auto-increment id of an INSERT in a fused batch, or 0 if its
// table has none. If drawn is set, the server picks it.
func (s *Shape) GivenID(args []events.Value) (id uint64, drawn bool) {
	id, drawn, _ = s.readID(args)
	return id, drawn
}

func (s *Shape) readID(args []events.Value) (id uint64, drawn, known bool) {
	if s.id == nil {
		return 0, s.target.AutoIncrement != "", true
	}
	value, constant := s.id.Constant(args)
	id, known = natural(value)
	drawn = constant && value.IsNull()
	return id, drawn, drawn || known && id > 0 && s.target.Types[s.target.AutoIncrement] == Integer
}
