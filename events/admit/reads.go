package admit

import "github.com/pingcap/tidb/pkg/parser/ast"

// reading collects the columns that an expression reads.
type reading struct {
	// all has every column; ungrouped those outside aggregates and subqueries.
	all, ungrouped []Column
	// aggregates is set if there is one outside subqueries.
	aggregates bool
	// inner counts the aggregates and subqueries around the current node.
	inner int
}

func reads(n ast.Node) *reading {
	r := new(reading)
	n.Accept(r)
	return r
}

// output gives what a query's select list reads.
func output(n *ast.SelectStmt) *reading {
	if n.Fields == nil {
		return &reading{}
	}
	return reads(n.Fields)
}

func (r *reading) add(c Column) {
	r.all = append(r.all, c)
	if r.inner == 0 {
		r.ungrouped = append(r.ungrouped, c)
	}
}

// Enter implements ast.Visitor.
func (r *reading) Enter(n ast.Node) (ast.Node, bool) {
	switch n := n.(type) {
	case *ast.ColumnName:
		r.add(column(n))
	case *ast.SelectField:
		if n.WildCard != nil {
			r.add(Column{Table: n.WildCard.Table.O, Name: "*"})
		}
	case *ast.AggregateFuncExpr:
		r.aggregates = r.aggregates || r.inner == 0
		r.inner++
	case *ast.SubqueryExpr:
		r.inner++
	}
	return n, false
}

// Leave implements ast.Visitor.
func (r *reading) Leave(n ast.Node) (ast.Node, bool) {
	switch n.(type) {
	case *ast.AggregateFuncExpr, *ast.SubqueryExpr:
		r.inner--
	}
	return n, true
}
