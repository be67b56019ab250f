package admit

import (
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
)

// maxLabel is where the servers cut a column's name.
const maxLabel = 255

// label is the name of a column whose expression holds a ? mark.
type label struct {
	// place counts from the first column, or, after a *, back from -1 for the last.
	place int
	name  string
}

// Label calls rename for each of a result's columns that the server named after
// an argument's value, with the name that a prepared statement gives it.
func (s *Statement) Label(columns int, rename func(column int, name string)) {
	for _, l := range s.labels {
		rename((l.place+columns)%columns, l.name)
	}
}

// readLabels reads the select list of a statement that starts with one.
func readLabels(root ast.Node, ts tokens) (labels []label) {
	if union, ok := root.(*ast.SetOprStmt); ok {
		root = union.SelectList.Selects[0]
	}
	query, ok := root.(*ast.SelectStmt)
	if !ok || !ts[0].is("SELECT") {
		return nil
	}
	list := ts[1:ts.find(1, "FROM", "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "FOR", "LOCK", "UNION", "EXCEPT", "INTERSECT")]
	for list.at(0).kind == tokenHint || list.at(0).is("ALL", "DISTINCT", "DISTINCTROW") {
		list = list[1:]
	}
	fields, items := query.Fields.Fields, list.list()
	if len(items) != len(fields) {
		return nil
	}
	fromEnd := false
	for i, field := range fields {
		if field.WildCard != nil {
			// Between two stars, a column's place is unknown.
			labels, fromEnd = slices.DeleteFunc(labels, func(l label) bool { return l.place < 0 }), true
		}
		if field.AsName.O != "" || !slices.ContainsFunc(items[i], func(t token) bool { return t.is("?") }) {
			continue
		}
		name := strings.Join(splitAtParams(items[i]), "?")
		l := label{i, strings.ToValidUTF8(name[:min(len(name), maxLabel)], "")}
		if fromEnd {
			l.place -= len(fields)
		}
		labels = append(labels, l)
	}
	return labels
}
