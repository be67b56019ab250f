package admit

import (
	"slices"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"
)

// Use is what a statement does with an argument.
type Use uint8

// The uses.
const (
	// Assigned stores it in a column.
	Assigned Use = iota + 1
	// Compared compares it with one other value.
	Compared
	// Listed compares it within IN, BETWEEN or the like, where all values are brought to one type.
	Listed
	// Merged makes it one of the values that COALESCE, CASE, LEAST or the like may give.
	Merged
	// Computed does arithmetic with it, or compares it with the result of that.
	Computed
	// Counted has it in a LIMIT.
	Counted
)

// Site is where a ? mark stands. MySQL derives a parameter's type from that.
type Site struct {
	Use Use
	Peers
	// Plain says that the columns are all there is to know. Either the mark stands
	// alone against one column, or it is part of a sum: columns, marks and exact
	// numbers that + - * join, and whose result is only assigned or compared.
	Plain bool
}

// locate notes the sites of the marks that a node gives a type to. Outer nodes
// come first, and a mark keeps the first site that it gets.
func (w *walker) locate(n ast.Node) {
	switch n := n.(type) {
	case *ast.InsertStmt:
		w.locateRows(n)
	case *ast.Assignment:
		w.locateAssigned(n.Expr, &Site{Use: Assigned, Peers: w.peers(&ast.ColumnNameExpr{Name: n.Column}), Plain: true})
	case *ast.Limit:
		w.offer(&Site{Use: Counted, Plain: true}, n.Count, n.Offset)
	case *ast.BetweenExpr:
		w.locateCompared(Listed, n.Expr, n.Left, n.Right)
	case *ast.PatternInExpr:
		if n.Sel == nil {
			w.locateCompared(Listed, slices.Concat([]ast.ExprNode{n.Expr}, n.List)...)
		}
	case *ast.CompareSubqueryExpr:
		w.offer(&Site{Use: Listed, Unknown: true}, n.L)
	case *ast.BinaryOperationExpr:
		if slices.Contains(comparisons, n.Op) {
			w.locateCompared(Compared, n.L, n.R)
		}
	}
	w.offerAmong(Listed, choosers(n))
	w.offerAmong(Merged, branches(n))
	if operands := numericOperands(n); operands != nil {
		w.offer(&Site{Use: Computed, Number: true}, operands...)
	}
}

var comparisons = []opcode.Op{opcode.EQ, opcode.NE, opcode.LT, opcode.LE, opcode.GT, opcode.GE, opcode.NullEQ}

func (w *walker) locateRows(n *ast.InsertStmt) {
	var sites []*Site // one for each column
	for _, row := range n.Lists {
		for i, value := range row {
			if i == len(sites) {
				sites = append(sites, &Site{Use: Assigned, Scan: w.block().scan, Inserted: i + 1, Plain: true})
			}
			w.locateAssigned(value, sites[i])
		}
	}
	query, ok := n.Select.(*ast.SelectStmt)
	if !ok {
		return
	}
	for i, field := range fields(query) {
		if field.WildCard != nil {
			return
		}
		w.offer(&Site{Use: Assigned, Scan: w.block().scan, Inserted: i + 1}, field.Expr)
	}
}

func (w *walker) locateAssigned(value ast.ExprNode, column *Site) {
	if !w.locateSums(column.Peers, value) {
		w.offer(column, value)
	}
}

func (w *walker) locateCompared(use Use, operands ...ast.ExprNode) {
	if columns := transposed(operands); columns != nil {
		for _, column := range columns {
			w.offerAmong(use, column)
		}
		return
	}
	// In deciding what a query may select, the server reasons from literals, and not from marks.
	plain := !w.inOutput() && !w.block().groups
	if plain && w.locateSums(Peers{}, operands...) {
		return
	}
	others := slices.DeleteFunc(slices.Clone(operands), isMark)
	if len(others) == 1 && isColumn(others[0]) && (use == Compared || others[0] == operands[0]) {
		w.offer(&Site{Use: use, Peers: w.peers(others...), Plain: plain}, operands...)
		return
	}
	w.offerAmong(use, operands)
}

// locateSums reports whether the expressions are all sums, and at least one computes.
func (w *walker) locateSums(peers Peers, expressions ...ast.ExprNode) bool {
	var marks []ast.ExprNode
	computes := false
	for _, n := range expressions {
		leaves, ok := appendLeaves(nil, n)
		if !ok {
			return false
		}
		computes = computes || len(leaves) > 1
		w.addPeers(&peers, leaves...)
		marks = append(marks, slices.DeleteFunc(leaves, func(leaf ast.ExprNode) bool { return !isMark(leaf) })...)
	}
	if computes {
		w.offer(&Site{Use: Computed, Peers: peers, Plain: true}, marks...)
	}
	return computes
}

// offerAmong gives the marks among some expressions the type of the others, if those have one.
func (w *walker) offerAmong(use Use, expressions []ast.ExprNode) {
	if peers := w.peers(expressions...); !peers.isEmpty() {
		w.offer(&Site{Use: use, Peers: peers}, expressions...)
	}
}

// offer gives a site to the expressions that are marks. One that only chooses among marks passes it on.
func (w *walker) offer(site *Site, expressions ...ast.ExprNode) {
	for _, n := range expressions {
		if i, ok := w.markIndex(n); ok && w.st.Sites[i] == nil {
			w.st.Sites[i] = site
		}
		if inner := branches(bare(n)); inner != nil && w.peers(inner...).isEmpty() {
			w.offer(&Site{Use: Merged, Peers: site.Peers}, inner...)
		}
	}
}

// inOutput reports whether the current node is in a select list or in a clause that refers to one.
func (w *walker) inOutput() bool {
	const clauseDepth = 4 // the query, a window, its ORDER BY, and the item
	path := w.path[w.block().level:]
	return slices.ContainsFunc(path[:min(len(path), clauseDepth)], func(n ast.Node) bool {
		switch n.(type) {
		case *ast.SelectField, *ast.ByItem, *ast.HavingClause:
			return true
		}
		return false
	})
}

// transposed gives the first values of some rows, their second values and so on,
// or nil unless the operands are rows of one length.
func transposed(operands []ast.ExprNode) (columns [][]ast.ExprNode) {
	for i, operand := range operands {
		row, ok := bare(operand).(*ast.RowExpr)
		if !ok || i > 0 && len(row.Values) != len(columns) {
			return nil
		}
		if i == 0 {
			columns = make([][]ast.ExprNode, len(row.Values))
		}
		for j, value := range row.Values {
			columns[j] = append(columns[j], value)
		}
	}
	return columns
}
