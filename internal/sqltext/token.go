package sqltext

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
)

// Kind is the type of a Token.
type Kind uint8

// The kinds of token.
const (
	End  Kind = iota
	Word      // a keyword or a bare name
	Name      // a quoted name, or a word that touches a dot
	String
	Number
	UserVariable   // @name
	SystemVariable // @@name or @@scope.name
	Symbol         // one character
	Unclosed       // the rest of the text, from a quote or comment that never ends

	comment
	// runMark opens a versioned comment that the server runs, and skipped is a whole one that it does not.
	runMark
	skipped
)

// Token is a piece of text.
type Token struct {
	Text  string
	Start int
	Kind  Kind
}

// End is the offset of what follows the token.
func (t Token) End() int { return t.Start + len(t.Text) }

// Is reports whether the token is one of the given keywords or symbols.
func (t Token) Is(texts ...string) bool {
	if t.Kind != Word && t.Kind != Symbol {
		return false
	}
	for _, text := range texts {
		if len(text) == len(t.Text) && strings.EqualFold(text, t.Text) {
			return true
		}
	}
	return false
}

// IsName reports whether the token could name something.
func (t Token) IsName() bool { return t.Kind == Word || t.Kind == Name }

// Value gives a name or a string without its quotes. A name is in UTF-8, and a variable's in lower case.
func (s *Scanner) Value(t Token) string {
	switch t.Kind {
	case String:
		return unquote(t.Text, !s.dialect.NoBackslashEscapes)
	case Word, Name:
		return s.name(t.Text)
	case UserVariable:
		return strings.ToLower(s.name(t.Text[1:]))
	case SystemVariable:
		return strings.ToLower(s.name(t.Text[2:]))
	}
	return t.Text
}

func (s *Scanner) name(text string) string {
	if text != "" && isQuote(text[0]) {
		text = unquote(text, s.escapes(text[0]))
	}
	if s.dialect.Encoding == events.Latin1 {
		text, _ = charmap.Windows1252.NewDecoder().String(text) // every byte has a meaning
	}
	return text
}

func unquote(text string, escapes bool) string {
	inner := text[1 : len(text)-1]
	if strings.IndexByte(inner, text[0]) < 0 && strings.IndexByte(inner, '\\') < 0 {
		return inner
	}
	out := make([]byte, 0, len(inner))
	for i := 0; i < len(inner); i++ {
		c := inner[i]
		if c == text[0] {
			i++
		} else if c == '\\' && escapes {
			i++
			c = inner[i]
			if c == '%' || c == '_' {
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

// Quote spells UTF-8 text so that it means the same in every sql_mode and character set.
func Quote(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r >= utf8.RuneSelf || r == '\'' || r == '\\' }) {
		return fmt.Sprintf("_utf8mb4 X'%x'", text)
	}
	return "'" + text + "'"
}

// SyntaxError is MySQL's error for text that it cannot read.
func SyntaxError(near string) error {
	return &events.Condition{
		Level: "Error", Errno: 1064, State: "42000",
		Message: fmt.Sprintf("You have an error in your SQL syntax near '%.80s'", near),
	}
}
