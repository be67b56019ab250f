package admit

import (
	"slices"
	"strings"
)

// maxPointTokens bounds the text that fusing may repeat for each statement.
const maxPointTokens = 1024

// valueWords are never the name of a column, unless quoted.
var valueWords = strings.Fields(`NULL DEFAULT TRUE FALSE CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP
	LOCALTIME LOCALTIMESTAMP UTC_DATE UTC_TIME UTC_TIMESTAMP`)

// Point is the text of a statement that names one table, and whose effect on a
// row follows from that row and the arguments. It has one of these forms:
//
//	INSERT INTO table [(columns)] VALUES (values)
//	UPDATE table [alias] SET sets WHERE terms
//	DELETE FROM table WHERE terms
//	SELECT columns FROM table [alias] WHERE terms [LIMIT 1] [FOR UPDATE]
type Point struct {
	// Table is as written, with its alias.
	Table string
	// Head is an INSERT up to its row, or a SELECT up to its FROM.
	Head      string
	ForUpdate bool
	Values    []Fragment
	Sets      []Pair
	// Terms has what the WHERE clause joins with AND.
	Terms []Term
	// Bytes is the length of the whole text.
	Bytes int
}

// Pair is column = value.
type Pair struct {
	// Name is the column's, in lower case. Column is as written.
	Name, Column string
	Value        Fragment
}

// Term is a condition. Its Pair is set if it compares a column with one ? mark or literal.
type Term struct {
	Fragment
	Pair
}

// pointReader cuts tokens that the parser has accepted.
type pointReader struct {
	Point
	params int
}

func readPoint(st *Statement, ts tokens) *Point {
	if len(ts) > maxPointTokens || len(st.Tables) != 1 || st.Volatile != "" || st.UsesRand || st.UsesLastInsertID ||
		slices.ContainsFunc(ts[1:], spoilsPoint) {
		return nil
	}
	r, ok := new(pointReader), false
	where := ts.find(0, "WHERE")
	switch head, terms := ts[1:where], ts.from(where+1); {
	case ts[0].is("INSERT"):
		ok = r.insert(ts)
	case ts[0].is("UPDATE"):
		ok = r.update(head) && r.terms(terms)
	case ts[0].is("DELETE"):
		ok = head.at(0).is("FROM") && nameLength(head[1:]) == len(head)-1 && r.table(head[1:]) && r.terms(terms)
	case ts[0].is("SELECT"):
		ok = r.query(ts[:where]) && r.terms(r.withoutTail(terms))
	}
	if !ok {
		return nil
	}
	for _, t := range ts {
		r.Bytes += len(t.text)
	}
	return &r.Point
}

func spoilsPoint(t token) bool {
	return t.kind == tokenHint || t.is("SELECT", "TABLE", "WITH", "IGNORE", "LOW_PRIORITY", "HIGH_PRIORITY") ||
		t.isName() && (strings.EqualFold(t.name(), "sleep") || strings.EqualFold(t.name(), "benchmark"))
}

func (r *pointReader) insert(ts tokens) bool {
	row := 2 + nameLength(ts.from(2))
	if ts.at(row).is("(") {
		row = ts.find(row+1) + 1
	}
	if !ts.at(1).is("INTO") || !ts.at(row).is("VALUES", "VALUE") || !ts.at(row+1).is("(") || ts.find(row+2) != len(ts)-1 {
		return false
	}
	r.Head = splitAtParams(ts[:row+1])[0]
	for _, value := range ts[row+2 : len(ts)-1].list() {
		// In an INSERT of several rows, a column may hold what the row before left there.
		for i, t := range value {
			if t.isName() && !value.at(i+1).is("(") && !t.is(valueWords...) {
				return false
			}
		}
		r.Values = append(r.Values, r.fragment(value))
	}
	return true
}

func (r *pointReader) update(ts tokens) bool {
	set := ts.find(0, "SET")
	for _, item := range ts.from(set + 1).list() {
		n := nameLength(item)
		if n == 0 || !item.at(n).is("=") {
			return false
		}
		r.Sets = append(r.Sets, pair(item[:n], r.fragment(item[n+1:])))
	}
	return r.table(ts[:set])
}

func (r *pointReader) query(ts tokens) bool {
	from := ts.find(0, "FROM")
	for i, t := range ts[:from] {
		if !t.isName() && !t.is(",", ".") && (!t.is("*") || !ts.at(i+1).is(",", "FROM")) {
			return false
		}
	}
	r.Head = splitAtParams(ts[:from])[0]
	return r.table(ts.from(from + 1))
}

func (r *pointReader) withoutTail(ts tokens) tokens {
	if n := len(ts); ts.at(n-2).is("FOR") && ts.at(n-1).is("UPDATE") {
		ts, r.ForUpdate = ts[:n-2], true
	}
	if n := len(ts); ts.at(n-2).is("LIMIT") && ts.at(n-1).text == "1" {
		ts = ts[:n-2]
	}
	return ts
}

func (r *pointReader) table(ts tokens) bool {
	n := nameLength(ts)
	alias := ts[n:]
	if alias.at(0).is("AS") {
		alias = alias[1:]
	}
	r.Table = splitAtParams(ts)[0]
	return n > 0 && (len(alias) == 0 || len(alias) == 1 && alias[0].isName())
}

func (r *pointReader) terms(ts tokens) bool {
	if slices.ContainsFunc(ts, func(t token) bool {
		return t.is("OR", "XOR", "|", "&", "CASE", "GROUP", "HAVING", "WINDOW", "ORDER", "LIMIT", "FOR", "LOCK", "UNION", "EXCEPT", "INTERSECT")
	}) {
		return false
	}
	for len(ts) > 0 {
		end := ts.find(0, "AND", "BETWEEN")
		for open := 0; ts.at(end).is("BETWEEN") || ts.at(end).is("AND") && open > 0; end = ts.find(end+1, "AND", "BETWEEN") {
			if open--; ts[end].is("BETWEEN") {
				open += 2
			}
		}
		r.term(ts[:end])
		ts = ts.from(end + 1)
	}
	return len(r.Terms) > 0
}

func (r *pointReader) term(ts tokens) {
	var t Term
	if n := nameLength(ts); n > 0 && len(ts) == n+2 && ts[n].is("=") && !ts[0].is(valueWords...) {
		t.Pair = pair(ts[:n], newFragment(ts[n+1:], r.params))
	}
	t.Fragment = r.fragment(ts)
	r.Terms = append(r.Terms, t)
}

func (r *pointReader) fragment(ts tokens) Fragment {
	f := newFragment(ts, r.params)
	r.params = f.End
	return f
}

func pair(column tokens, value Fragment) Pair {
	return Pair{Name: strings.ToLower(column[len(column)-1].name()), Column: splitAtParams(column)[0], Value: value}
}

// nameLength counts the tokens of the name, with its qualifiers, that ts starts with.
func nameLength(ts tokens) int {
	if !ts.at(0).isName() {
		return 0
	}
	n := 1
	for ts.at(n).is(".") && ts.at(n+1).isName() {
		n += 2
	}
	return n
}
