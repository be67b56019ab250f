package admit

import (
	"slices"

	"github.com/pingcap/tidb/pkg/parser/ast"
)

// block is a query or a write whose parts are being visited.
type block struct {
	node ast.Node
	with *ast.WithClause
	// level is the node's index in the walker's path.
	level int
	// scan is filled in on leaving, when the block's own CTEs are in scope.
	scan *Scan
	// The rest is for a SELECT.
	oneRow bool
	// groups says that it selects columns beside aggregates, or has a GROUP BY.
	groups  bool
	grouped []Column
	aliases map[string]ast.ExprNode
	// filtered has the names that HAVING and GROUP BY read.
	filtered map[Column]bool
}

func (w *walker) enterBlock(n ast.Node, with *ast.WithClause) {
	b := &block{node: n, with: with, level: len(w.path) - 1, scan: new(Scan)}
	if query, ok := n.(*ast.SelectStmt); ok {
		b.oneRow, b.aliases = oneRow(query), map[string]ast.ExprNode{}
		for _, field := range fields(query) {
			if field.AsName.L != "" {
				b.aliases[field.AsName.L] = field.Expr
			}
		}
		list := output(query)
		b.groups = query.GroupBy != nil || list.aggregates && len(list.ungrouped) > 0
		var filters []Column
		if query.GroupBy != nil {
			b.grouped, filters = w.sortColumns(b, query.GroupBy.Items), reads(query.GroupBy).all
		}
		if query.Having != nil {
			filters = append(filters, reads(query.Having).all...)
		}
		b.filtered = columnSet(filters)
	}
	w.blocks = append(w.blocks, b)
}

func (w *walker) block() *block { return w.blocks[len(w.blocks)-1] }

func (w *walker) leaveBlock(b *block) (err error) {
	switch n := b.node.(type) {
	case *ast.SelectStmt:
		w.leaveSelect(b, n)
	case *ast.SetOprStmt:
		w.limitUnknownRows(n.Limit)
	case *ast.SetOprSelectList:
		w.limitUnknownRows(n.Limit)
		w.mergeDuplicates(n)
	case *ast.InsertStmt:
		w.leaveInsert(b, n)
	case *ast.UpdateStmt:
		err = w.leaveUpdate(b, n)
	case *ast.DeleteStmt:
		err = w.leaveDelete(b, n)
	}
	if b.with != nil {
		for _, cte := range b.with.CTEs {
			w.ctes[cte.Name.O] = max(w.ctes[cte.Name.O]-1, 0)
		}
	}
	return err
}

func (w *walker) leaveSelect(b *block, n *ast.SelectStmt) {
	w.describe(b.scan, n.From, n.Where)
	if n.Kind == ast.SelectStmtKindValues {
		b.scan.Sources = []Source{{}}
	}
	list := output(n)
	if list.aggregates || n.GroupBy != nil {
		w.group(b, n, list)
	}
	if n.Distinct {
		w.chooseSpelling("DISTINCT", list.all)
	}
	order := w.sortColumns(b, orderItems(n.OrderBy))
	if n.Limit != nil && !b.oneRow {
		w.limit(b, n, order)
	}
	if _, inserted := w.ancestor(1).(*ast.InsertStmt); inserted {
		w.st.Write.From, w.st.Write.Order, w.st.Write.Selected = b.scan, order, w.selected(n)
		if b.oneRow {
			w.st.Write.From = new(Scan)
		}
	}
}

func (w *walker) selected(n *ast.SelectStmt) []Operand {
	var list []Operand
	for _, field := range fields(n) {
		o := w.operand(field.Expr)
		if field.WildCard != nil {
			o = Operand{Kind: OperandColumn, Column: &Column{Table: field.WildCard.Table.O, Name: "*"}}
		}
		list = append(list, o)
	}
	return list
}

// oneRow reports whether a query gives at most one row, whatever the tables hold.
func oneRow(n *ast.SelectStmt) bool {
	return n.Kind == ast.SelectStmtKindSelect && n.GroupBy == nil && (n.From == nil || output(n).aggregates)
}

func fields(n *ast.SelectStmt) []*ast.SelectField {
	if n.Fields == nil {
		return nil
	}
	return n.Fields.Fields
}

func orderItems(n *ast.OrderByClause) []*ast.ByItem {
	if n == nil {
		return nil
	}
	return n.Items
}

// sortColumns gives the items that are plain columns, seeing through aliases and positions.
func (w *walker) sortColumns(b *block, items []*ast.ByItem) []Column {
	var columns []Column
	for _, item := range items {
		expr := item.Expr
		if c := w.operand(expr).Column; c != nil && c.Table == "" && b.aliases[c.Name] != nil {
			expr = b.aliases[c.Name]
		}
		if position, ok := expr.(*ast.PositionExpr); ok {
			expr = fieldAt(b.node, position.N)
		}
		if c := w.operand(expr).Column; c != nil {
			columns = append(columns, *c)
		}
	}
	return columns
}

// fieldAt gives the expression at a position of a select list, counted from 1, if it is certain.
func fieldAt(n ast.Node, position int) ast.ExprNode {
	query, ok := n.(*ast.SelectStmt)
	if !ok || position < 1 || position > min(len(fields(query)), MaxDepth) ||
		slices.ContainsFunc(fields(query)[:position], func(f *ast.SelectField) bool { return f.WildCard != nil }) {
		return nil
	}
	return fields(query)[position-1].Expr
}

func columnSet(columns []Column) map[Column]bool {
	m := make(map[Column]bool, len(columns))
	for _, c := range columns {
		m[c] = true
	}
	return m
}
