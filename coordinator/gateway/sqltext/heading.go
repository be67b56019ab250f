package sqltext

import "strings"

// maxHeading is how much of an expression MySQL keeps as its column's name.
const maxHeading = 255

// heading keeps the names of a query's columns. A server names an expression
// after its text, so one that will reach it changed gets its old text as an alias.
type heading struct {
	open, closed bool
	// start and end bound the current item, which has that many tokens.
	start, end, tokens int
	last, beforeLast   Token
	// edits is the editor's count at the item's start. respelled is set if the shard will change the item.
	edits     int
	respelled bool
	// pending is set if the item has a CASE or INTERVAL, whose last word looks like an alias.
	pending bool
}

// follow takes each token, at its depth in parentheses, before it is rewritten. A path counts as one token.
func (h *heading) follow(t Token, depth int, out *editor) {
	switch {
	case h.closed:
	case !h.open:
		h.open = depth == 0 && t.Is("SELECT")
		h.closed = depth == 0 && t.Is("INSERT", "REPLACE", "UPDATE", "DELETE", "CREATE", "ALTER")
	case t.Kind == End, depth == 0 && t.Is(",", "FROM", "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "UNION", "EXCEPT", "INTERSECT", "INTO", "FOR", "LOCK", "WINDOW"):
		if h.changed(out) && !h.aliased() {
			out.replace(h.end, h.end, " AS "+QuoteName(Heading(out.text[h.start:h.end])))
		}
		*h = heading{open: true, closed: !t.Is(",")}
	case h.tokens == 0 && (t.Kind == Comment || isSelectOption(t)):
	default:
		if h.tokens == 0 {
			h.start, h.edits = t.Start, out.edits
		} else if gap := out.text[h.end:t.Start]; gap != "" && gap != " " {
			h.respelled = true
		}
		h.respelled = h.respelled || t.Is("?")
		h.pending = h.pending || depth == 0 && t.Is("CASE", "INTERVAL")
		h.tokens, h.beforeLast, h.last = h.tokens+1, h.last, t
	}
}

func isSelectOption(t Token) bool {
	return t.Is("ALL", "DISTINCT", "DISTINCTROW", "HIGH_PRIORITY", "STRAIGHT_JOIN", "SQL_SMALL_RESULT", "SQL_BIG_RESULT",
		"SQL_BUFFER_RESULT", "SQL_NO_CACHE", "SQL_CALC_FOUND_ROWS")
}

func (h *heading) changed(out *editor) bool {
	column := h.tokens == 1 && h.last.IsName() && !h.last.Is("CURRENT_USER") && out.text[h.end-1] != ')'
	return h.tokens > 0 && !column && (h.respelled || out.edits > h.edits)
}

// aliased tells an alias from the last operand of an expression by the token before it.
func (h *heading) aliased() bool {
	switch last, before := h.last, h.beforeLast; {
	case h.tokens < 2, !last.IsName() && last.Kind != String:
		return false
	case before.Is("AS"):
		return true
	case h.pending && last.Is("END", "MICROSECOND", "SECOND", "MINUTE", "HOUR", "DAY", "WEEK", "MONTH", "QUARTER", "YEAR", "YEAR_MONTH", "DAY_HOUR", "DAY_MINUTE",
		"DAY_SECOND", "DAY_MICROSECOND", "HOUR_MINUTE", "HOUR_SECOND", "HOUR_MICROSECOND", "MINUTE_SECOND", "MINUTE_MICROSECOND", "SECOND_MICROSECOND"):
		return false
	case before.Kind == Symbol:
		return before.Is(")", "?")
	default:
		return !before.Is("AND", "OR", "XOR", "NOT", "IS", "LIKE", "REGEXP", "RLIKE", "ESCAPE", "DIV", "MOD", "COLLATE", "BINARY", "OVER")
	}
}

// Heading is the name of the column that an expression gives.
func Heading(expression string) string {
	name := strings.ToValidUTF8(expression[:min(len(expression), maxHeading)], "")
	return strings.Map(func(r rune) rune {
		if r == 0 || r > 0xffff { // names are utf8mb3
			return '?'
		}
		return r
	}, name)
}
