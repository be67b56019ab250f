package admit

import (
	"strconv"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"
	"github.com/pingcap/tidb/pkg/parser/test_driver"

	"github.com/lockstep/lockstep/events"
)

// bare strips parentheses.
func bare(n ast.ExprNode) ast.ExprNode {
	for {
		inner, ok := n.(*ast.ParenthesesExpr)
		if !ok {
			return n
		}
		n = inner.Expr
	}
}

func column(n *ast.ColumnName) Column { return Column{Table: n.Table.O, Name: n.Name.L} }

func (w *walker) operand(n ast.ExprNode) Operand {
	switch n := bare(n).(type) {
	case *ast.ColumnNameExpr:
		return Operand{Kind: OperandColumn, Column: new(column(n.Name))}
	case *test_driver.ParamMarkerExpr:
		return Operand{Kind: OperandParam, Param: int32(w.paramIndex(n))}
	case *ast.DefaultExpr:
		if n.Name == nil {
			return Operand{Kind: OperandDefault}
		}
	case *ast.UnaryOperationExpr:
		if literal, ok := n.V.(*test_driver.ValueExpr); ok && n.Op == opcode.Minus && literalKind(literal) == OperandInteger {
			return Operand{Kind: OperandInteger}
		}
	case *test_driver.ValueExpr:
		return Operand{Kind: literalKind(n)}
	}
	return Operand{}
}

func literalKind(n *test_driver.ValueExpr) OperandKind {
	switch v := n.GetValue().(type) {
	case nil:
		return OperandNull
	case int64:
		return numberKind(strconv.FormatInt(v, 10))
	case uint64:
		return OperandInteger
	case string:
		return textKind(v)
	case test_driver.BinaryLiteral:
		return OperandText
	}
	return OperandNumber
}

func numberKind(text string) OperandKind {
	n, ok := parseNumber(text)
	switch first, point, end := n.layout(); {
	case !ok || point != end:
		return OperandNumber
	case first == end:
		return OperandZero
	}
	return OperandInteger
}

func textKind(text string) OperandKind {
	if span(text, isDigit) == len(text) && numberKind(text) == OperandInteger {
		return OperandDigits
	}
	return OperandText
}

// Bind gives the operand's kind once the arguments are known.
func (o Operand) Bind(args []events.Value) OperandKind {
	if o.Kind != OperandParam {
		return o.Kind
	}
	switch arg := args[o.Param]; arg.Kind {
	case events.KindNull:
		return OperandNull
	case events.KindNumber:
		return numberKind(arg.Text)
	case events.KindString:
		return textKind(arg.Text)
	case events.KindBytes:
		return OperandText
	default:
		return OperandNumber
	}
}
