// Package sqltext reads a client's SQL by its tokens alone, in time and memory
// that grow with the text. It knows no grammar, so syntax that it has never met
// still reaches the server.
package sqltext

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/lockstep/lockstep/events"
)

// Scanner splits text into tokens where a server of its dialect does. A copy of one looks ahead.
type Scanner struct {
	text    string
	at      int
	dialect events.Dialect
	// running is set inside a versioned comment that the server runs, and afterDot after a dot between names.
	running, afterDot bool
}

// Scan starts at the beginning of a text.
func Scan(text string, dialect events.Dialect) Scanner { return Scanner{text: text, dialect: dialect} }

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

// Next reads a token, passing over comments.
func (s *Scanner) Next() Token {
	for {
		if t := s.next(); t.Kind < comment {
			return t
		}
	}
}

func (s *Scanner) next() Token {
	for s.at < len(s.text) && s.isSpace(s.text[s.at]) {
		s.at++
		s.afterDot = false
	}
	kind, n := s.measure(s.text[s.at:])
	t := Token{Text: s.text[s.at : s.at+n], Start: s.at, Kind: kind}
	s.at += n
	s.afterDot = kind == Symbol && t.Text == "."
	return t
}

func (s *Scanner) measure(rest string) (Kind, int) {
	if rest == "" {
		return End, 0
	}
	switch c := rest[0]; {
	case s.isWordByte(c):
		return s.word(rest)
	case c == '.' && isDigit(byteAt(rest, 1)) && (s.at == 0 || !s.isWordByte(s.text[s.at-1])):
		return Number, numberLength(rest)
	case c == '`' || c == '"' && s.dialect.ANSIQuotes:
		return s.quoted(rest, 0, Name)
	case c == '\'' || c == '"':
		return s.quoted(rest, 0, String)
	case c == '@':
		return s.variable(rest)
	case c == '#' || c == '-' && byteAt(rest, 1) == '-' && s.endsDashes(byteAt(rest, 2)):
		line, _, _ := strings.Cut(rest, "\n")
		return comment, len(line)
	case c == '/' && byteAt(rest, 1) == '*':
		return s.comment(rest)
	case c == '*' && s.running && byteAt(rest, 1) == '/':
		s.running = false
		return comment, 2
	case c == '\\' && byteAt(rest, 1) == 'N': // MariaDB's NULL
		return Number, 2
	}
	return Symbol, 1
}

func (s *Scanner) word(rest string) (Kind, int) {
	n := 0
	for n < len(rest) && s.isWordByte(rest[n]) {
		n++
	}
	if s.afterDot {
		return Name, n
	}
	if isDigit(rest[0]) {
		// A keyword may follow a fraction or an exponent with no space between.
		if number := numberLength(rest); number >= n || number > span(rest, isDigit) {
			return Number, number
		}
		if isBits(rest[:n]) {
			return Number, n
		}
		return Name, n
	}
	if byteAt(rest, n) == '.' && s.isWordByte(byteAt(rest, n+1)) {
		return Name, n
	}
	return Word, n
}

func numberLength(text string) int {
	n := span(text, isDigit)
	if byteAt(text, n) == '.' {
		n += 1 + span(text[n+1:], isDigit)
	}
	if byteAt(text, n)|0x20 != 'e' {
		return n
	}
	digits := n + 1
	if sign := byteAt(text, digits); sign == '+' || sign == '-' {
		digits++
	}
	if !isDigit(byteAt(text, digits)) {
		return n
	}
	return digits + span(text[digits:], isDigit)
}

func isBits(word string) bool {
	hex, isHex := strings.CutPrefix(word, "0x")
	bits, isBinary := strings.CutPrefix(word, "0b")
	return len(word) > 2 && (isHex && strings.Trim(hex, "0123456789abcdefABCDEF") == "" || isBinary && strings.Trim(bits, "01") == "")
}

// quoted measures up to the end of the quote that opens at an offset.
func (s *Scanner) quoted(rest string, at int, kind Kind) (Kind, int) {
	quote := rest[at]
	escapes := s.escapes(quote)
	for i := at + 1; i < len(rest); i++ {
		switch c := rest[i]; {
		case c == '\\' && escapes, c == quote && byteAt(rest, i+1) == quote:
			i++
		case c == quote:
			return kind, i + 1
		}
	}
	return Unclosed, len(rest)
}

func (s *Scanner) escapes(quote byte) bool {
	return !s.dialect.NoBackslashEscapes && (quote == '\'' || quote == '"' && !s.dialect.ANSIQuotes)
}

func (s *Scanner) variable(rest string) (Kind, int) {
	kind, n := UserVariable, 1
	if byteAt(rest, 1) == '@' {
		kind, n = SystemVariable, 2
	}
	if isQuote(byteAt(rest, n)) {
		return s.quoted(rest, n, kind)
	}
	for byteAt(rest, n) == '.' || s.isWordByte(byteAt(rest, n)) {
		n++
	}
	return kind, n
}

// comment takes only the opening of a versioned comment that is to be run.
func (s *Scanner) comment(rest string) (Kind, int) {
	kind, from := comment, 2
	if mark, runs := s.versionMark(rest); runs {
		s.running = true
		return runMark, mark
	} else if mark > 0 {
		kind, from = skipped, mark
	}
	end := strings.Index(rest[from:], "*/")
	// A versioned comment may hold a plain one.
	for kind == skipped && end >= 0 && strings.Contains(rest[from:from+end], "/*") {
		from += end + 2
		end = strings.Index(rest[from:], "*/")
	}
	if end < 0 {
		return Unclosed, len(rest)
	}
	return kind, from + end + 2
}

// versionMark gives the length of what opens a versioned comment, or 0 for a plain comment.
func (s *Scanner) versionMark(rest string) (length int, runs bool) {
	forMariaDB := s.dialect.MariaDB && strings.HasPrefix(rest, "/*M!")
	if !forMariaDB && !strings.HasPrefix(rest, "/*!") {
		return 0, false
	}
	length = strings.IndexByte(rest, '!') + 1
	digits := min(span(rest[length:], isDigit), 6)
	if digits < 5 {
		return length, true
	}
	if digits == 6 && !s.dialect.MariaDB && !s.isSpace(byteAt(rest, length+6)) {
		digits = 5
	}
	version, _ := strconv.Atoi(rest[length : length+digits]) // they are digits
	// MariaDB passes over what is meant for MySQL 5.7 and later.
	foreign := s.dialect.MariaDB && !forMariaDB && version >= 50700 && version <= 99999
	return length + digits, version <= s.dialect.Version && !foreign
}

// latin1Space is the no-break space, which is white space to a server.
const latin1Space = 0xa0

func (s *Scanner) isSpace(c byte) bool {
	return c == ' ' || '\t' <= c && c <= '\r' || c == latin1Space && s.dialect.Encoding == events.Latin1
}

func (s *Scanner) endsDashes(c byte) bool { return c <= ' ' || c == 0x7f || s.isSpace(c) }

func (s *Scanner) isWordByte(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || isDigit(c) || c == '_' || c == '$' || c >= utf8.RuneSelf && !s.isSpace(c)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isQuote(c byte) bool { return c == '`' || c == '\'' || c == '"' }

func span(s string, ok func(byte) bool) int {
	n := 0
	for n < len(s) && ok(s[n]) {
		n++
	}
	return n
}

func byteAt(s string, i int) byte {
	if i < len(s) {
		return s[i]
	}
	return 0
}
