package admit

import (
	"slices"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/mysql"
	"github.com/pingcap/tidb/pkg/parser/opcode"
	"github.com/pingcap/tidb/pkg/parser/test_driver"
)

// maxPeers bounds the columns of a site. Any more count as unknown.
const maxPeers = 32

// Peers sums up the expressions from which a mark takes its type.
type Peers struct {
	// Scan has the tables in which to find Columns.
	Scan    *Scan
	Columns []Column
	// Inserted, unless 0, adds the column at that place of an INSERT's rows, counted from 1.
	Inserted int
	// These say that an expression other than a column is a number, is text, or may be either.
	Number, Text, Unknown bool
}

func (p Peers) isEmpty() bool { return p.Columns == nil && !p.Number && !p.Text && !p.Unknown }

var (
	// numericFunctions give a number, and take one as their first argument.
	numericFunctions = set("abs ceil ceiling floor mod round sign truncate")
	textFunctions    = set(`concat concat_ws hex lcase left lower lpad ltrim replace right rpad rtrim substr
		substring trim ucase upper`)
	arithmetic = []opcode.Op{opcode.Plus, opcode.Minus, opcode.Mul, opcode.Div, opcode.IntDiv, opcode.Mod}
)

func (w *walker) peers(expressions ...ast.ExprNode) (p Peers) {
	w.addPeers(&p, expressions...)
	return p
}

func (w *walker) addPeers(p *Peers, expressions ...ast.ExprNode) {
	for _, n := range expressions {
		if inner := branches(bare(n)); inner != nil {
			w.addPeers(p, inner...)
			continue
		}
		switch n := bare(n).(type) {
		case *test_driver.ParamMarkerExpr:
		case *ast.ColumnNameExpr:
			w.addColumn(p, column(n.Name))
		case *ast.ValuesExpr:
			w.addColumn(p, column(n.Column.Name))
		case *test_driver.ValueExpr:
			_, isFloat := n.GetValue().(float64)
			isNumber := isFloat || isExactNumber(n)
			p.Number, p.Text = p.Number || isNumber, p.Text || !isNumber && n.GetValue() != nil
		default:
			isNumber, isText := givesNumber(n), givesText(n)
			p.Number, p.Text, p.Unknown = p.Number || isNumber, p.Text || isText, p.Unknown || !isNumber && !isText
		}
	}
}

func (w *walker) addColumn(p *Peers, c Column) {
	b := w.block()
	switch mayBeAlias := c.Table == "" && b.aliases[c.Name] != nil && w.inOutput(); {
	case mayBeAlias, len(p.Columns) == maxPeers:
		p.Unknown = true
	case !slices.Contains(p.Columns, c):
		p.Scan, p.Columns = b.scan, append(p.Columns, c)
	}
}

func givesNumber(n ast.ExprNode) bool {
	switch n := n.(type) {
	case *ast.BinaryOperationExpr, *ast.UnaryOperationExpr:
		return true
	case *ast.FuncCallExpr:
		return numericFunctions[builtinName(n)]
	case *ast.AggregateFuncExpr:
		return isAggregate(n, "count", "sum", "avg")
	case *ast.FuncCastExpr:
		return n.Tp.GetType() == mysql.TypeNewDecimal || n.Tp.GetType() == mysql.TypeLonglong
	}
	return false
}

func givesText(n ast.ExprNode) bool {
	switch n := n.(type) {
	case *ast.SetCollationExpr:
		return true
	case *ast.FuncCallExpr:
		return textFunctions[builtinName(n)]
	case *ast.FuncCastExpr:
		return n.Tp.GetType() == mysql.TypeVarString || n.Tp.GetType() == mysql.TypeString
	}
	return false
}

// branches gives the expressions of which a node gives one, if it is such a node.
func branches(n ast.Node) (results []ast.ExprNode) {
	switch n := n.(type) {
	case *ast.CaseExpr:
		for _, when := range n.WhenClauses {
			results = append(results, when.Result)
		}
		if n.ElseClause != nil {
			results = append(results, n.ElseClause)
		}
	case *ast.AggregateFuncExpr:
		if isAggregate(n, "min", "max") {
			return n.Args
		}
	case *ast.FuncCallExpr:
		switch builtinName(n) {
		case "coalesce", "ifnull", "nullif", "nvl", "least", "greatest":
			return n.Args
		case "if", "nvl2":
			return n.Args[min(1, len(n.Args)):]
		}
	}
	return results
}

// choosers gives the expressions that a node compares in order to choose its result.
func choosers(n ast.Node) (compared []ast.ExprNode) {
	if call, ok := n.(*ast.FuncCallExpr); ok && (builtinName(call) == "field" || builtinName(call) == "interval") {
		return call.Args
	}
	if choice, ok := n.(*ast.CaseExpr); ok && choice.Value != nil {
		compared = append(compared, choice.Value)
		for _, when := range choice.WhenClauses {
			compared = append(compared, when.Expr)
		}
	}
	return compared
}

// numericOperands gives the expressions that a node computes with.
func numericOperands(n ast.Node) []ast.ExprNode {
	switch n := n.(type) {
	case *ast.BinaryOperationExpr:
		if slices.Contains(arithmetic, n.Op) {
			return []ast.ExprNode{n.L, n.R}
		}
	case *ast.UnaryOperationExpr:
		if slices.Contains(arithmetic, n.Op) {
			return []ast.ExprNode{n.V}
		}
	case *ast.AggregateFuncExpr:
		if isAggregate(n, "sum", "avg") {
			return n.Args
		}
	case *ast.FuncCallExpr:
		if name := builtinName(n); numericFunctions[name] || name == "format" {
			return n.Args[:min(1, len(n.Args))]
		}
	}
	return nil
}

// appendLeaves appends the columns, marks and exact numbers of a sum, and reports
// whether n is one. Each mark of a sum has its type from the operand beside it.
func appendLeaves(leaves []ast.ExprNode, n ast.ExprNode) ([]ast.ExprNode, bool) {
	switch n := bare(n).(type) {
	case *ast.BinaryOperationExpr:
		if n.Op != opcode.Plus && n.Op != opcode.Minus && n.Op != opcode.Mul || isMark(n.L) && isMark(n.R) {
			return nil, false
		}
		leaves, ok := appendLeaves(leaves, n.L)
		if !ok {
			return nil, false
		}
		return appendLeaves(leaves, n.R)
	case *ast.UnaryOperationExpr:
		return append(leaves, n.V), n.Op == opcode.Minus && isExactNumber(n.V)
	}
	return append(leaves, n), isMark(n) || isColumn(n) || isExactNumber(n)
}

func (w *walker) markIndex(n ast.ExprNode) (int, bool) {
	mark, ok := bare(n).(*test_driver.ParamMarkerExpr)
	if !ok {
		return 0, false
	}
	return w.paramIndex(mark), true
}

func isMark(n ast.ExprNode) bool {
	_, ok := bare(n).(*test_driver.ParamMarkerExpr)
	return ok
}

func isColumn(n ast.ExprNode) bool {
	_, ok := bare(n).(*ast.ColumnNameExpr)
	return ok
}

func isExactNumber(n ast.ExprNode) bool {
	if literal, ok := bare(n).(*test_driver.ValueExpr); ok {
		switch literal.GetValue().(type) {
		case int64, uint64, *test_driver.MyDecimal:
			return true
		}
	}
	return false
}

func isAggregate(n *ast.AggregateFuncExpr, names ...string) bool {
	return token{text: n.F}.is(names...)
}

// builtinName gives "" for a call that names a schema.
func builtinName(n *ast.FuncCallExpr) string {
	if n.Schema.O != "" {
		return ""
	}
	return n.FnName.L
}
