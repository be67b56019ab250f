package admit

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"
	"github.com/pingcap/tidb/pkg/parser/test_driver"
)

func (w *walker) expression(n ast.ExprNode) error {
	switch n := n.(type) {
	case *test_driver.ParamMarkerExpr:
		w.params++
		if _, ok := w.ancestor(1).(*ast.Limit); ok {
			w.st.counts = append(w.st.counts, w.paramIndex(n))
		}
	case *ast.FuncCallExpr:
		return w.call(n)
	case *ast.AggregateFuncExpr:
		w.aggregate(n)
		return w.function("", strings.ToLower(n.F))
	case *ast.WindowFuncExpr:
		w.window(n)
		return w.function("", strings.ToLower(n.Name))
	case *ast.DefaultExpr:
		if n.Name != nil {
			w.st.Defaults = append(w.st.Defaults, n.Name.Name.L)
		}
	case *ast.MatchAgainst:
		w.st.Volatile = "MATCH … AGAINST" // a full-text index follows commits, not statements
	case *ast.PatternLikeOrIlikeExpr:
		if !n.IsLike {
			return errors.New("ILIKE is not MySQL syntax; use LIKE")
		}
	case *ast.JSONSumCrc32Expr:
		return errors.New("JSON_SUM_CRC32 is not a MySQL function")
	case *ast.UnaryOperationExpr:
		switch n.V.(type) {
		case *ast.ParenthesesExpr, *ast.ColumnNameExpr, *ast.FuncCallExpr, *ast.SubqueryExpr, ast.ValueExpr:
		default:
			w.st.Spelling.BareNot = w.st.Spelling.BareNot || n.Op == opcode.Not
		}
	}
	return nil
}

func (w *walker) paramIndex(n *test_driver.ParamMarkerExpr) int {
	i, _ := slices.BinarySearch(w.outline.params, n.Offset)
	return i
}

func (w *walker) call(n *ast.FuncCallExpr) error {
	switch n.FnName.L {
	case "rand":
		w.st.UsesRand = true
		w.perRow("RAND()", true)
	case "last_insert_id":
		w.st.UsesLastInsertID = true
		if len(n.Args) > 0 {
			w.remember()
		}
	case "any_value":
		w.choose(Choice{What: "ANY_VALUE()"})
	}
	return w.function(n.Schema.O, n.FnName.L)
}

func (w *walker) function(schema, name string) error {
	if why := Forbidden(name); why != "" && schema == "" {
		return fmt.Errorf("%s() is not allowed: %s", strings.ToUpper(name), why)
	}
	if volatileFunctions[name] && schema == "" {
		w.st.Volatile = strings.ToUpper(name) + "()"
	}
	// A name that is not in the text is the parser's word for an operator.
	stored, written := w.outline.calls[name]
	f := Routine{Schema: schema, Name: name, Stored: stored}
	if written && (stored || !commonFunctions[name]) && !slices.Contains(w.st.Functions, f) {
		w.st.Functions = append(w.st.Functions, f)
	}
	return nil
}
