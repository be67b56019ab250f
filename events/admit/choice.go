package admit

import (
	"slices"

	"github.com/pingcap/tidb/pkg/parser/ast"
)

// maxChoices bounds the work of judging a statement. Past it, the order of rows is taken to matter.
const maxChoices = 256

// choose records that the current node may depend on the order of rows.
func (w *walker) choose(c Choice) {
	if len(w.st.Choices) > maxChoices {
		return
	}
	if len(w.st.Choices) == maxChoices {
		c = Choice{What: "a statement with so many aggregates and limits"}
	} else {
		c.KeepsCount = c.KeepsCount || w.keepsCount()
	}
	w.st.Choices = append(w.st.Choices, c)
}

// keepsCount reports whether the current node cannot change how many rows the statement returns.
func (w *walker) keepsCount() bool {
	root := w.blocks[0]
	query, ok := root.node.(*ast.SelectStmt)
	switch {
	case !ok:
		_, union := root.node.(*ast.SetOprStmt)
		return union && len(w.path) == 1
	case len(w.path) == 1, root.oneRow && query.Having == nil && (query.From != nil || query.Where == nil):
		return true
	case w.path[1] == ast.Node(query.OrderBy):
		return true
	case w.path[1] != ast.Node(query.Fields) || query.Distinct:
		return false
	}
	field, ok := w.path[2].(*ast.SelectField)
	byPosition := query.GroupBy != nil && len(root.grouped) < len(query.GroupBy.Items) && !reads(field).aggregates
	return ok && !byPosition && !root.filtered[Column{Name: field.AsName.L}]
}

// tested reports whether the current block is only the operand of EXISTS or, if orIn, of IN.
func (w *walker) tested(orIn bool) bool {
	switch w.ancestor(len(w.path) + 1 - w.block().level).(type) {
	case *ast.ExistsSubqueryExpr:
		return true
	case *ast.PatternInExpr:
		return orIn
	}
	return false
}

func (w *walker) chooseSpelling(what string, columns []Column) {
	if len(columns) > 0 && !w.tested(true) {
		w.choose(Choice{Kind: ChoiceSpelling, What: what, Columns: columns, KeepsCount: w.st.Write == nil})
	}
}

func (w *walker) limit(b *block, n *ast.SelectStmt, order []Column) {
	ordered := columnSet(order)
	unordered := func(c Column) bool { return !ordered[c] }
	switch {
	case w.tested(false):
	case n.GroupBy != nil && !n.GroupBy.Rollup && len(b.grouped) == len(n.GroupBy.Items) &&
		!slices.ContainsFunc(b.grouped, unordered):
	case n.GroupBy == nil && n.Fields != nil && !slices.ContainsFunc(n.Fields.Fields, func(f *ast.SelectField) bool {
		c := w.operand(f.Expr).Column
		return c == nil || unordered(*c)
	}):
		// Rows that tie give equal results.
		w.choose(Choice{Kind: ChoiceSpelling, What: "LIMIT", Scan: b.scan, Given: order, Columns: order})
	default:
		w.choose(Choice{What: "LIMIT", Scan: b.scan, Given: order})
	}
}

func (w *walker) limitUnknownRows(limit *ast.Limit) {
	if limit != nil && !w.tested(false) {
		w.choose(Choice{What: "LIMIT on a UNION or a query in parentheses"})
	}
}

// mergeDuplicates handles UNION, INTERSECT and EXCEPT, which keep one of several equal rows.
func (w *walker) mergeDuplicates(n *ast.SetOprSelectList) {
	merges := slices.ContainsFunc(n.Selects, func(part ast.Node) bool {
		var operator *ast.SetOprType
		switch part := part.(type) {
		case *ast.SelectStmt:
			operator = part.AfterSetOperator
		case *ast.SetOprSelectList:
			operator = part.AfterSetOperator
		}
		return operator != nil && *operator != ast.UnionAll
	})
	if merges {
		w.chooseSpelling("UNION", w.unionColumns(n))
	}
}

func (w *walker) unionColumns(n *ast.SetOprSelectList) []Column {
	var columns []Column
	for _, part := range n.Selects {
		switch part := part.(type) {
		case *ast.SelectStmt:
			columns = append(columns, output(part).all...)
		case *ast.SetOprSelectList:
			columns = append(columns, w.unionColumns(part)...)
		}
	}
	return columns
}

// perRow handles a call with a side effect, for which it matters which row comes
// when. contained says that the effect ends with the statement.
func (w *walker) perRow(what string, contained bool) {
	c := Choice{What: what}
	if len(w.blocks) == 1 && len(w.st.Choices) < maxChoices {
		switch root := w.path[0].(type) {
		case *ast.InsertStmt:
			if root.Select == nil {
				return
			}
		case *ast.SelectStmt:
			if root.From == nil {
				return
			}
			if w.path[1] == ast.Node(root.Fields) {
				c.Scan = w.block().scan
			}
		case *ast.UpdateStmt:
			if _, assigned := w.path[1].(*ast.Assignment); assigned {
				c.Scan, c.Given = w.block().scan, w.sortColumns(w.block(), orderItems(root.Order))
			}
		}
	}
	w.choose(c)
	if last := &w.st.Choices[len(w.st.Choices)-1]; !contained {
		last.KeepsCount = false
	}
}
