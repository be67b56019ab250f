package sqltext

import (
	"strings"

	"github.com/lockstep/lockstep/events"
)

// Cut takes the first statement off a text. The rest is empty if it holds no other.
func Cut(text string, dialect events.Dialect) (statement, rest string) {
	if strings.IndexByte(text, ';') < 0 {
		return text, ""
	}
	s := Scan(text, dialect)
	var body blocks
	compound := hasBody(s)
	for before := (Token{}); ; {
		t := s.Next()
		switch {
		case t.Kind == End:
			return text, ""
		case t.Is(";") && len(body.open) == 0 && !s.running:
			return text[:t.Start], s.afterBlanks()
		case compound:
			body.follow(before, t, &s)
		}
		before = t
	}
}

// hasBody reports whether a statement creates stored code, which has semicolons of its own.
func hasBody(s Scanner) bool {
	if !s.Accept("CREATE") {
		return false
	}
	for t := s.Next(); t.Kind != End && !t.Is(";", "TABLE", "VIEW", "INDEX"); t = s.Next() {
		if t.Is("PROCEDURE", "FUNCTION", "TRIGGER", "EVENT") {
			return true
		}
	}
	return false
}

// blocks follows the nesting of stored code. A miscount does no harm: the server
// takes DDL as one statement only, so it calls any other cut a syntax error.
type blocks struct {
	// open has true for each CASE, and false for any other block.
	open []bool
	// awaited counts the WHENs and ELSEIFs that have yet to meet their THEN. Any other THEN is an IF's.
	awaited int
}

func (b *blocks) follow(before, t Token, rest *Scanner) {
	last := len(b.open) - 1
	switch {
	case t.Kind != Word || before.Is("END") && t.Is("CASE", "LOOP", "WHILE", "REPEAT"):
	case t.Is("WHEN", "ELSEIF"):
		b.awaited++
	case t.Is("THEN") && b.awaited > 0:
		b.awaited--
	case t.Is("THEN", "CASE", "LOOP", "WHILE"), t.Is("REPEAT") && !rest.Peek().Is("("):
		b.open = append(b.open, t.Is("CASE"))
	case t.Is("BEGIN") && rest.Peek().Kind == Word && !rest.Peek().Is("FROM", "AND", "OR", "IS", "AS"):
		b.open = append(b.open, false)
	case t.Is("END") && last >= 0 && (b.open[last] || before.Is(";", "BEGIN") || rest.Peek().Is("REPEAT")):
		b.open = b.open[:last]
	}
}

// afterBlanks gives the rest of the text, or nothing if it holds no statement.
func (s Scanner) afterBlanks() string {
	rest := s.text[s.at:]
	for s.Accept(";") {
		rest = s.text[s.at:]
	}
	if s.Done() {
		return ""
	}
	return rest
}

// Versioned reports whether a text may mean different things to different releases of a server.
func Versioned(text string) bool {
	return strings.Contains(text, "/*!") || strings.Contains(text, "/*M!")
}

// Settle decides each versioned comment, so that neither a server nor a scanner that starts in
// the middle can read one otherwise. It blanks those that are not to run, and the marks of the others.
func Settle(text string, dialect events.Dialect) string {
	if !Versioned(text) {
		return text
	}
	s, out := Scan(text, dialect), []byte(text)
	var opening Token
	for t := s.next(); t.Kind != End; t = s.next() {
		switch {
		case t.Kind == skipped:
			blank(out, t)
		case t.Kind == runMark:
			blank(out, t)
			opening = t
		case t.Kind == comment && t.Text == "*/":
			blank(out, t)
		}
	}
	if s.running { // left open, it is still a syntax error
		copy(out[opening.Start:], "/*!")
	}
	return string(out)
}

func blank(text []byte, t Token) {
	copy(text[t.Start:], strings.Repeat(" ", len(t.Text)))
	if t.Start >= 2 && string(text[t.Start-2:t.Start]) == "--" { // a space would make these begin a comment
		copy(text[t.Start-1:], " -")
	}
}

// Edit replaces a piece of a text.
type Edit struct {
	Start, End int
	With       string
}

// Apply makes edits, which are in order and do not overlap.
func Apply(text string, edits []Edit) string {
	if len(edits) == 0 {
		return text
	}
	var out strings.Builder
	out.Grow(len(text) + 32*len(edits))
	copied := 0
	for _, edit := range edits {
		out.WriteString(text[copied:edit.Start])
		out.WriteString(edit.With)
		copied = edit.End
	}
	out.WriteString(text[copied:])
	return out.String()
}
