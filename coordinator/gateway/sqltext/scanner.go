// Package sqltext reads and rewrites a client's SQL by its tokens alone, in time
// and memory that grow with the text. The shard parses whatever it then runs.
package sqltext

import (
	"strings"
	"unicode/utf8"
)

// Kind is the type of a Token.
type Kind uint8

// The kinds of token.
const (
	End  Kind = iota
	Word      // a keyword or a bare name
	Name      // a quoted name, or a word after a dot
	String
	Number
	Variable // @name, @@name or @@scope.name
	Comment
	Symbol   // one character
	Unclosed // the rest of the text, from a quote or comment that never ends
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

// Value gives a name or string of normal text without its quotes.
func (t Token) Value() string {
	if t.Kind == String || t.Kind == Name && t.Text[0] == '`' {
		return unquote(t.Text, t.Kind == String)
	}
	return t.Text
}

// Scanner splits text into tokens. A copy of one looks ahead.
type Scanner struct {
	text string
	at   int
	mode Mode
}

// Scan reads normal text, as Normalize gives it.
func Scan(text string) Scanner { return Scanner{text: text} }

// Rest is the text from the next token on.
func (s Scanner) Rest() string { return s.text[s.Peek().Start:] }

// Peek gives the next token, and leaves it unread.
func (s Scanner) Peek() Token { return s.Next() }

// Done reports whether no token is left.
func (s Scanner) Done() bool { return s.Peek().Kind == End }

// Accept reads the given keywords or symbols if they all come next, and otherwise nothing.
func (s *Scanner) Accept(texts ...string) bool {
	ahead := *s
	for _, text := range texts {
		if !ahead.Next().Is(text) {
			return false
		}
	}
	*s = ahead
	return true
}

// AcceptAny reads the next token if it is one of the given keywords or symbols.
func (s *Scanner) AcceptAny(texts ...string) bool {
	found := s.Peek().Is(texts...)
	if found {
		s.Next()
	}
	return found
}

// Item reads up to the next comma outside parentheses, and gives that text.
func (s *Scanner) Item() string {
	start := s.at
	for depth := 0; !s.Done() && (depth > 0 || !s.Peek().Is(",")); {
		if t := s.Next(); t.Is("(") {
			depth++
		} else if t.Is(")") {
			depth--
		}
	}
	return strings.TrimSpace(s.text[start:s.at])
}

// Next reads a token.
func (s *Scanner) Next() Token {
	for s.at < len(s.text) && isSpace(s.text[s.at]) {
		s.at++
	}
	kind, n := s.measure(s.text[s.at:])
	s.at += n
	return Token{Text: s.text[s.at-n : s.at], Start: s.at - n, Kind: kind}
}

func (s *Scanner) measure(rest string) (Kind, int) {
	if rest == "" {
		return End, 0
	}
	switch c := rest[0]; {
	case isWordByte(c):
		return s.word(rest)
	case c == '`' || c == '"' && s.mode.ANSIQuotes:
		return quoted(rest, Name, false)
	case c == '\'' || c == '"':
		return quoted(rest, String, !s.mode.NoBackslashEscapes)
	case c == '@':
		return variable(rest)
	case c == '#' || strings.HasPrefix(rest, "--") && (len(rest) == 2 || rest[2] <= ' ' || rest[2] == 0x7f):
		line, _, _ := strings.Cut(rest, "\n")
		return Comment, len(line)
	case strings.HasPrefix(rest, "/*"):
		return comment(rest)
	}
	return Symbol, 1
}

func (s *Scanner) word(rest string) (Kind, int) {
	n := span(rest, isWordByte)
	digits := span(rest, isDigit)
	switch {
	case s.at > 0 && s.text[s.at-1] == '.':
		return Name, n
	case digits == n:
		return Number, span(rest, func(c byte) bool { return c == '.' || isWordByte(c) })
	}
	return Word, n
}

func quoted(rest string, kind Kind, escapes bool) (Kind, int) {
	for i := 1; i < len(rest); i++ {
		switch {
		case rest[i] == '\\' && escapes, rest[i] == rest[0] && i+1 < len(rest) && rest[i+1] == rest[0]:
			i++
		case rest[i] == rest[0]:
			return kind, i + 1
		}
	}
	return Unclosed, len(rest)
}

func variable(rest string) (Kind, int) {
	n := len(rest) - len(strings.TrimPrefix(rest[1:], "@"))
	return Variable, n + span(rest[n:], func(c byte) bool { return c == '.' || isWordByte(c) })
}

// comment takes only the opening of an executable comment that is to be run.
func comment(rest string) (Kind, int) {
	if strings.HasPrefix(rest, "/*!") {
		digits := span(rest[3:], isDigit)
		if digits < len(versionNumber) {
			return Comment, 3
		}
		if digits == len(versionNumber) && rest[3:3+digits] <= versionNumber {
			return Comment, 3 + digits
		}
	}
	if end := strings.Index(rest[2:], "*/"); end >= 0 {
		return Comment, end + 4
	}
	return Unclosed, len(rest)
}

func isSpace(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWordByte(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || isDigit(c) || c == '_' || c == '$' || c >= utf8.RuneSelf
}

func span(s string, ok func(byte) bool) int {
	n := 0
	for n < len(s) && ok(s[n]) {
		n++
	}
	return n
}
