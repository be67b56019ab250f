package admit

import (
	"strings"

	"github.com/lockstep/lockstep/events"
)

// LiftQuery turns a simple query's inline values into arguments, so that texts
// which differ only in values are parsed once. It leaves any other as it is.
func LiftQuery(q *events.Query) {
	// A setting may change what a literal means.
	if len(q.Args) > 0 || len(q.Settings) > 0 || recent.get(q.SQL) != nil {
		return
	}
	head, tail := "", q.SQL
	// A result's columns are named after their text, so that must stay.
	if before, _, found := strings.Cut(q.SQL, " WHERE "); found && isPlainSelect(before) {
		head, tail = before+" ", q.SQL[len(before)+1:]
	} else if !strings.ContainsAny(q.SQL[:min(1, len(q.SQL))], "UuIiDd") {
		return
	}
	sql, args := liftLiterals(tail)
	if len(args) == 0 {
		return
	}
	if st, err := Parse(head + sql); err == nil && st.Params == len(args) && (head != "" || st.Point != nil) {
		q.SQL, q.Args = head+sql, args
	}
}

// isPlainSelect reports whether a text starts a SELECT, and surely ends outside any quote, comment or bracket.
func isPlainSelect(text string) bool {
	return strings.HasPrefix(text, "SELECT ") && !strings.ContainsAny(text, `('"/#-`) && strings.Count(text, "`")%2 == 0
}
