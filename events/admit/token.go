package admit

import "strings"

type tokenKind uint8

const (
	tokenWord   tokenKind = iota // a keyword or a bare name
	tokenName                    // a quoted name, or a word next to a dot
	tokenString                  // with its quotes
	tokenNumber                  // also X'…' and B'…'
	tokenSymbol                  // one character
	tokenHint                    // /*+ … */
)

type token struct {
	text string
	kind tokenKind
	// spaced is set if white space or a comment comes before the token.
	spaced bool
}

// is reports whether the token is one of the given keywords or symbols.
func (t token) is(texts ...string) bool {
	if t.kind != tokenWord && t.kind != tokenSymbol {
		return false
	}
	for _, text := range texts {
		if len(text) == len(t.text) && strings.EqualFold(text, t.text) {
			return true
		}
	}
	return false
}

func (t token) isName() bool { return t.kind == tokenWord || t.kind == tokenName }

// isBits reports whether a number is a hexadecimal or bit literal.
func (t token) isBits() bool { return strings.ContainsAny(t.text[:min(2, len(t.text))], "xXbB") }

// name gives a word or a quoted name without its quotes.
func (t token) name() string {
	if t.kind != tokenName || isWordByte(t.text[0]) {
		return t.text
	}
	quote := t.text[:1]
	return strings.ReplaceAll(t.text[1:len(t.text)-1], quote+quote, quote)
}

type tokens []token

// at gives token i, or one that matches nothing if there is none.
func (ts tokens) at(i int) token {
	if i < 0 || i >= len(ts) {
		return token{kind: tokenSymbol, spaced: true}
	}
	return ts[i]
}

// find gives the index of the first of texts at or after i that is outside
// parentheses and CASE expressions. Failing that, it gives the index of the
// parenthesis that closes the level of i, or len(ts).
func (ts tokens) find(i int, texts ...string) int {
	for depth, cases := 0, 0; i < len(ts); i++ {
		switch t := ts[i]; {
		case depth == 0 && (t.is(")") || cases == 0 && t.is(texts...)):
			return i
		case t.is("("):
			depth++
		case t.is(")"):
			depth--
		case depth == 0 && t.is("CASE"):
			cases++
		case depth == 0 && cases > 0 && t.is("END"):
			cases--
		}
	}
	return len(ts)
}

// from gives the tokens from i on, if there are any.
func (ts tokens) from(i int) tokens { return ts[min(i, len(ts)):] }

// list cuts the tokens at each comma outside parentheses.
func (ts tokens) list() []tokens {
	var items []tokens
	for len(ts) > 0 {
		end := ts.find(0, ",")
		items, ts = append(items, ts[:end]), ts.from(end+1)
	}
	return items
}
