package admit

import (
	"fmt"
	"strings"
)

// maxTokens bounds what the parser gets of a statement, as MaxBytes does for an intent's.
const maxTokens = MaxBytes

// valueList is a VALUES or IN list that is being read. An element tells the analysis
// nothing if each of its columns has had a value of the same class before.
type valueList struct {
	depth int
	// comma is the index of the token before the current element, or 0 for the first. offset is its place in the text.
	comma, offset int
	// folded is where the text of a fold that ends at comma starts, or 0.
	folded int
	seen   map[string]bool
}

// splitFolded is lexer.split, but makes one hint of each run of list elements
// that tell nothing: the server gets those as they are, and the parser does not.
func splitFolded(sql string) (tokens, error) {
	l := lexer{rest: sql}
	var lists []valueList
	for l.rest != "" {
		n, offset := len(l.out), len(sql)-len(l.rest)
		if err := l.next(); err != nil {
			return nil, err
		}
		if n > maxTokens {
			return nil, fmt.Errorf("%w: it has more than %d words and symbols, besides lists of values", ErrTooLarge, maxTokens)
		}
		top := len(lists) - 1
		switch t, before := l.out.at(n), l.out.at(n-1); {
		case t.is("(") && before.is("IN"):
			lists = append(lists, valueList{depth: l.depth})
		case t.is("(") && before.is("VALUES", "VALUE") && l.depth == 1 && top < 0 && l.out[0].is("INSERT", "REPLACE") &&
			l.out.find(0, "SELECT", "SET", "UPDATE") == len(l.out):
			lists = append(lists, valueList{})
		case top < 0 || len(l.out) == n:
		case l.depth < lists[top].depth, l.depth == lists[top].depth && t.is("SELECT", "WITH", "AS", "ON", "RETURNING", "UNION"):
			lists = lists[:top]
		case l.depth == lists[top].depth && t.is(","):
			l.out = lists[top].endElement(l.out, sql, offset)
		}
	}
	return l.out, nil
}

// endElement takes the comma that ends ts, which is at offset in sql.
func (li *valueList) endElement(ts tokens, sql string, offset int) tokens {
	last := len(ts) - 1
	if li.comma > 0 && li.tellsNothing(ts[li.comma+1:last]) {
		at := li.comma - 1
		if li.folded == 0 {
			li.folded, at = li.offset, li.comma
		}
		ts = append(ts[:at], token{kind: tokenHint, text: sql[li.folded:offset]}, ts[last])
	} else {
		li.folded = 0
	}
	li.comma, li.offset = len(ts)-1, offset
	return ts
}

func (li *valueList) tellsNothing(element tokens) bool {
	if li.seen == nil {
		li.seen = map[string]bool{}
	}
	known, column, depth := len(element) > 0, 0, 0
	class := make([]byte, 0, 64)
	for i, t := range element {
		switch {
		case t.is("?", "SELECT", "TABLE", "VALUES"):
			return false
		case t.is("("):
			depth++
		case t.is(")"):
			depth--
		}
		if class = appendClass(class, t); i < len(element)-1 && (depth != 1 || !t.is(",")) {
			continue
		}
		if class = append(class, byte(column), byte(column>>8), byte(column>>16)); !li.seen[string(class)] {
			li.seen[string(class)], known = true, false
		}
		class, column = class[:0], column+1
	}
	return known
}

// appendClass appends all that the analysis could learn from a token.
func appendClass(class []byte, t token) []byte {
	const exactDigits = 18
	bit := func(set bool) byte {
		if set {
			return 1
		}
		return 0
	}
	class = append(class, 0, byte(t.kind), bit(t.spaced))
	switch t.kind {
	case tokenNumber:
		return append(class, byte(numberKind(t.text)), bit(len(t.text) > exactDigits), bit(t.isBits()), bit(span(t.text, isDigit) == len(t.text)))
	case tokenString:
		return append(class, t.text[0], byte(textKind(t.text[1:len(t.text)-1])),
			bit(len(t.text) > longLiteral), bit(len(t.text) == 2), bit(strings.Contains(t.text, `\`)))
	default:
		return append(class, t.text...)
	}
}
