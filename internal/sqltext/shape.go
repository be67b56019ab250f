package sqltext

import (
	"strings"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
)

// Shape spells a statement for package admit, with one sample for each class of
// value. Statements that differ only in their values are thus parsed and judged once.
func Shape(text string, dialect events.Dialect) string { return respell(text, dialect, false) }

// Plain spells a statement for package admit, with its own values.
func Plain(text string, dialect events.Dialect) string { return respell(text, dialect, true) }

func respell(text string, dialect events.Dialect, exact bool) string {
	s, out := Scan(text, dialect), make([]byte, 0, min(len(text), 512))
	// Numbers after BY or LIMIT may count rows or columns.
	counting := false
	for before, t := (Token{}), s.Next(); t.Kind != End; before, t = t, s.Next() {
		touches := t.Start == before.End()
		if !touches {
			out = append(out, ' ')
		}
		switch {
		case t.Kind == String && touches && before.Is("X", "B"):
			out = append(out, "'01'"...)
		case t.Kind == String && exact:
			out = admit.AppendString(out, strings.ToValidUTF8(s.Value(t), "?"))
		case t.Kind == String:
			out = append(out, sampleString(t.Text[1:len(t.Text)-1])...)
		case t.Kind == UserVariable || t.Kind == SystemVariable:
			out = append(out, "UUID()"...) // a value that no replay could repeat
		case t.Kind == Number && !exact && !counting:
			out = append(out, sampleNumber(t.Text)...)
		case t.IsName() && (isQuote(t.Text[0]) || !isASCII(t.Text)):
			out = admit.AppendName(out, s.Value(t))
		default:
			counting = counting || t.Is("BY", "LIMIT")
			out = append(out, t.Text...)
		}
	}
	return string(out)
}

// exactDigits is how many digits surely fit in a BIGINT.
const exactDigits = 18

func sampleString(text string) string {
	if len(text) <= exactDigits && sampleNumber(text) == "1" {
		return "'1'"
	}
	return "'x'"
}

func sampleNumber(text string) string {
	switch {
	case isBits(text):
		return "0x01"
	case span(text, isDigit) < len(text):
		return "1.5"
	case strings.Trim(text, "0") == "":
		return "0"
	case len(text) > exactDigits:
		return text
	}
	return "1"
}

func isASCII(text string) bool { return span(text, func(c byte) bool { return c < 0x80 }) == len(text) }
