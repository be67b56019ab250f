package sqltext

import (
	"encoding/hex"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/go-mysql-org/go-mysql/mysql"
	"golang.org/x/text/encoding/charmap"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
)

// Version is the MySQL whose dialect is read, and versionNumber is how executable comments name it.
const (
	Version       = "8.0.40"
	versionNumber = "80040"
)

// Mode is what changes how a client's text is read.
type Mode struct{ ANSIQuotes, NoBackslashEscapes, Latin1 bool }

// Normalize cuts the first statement off text, and spells it as shards read it:
// in UTF-8, in the zero Mode, and with no comments but optimizer hints.
func Normalize(text string, mode Mode) (statement, rest string, err error) {
	s, out := Scanner{text: text, mode: mode}, editor{text: text}
	executable := false
	for before := (Token{}); ; {
		t := s.Next()
		switch {
		case t.Kind == Unclosed, executable && (t.Kind == End || t.Is(";")):
			return "", "", SyntaxError(t.Text)
		case t.Kind == End || t.Is(";"):
			return strings.Trim(out.upTo(t.Start), " \t\r\n"), s.afterBlanks(), nil
		case executable && strings.HasPrefix(text[t.Start:], "*/"):
			executable, s.at = false, t.Start+2
			out.replace(t.Start, s.at, " ")
		case t.Kind == Comment && !strings.HasPrefix(t.Text, "/*+"):
			executable = executable || opensCode(t)
			out.replace(t.Start, t.End(), " ")
			continue
		case t.Kind != Symbol:
			if spelled := mode.spell(before, t); spelled != t.Text {
				out.replace(t.Start, t.End(), spelled)
			}
		}
		before = t
	}
}

func opensCode(t Token) bool {
	return strings.HasPrefix(t.Text, "/*!") && !strings.HasSuffix(t.Text, "*/")
}

// afterBlanks gives the rest of the text, or nothing if it holds no statement.
func (s Scanner) afterBlanks() string {
	for {
		switch t := s.Next(); {
		case t.Kind == End:
			return ""
		case t.Is(";"), t.Kind == Comment && !opensCode(t):
		default:
			return s.text[t.Start:]
		}
	}
}

func (m Mode) spell(before, t Token) string {
	if t.Kind == Name && t.Text[0] == '"' {
		return QuoteName(m.Decode(unquote(t.Text, false)))
	}
	if t.Kind != String {
		return m.Decode(t.Text)
	}
	introduced := before.Kind == Word && before.Text[0] == '_'
	switch raw := !utf8.ValidString(t.Text); {
	case introduced && (raw || m.Latin1):
		return " X'" + hex.EncodeToString([]byte(unquote(t.Text, !m.NoBackslashEscapes))) + "'"
	case raw && !m.Latin1:
		return " " + string(admit.AppendBytes(nil, unquote(t.Text, !m.NoBackslashEscapes)))
	case m.NoBackslashEscapes:
		return m.Decode(strings.ReplaceAll(t.Text, `\`, `\\`))
	}
	return m.Decode(t.Text)
}

// Decode turns the client's text into UTF-8.
func (m Mode) Decode(text string) string {
	if !m.Latin1 {
		return text
	}
	var out strings.Builder
	for _, b := range []byte(text) {
		r := charmap.Windows1252.DecodeByte(b)
		if r == utf8.RuneError { // MySQL's latin1 fills the gaps of Windows-1252
			r = rune(b)
		}
		out.WriteRune(r)
	}
	return out.String()
}

func unquote(text string, escapes bool) string {
	out := make([]byte, 0, len(text))
	for i := 1; i < len(text)-1; i++ {
		c := text[i]
		if c == text[0] {
			i++
		} else if c == '\\' && escapes {
			i++
			if c = text[i]; c == '%' || c == '_' {
				out = append(out, '\\')
			} else if j := strings.IndexByte("0bnrtZ", c); j >= 0 {
				c = "\x00\b\n\r\t\x1a"[j]
			}
		}
		out = append(out, c)
	}
	return string(out)
}

// QuoteName spells a name.
func QuoteName(name string) string { return string(admit.AppendName(nil, name)) }

// Quote spells a string.
func Quote(text string) string { return string(admit.AppendString(nil, text)) }

// Literal spells a value.
func Literal(v events.Value) string { return string(admit.AppendValue(nil, v)) }

// Bind puts args in place of the ? marks of normal text.
func Bind(text string, args []events.Value) string {
	s, out := Scan(text), editor{text: text}
	for t := s.Next(); t.Kind != End && len(args) > 0; t = s.Next() {
		if t.Is("?") {
			out.replace(t.Start, t.End(), " "+spellArg(args[0])+" ")
			args = args[1:]
		}
	}
	return out.upTo(len(text))
}

// spellArg keeps a DOUBLE one, unless it is whole: some drivers send every number so, even to LIMIT.
func spellArg(v events.Value) string {
	if HasFraction(v) {
		return v.Text
	}
	return Literal(v)
}

// HasFraction reports whether an argument is a DOUBLE that a shard would bind as a DECIMAL.
func HasFraction(v events.Value) bool {
	if v.Kind != events.KindNumber || !strings.Contains(v.Text, "e") {
		return false
	}
	f, err := v.Float64()
	return err == nil && f != math.Trunc(f)
}

// CountParams counts the ? marks of normal text.
func CountParams(text string) (n int) {
	for s := Scan(text); ; {
		if t := s.Next(); t.Kind == End {
			return n
		} else if t.Is("?") {
			n++
		}
	}
}

// SyntaxError is MySQL's error for text that it cannot read.
func SyntaxError(near string) error {
	return &events.Condition{
		Level: "Error", Errno: mysql.ER_PARSE_ERROR, State: "42000",
		Message: fmt.Sprintf("You have an error in your SQL syntax near '%.80s'", near),
	}
}

// editor replaces pieces of a text from left to right, and copies nothing until it must.
type editor struct {
	text   string
	out    strings.Builder
	copied int
	edits  int
}

func (e *editor) replace(start, end int, with string) {
	e.out.WriteString(e.text[e.copied:start])
	e.out.WriteString(with)
	e.copied = end
	e.edits++
}

func (e *editor) upTo(end int) string {
	if e.edits == 0 {
		return e.text[:end]
	}
	e.replace(end, end, "")
	return e.out.String()
}
