package admit

import (
	"strings"

	"github.com/lockstep/lockstep/events"
)

// Fragment is the text of an expression.
type Fragment struct {
	// First and End bound the arguments that its ? marks stand for.
	First, End int
	// Arithmetic says that it has only the columns of Reads, ? marks, exact
	// numbers, parentheses, + - * and, if Compares, comparisons.
	Arithmetic, Compares bool
	Reads                []string

	parts   []string
	literal *events.Value
}

func newFragment(ts tokens, first int) Fragment {
	f := Fragment{First: first, Arithmetic: true, parts: splitAtParams(ts)}
	f.End = first + len(f.parts) - 1
	for i, t := range ts {
		switch value, plain := literal(t); {
		case t.is("<", ">", "=", "!"):
			f.Compares = true
		case t.is("?", "+", "-", "*", "(", ")", "."), plain && value.Kind == events.KindNumber, ts.at(i + 1).is("."):
		case t.isName() && !ts.at(i+1).is("("):
			f.Reads = append(f.Reads, strings.ToLower(t.name()))
		default:
			f.Arithmetic = false
		}
	}
	if value, plain := literal(ts.at(0)); len(ts) == 1 && (plain || ts[0].is("NULL", "DEFAULT")) {
		f.literal = &value
	}
	return f
}

// IsMark reports whether the fragment is a lone ? mark.
func (f *Fragment) IsMark() bool { return len(f.parts) == 2 && f.parts[0] == "" && f.parts[1] == "" }

// Constant gives the value of a lone ? mark or literal. DEFAULT counts as NULL.
func (f *Fragment) Constant(args []events.Value) (events.Value, bool) {
	switch {
	case f.IsMark():
		return args[f.First], true
	case f.literal != nil:
		return *f.literal, true
	}
	return events.Value{}, false
}

// AppendSQL appends the fragment, with the statement's arguments in place of its ? marks.
func (f *Fragment) AppendSQL(dst []byte, args []events.Value) []byte {
	return f.AppendWith(dst, func(dst []byte, arg int) []byte { return AppendValue(dst, args[arg]) })
}

// AppendWith appends the fragment, and has mark append what stands for each argument.
func (f *Fragment) AppendWith(dst []byte, mark func(dst []byte, arg int) []byte) []byte {
	dst = append(dst, f.parts[0]...)
	for i, part := range f.parts[1:] {
		dst = append(mark(dst, f.First+i), part...)
	}
	return dst
}

// literal gives the argument that AppendValue spells as t, under any sql_mode, if there is one.
func literal(t token) (events.Value, bool) {
	switch {
	case t.kind == tokenNumber && len(t.text) <= longLiteral:
		if n, ok := parseNumber(t.text); ok && !n.hasExponent {
			return events.Value{Kind: events.KindNumber, Text: t.text}, true
		}
	case t.kind == tokenString && t.text[0] == '\'' && len(t.text) > 2 && !strings.Contains(t.text, `\`):
		return events.Value{Kind: events.KindString, Text: strings.ReplaceAll(t.text[1:len(t.text)-1], "''", "'")}, true
	}
	return events.Value{}, false
}
