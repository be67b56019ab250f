package admit

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// lexer splits text as MySQL and MariaDB do on a utf8mb4 connection.
type lexer struct {
	// program is set for stored code, which keeps the sql_mode of its creation.
	program, ansiQuotes, noBackslashEscapes bool

	rest   string
	out    tokens
	spaced bool
	depth  int
}

func (l *lexer) split(sql string) (tokens, error) {
	if len(sql) > MaxBytes {
		return nil, fmt.Errorf("%w: it has %d bytes, and the limit is %d", ErrTooLarge, len(sql), MaxBytes)
	}
	if !utf8.ValidString(sql) {
		return nil, errors.New("the text is not UTF-8; pass binary values as arguments")
	}
	l.rest = strings.TrimPrefix(sql, "\uFEFF")
	for l.rest != "" {
		if err := l.next(); err != nil {
			return nil, err
		}
	}
	return l.out, nil
}

func (l *lexer) next() error {
	switch s, c := l.rest, l.rest[0]; {
	case c == ' ' || '\t' <= c && c <= '\r':
		l.skip(1)
	case c == '#' || strings.HasPrefix(s, "--") && (len(s) == 2 || s[2] <= ' ' || s[2] == 0x7f):
		line, _, _ := strings.Cut(s, "\n")
		l.skip(len(line))
	case strings.HasPrefix(s, "/*"):
		return l.comment()
	case c == '`' || c == '"' && l.ansiQuotes:
		return l.quoted(tokenName, false)
	case c == '\'' || c == '"':
		return l.quoted(tokenString, !l.noBackslashEscapes)
	case c == '.':
		return l.dot()
	case isDigit(c) && !l.afterDot():
		return l.number()
	case isWordByte(c):
		return l.word()
	default:
		return l.symbol()
	}
	return nil
}

func (l *lexer) skip(n int) { l.rest, l.spaced = l.rest[n:], true }

func (l *lexer) emit(kind tokenKind, n int) {
	if len(l.out) == cap(l.out) { // append would grow a long slice in many small steps
		l.out = slices.Grow(l.out, min(max(len(l.out), 32), len(l.rest)))
	}
	l.out = append(l.out, token{text: l.rest[:n], kind: kind, spaced: l.spaced})
	l.rest, l.spaced = l.rest[n:], false
}

func (l *lexer) last() token { return l.out.at(len(l.out) - 1) }

func (l *lexer) afterDot() bool { return l.last().is(".") }

func (l *lexer) refuse(cause string) error { return fmt.Errorf("%s, near %.30q", cause, l.rest) }

func (l *lexer) comment() error {
	body, _, closed := strings.Cut(l.rest[2:], "*/")
	switch {
	case !closed:
		return l.refuse("a comment is not closed")
	case strings.HasPrefix(body, "!"), strings.HasPrefix(body, "M!"), strings.HasPrefix(body, "T!"):
		return l.refuse("servers differ on executable comments; write the SQL without the comment marks")
	case !strings.HasPrefix(body, "+"):
		l.skip(len(body) + 4)
	case planHints.MatchString(body[1:]):
		l.emit(tokenHint, len(body)+4)
	default:
		return l.refuse("only hints that choose a plan are allowed, with unquoted names")
	}
	return nil
}

var planHints = regexp.MustCompile(`(?i)^\s*(?:(?:(?:NO_)?(?:BKA|BNL|DERIVED_CONDITION_PUSHDOWN|` +
	`(?:GROUP_|JOIN_|ORDER_)?INDEX|HASH_JOIN|ICP|INDEX_MERGE|MERGE|MRR|RANGE_OPTIMIZATION|SEMIJOIN|SKIP_SCAN)|` +
	`JOIN_(?:FIXED_ORDER|ORDER|PREFIX|SUFFIX)|QB_NAME|SUBQUERY)\s*\([\w\s,@]*\)\s*)*$`)

func (l *lexer) quoted(kind tokenKind, escapes bool) error {
	s := l.rest
	for i := 1; i < len(s); i++ {
		switch {
		case s[i] == 0 && kind == tokenName:
			return l.refuse("a name holds a NUL character")
		case s[i] == '\\' && escapes, s[i] == s[0] && i+1 < len(s) && s[i+1] == s[0]:
			i++
		case s[i] == s[0]:
			l.emit(kind, i+1)
			return nil
		}
	}
	return l.refuse("a quote is not closed")
}

// dot accepts a dot only inside a number or tight between two names, because
// lexers disagree on whether a word near any other dot is a keyword.
func (l *lexer) dot() error {
	next, last := byteAt(l.rest, 1), l.last()
	afterName := !l.spaced && last.isName()
	switch {
	case isDigit(next) && !afterName:
		return l.number()
	case !afterName, isDigit(next) && !isWordByte(last.text[0]),
		!isWordByte(next) && next != '`' && next != '*' && (next != '"' || !l.ansiQuotes):
		return l.refuse("a dot must stand between two names, without spaces")
	}
	l.out[len(l.out)-1].kind = tokenName
	l.emit(tokenSymbol, 1)
	return nil
}

var (
	numberStart = regexp.MustCompile(`^(?:0x[0-9a-fA-F]+|0b[01]+|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)`)
	bitsStart   = regexp.MustCompile(`^(?:[xX]'(?:[0-9a-fA-F]{2})*'|[bB]'[01]*')`)
)

func (l *lexer) number() error {
	n := span(l.rest, isDigit)
	digits := n
	if next := byteAt(l.rest, n); next == '.' || isWordByte(next) {
		n = len(numberStart.FindString(l.rest))
	}
	switch next := byteAt(l.rest, n); {
	case next != '.' && !isWordByte(next):
		l.emit(tokenNumber, n)
	case n == digits && !strings.HasPrefix(l.rest, "0X"):
		l.emit(tokenName, span(l.rest, isWordByte))
	default:
		return l.refuse("a number runs into what follows; add a space, or quote the name with backticks")
	}
	return nil
}

func (l *lexer) word() error {
	n := span(l.rest, isWordByte)
	switch {
	case l.rest[0] == '$':
		return l.refuse("some servers read $ as a quote; quote the name with backticks")
	case n == 1 && byteAt(l.rest, 1) == '\'' && strings.ContainsAny(l.rest[:1], "xXbB"):
		if n = len(bitsStart.FindString(l.rest)); n == 0 || l.afterDot() || byteAt(l.rest, n) == '\'' {
			return l.refuse("a hexadecimal or bit literal is malformed")
		}
		l.emit(tokenNumber, n)
	case l.afterDot():
		l.emit(tokenName, n)
	default:
		l.emit(tokenWord, n)
	}
	return nil
}

func (l *lexer) symbol() error {
	switch c := l.rest[0]; {
	case c == '@':
		return l.refuse("user and system variables are not allowed, since intents share a connection")
	case strings.HasPrefix(l.rest, ":=") && !l.program, strings.HasPrefix(l.rest, "&^"), !strings.ContainsAny(l.rest[:1], "(),;:?+-*/%=<>!~^&|"):
		return l.refuse("this symbol is not allowed")
	case c == '(':
		if l.depth++; l.depth > MaxParentheses {
			return fmt.Errorf("%w: parentheses nest more than %d deep", ErrTooLarge, MaxParentheses)
		}
	case c == ')':
		if l.depth--; l.depth < 0 {
			return l.refuse("this parenthesis closes nothing")
		}
	}
	l.emit(tokenSymbol, 1)
	return nil
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWordByte(c byte) bool {
	return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c == '$' || c >= utf8.RuneSelf
}

// span gives the length of the longest prefix of s whose bytes are all ok.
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
