package admit

import (
	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"
)

// maxEqualities bounds the work of reasoning about a Scan. Leaving some out only proves less.
const maxEqualities = 128

// describe fills in the rows of a FROM clause that satisfy where.
func (w *walker) describe(s *Scan, from *ast.TableRefsClause, where ast.ExprNode) {
	if from != nil {
		w.addSources(s, from.TableRefs)
	}
	w.addEqualities(s, where, 0, len(s.Sources))
}

func (w *walker) addSources(s *Scan, n ast.ResultSetNode) {
	switch n := n.(type) {
	case nil:
	case *ast.Join:
		w.addJoin(s, n)
	case *ast.TableSource:
		source := Source{Alias: n.AsName.O}
		switch from := n.Source.(type) {
		case *ast.TableName:
			if source.Table = w.resolve(from); source.Alias == "" {
				source.Alias = from.Name.O
			}
		case *ast.SelectStmt:
			if !n.Lateral && n.ColumnNames == nil {
				source.Keys = w.derivedKeys(from)
			}
		}
		s.Sources = append(s.Sources, source)
	default:
		s.Sources = append(s.Sources, Source{})
	}
}

func (w *walker) addJoin(s *Scan, n *ast.Join) {
	left := len(s.Sources)
	w.addSources(s, n.Left)
	right := len(s.Sources)
	w.addSources(s, n.Right)
	first, end := left, len(s.Sources)
	pair := right == left+1 && end == right+1
	if n.Tp == ast.LeftJoin {
		first = right
	}
	if n.Tp == ast.RightJoin {
		end = right
	}
	if n.On != nil {
		w.addEqualities(s, n.On.Expr, first, end)
	}
	for _, name := range n.Using {
		if pair {
			a, b := Column{s.Sources[left].Alias, name.Name.L}, Column{s.Sources[right].Alias, name.Name.L}
			s.equate(Operand{Kind: OperandColumn, Column: &a}, Operand{Kind: OperandColumn, Column: &b}, first, end)
		}
	}
}

func (w *walker) addEqualities(s *Scan, condition ast.ExprNode, first, end int) {
	n, ok := bare(condition).(*ast.BinaryOperationExpr)
	if ok && n.Op == opcode.LogicAnd {
		w.addEqualities(s, n.L, first, end)
		w.addEqualities(s, n.R, first, end)
	} else if ok && n.Op == opcode.EQ {
		s.equate(w.operand(n.L), w.operand(n.R), first, end)
	}
}

func (s *Scan) equate(a, b Operand, first, end int) {
	for range 2 {
		if a.Kind == OperandColumn && b.Kind != OperandOther && len(s.Equalities) < maxEqualities {
			s.Equalities = append(s.Equalities, Equality{*a.Column, b, first, end})
		}
		a, b = b, a
	}
}

// derivedKeys gives the keys that GROUP BY, or having one row only, lends a derived table.
func (w *walker) derivedKeys(n *ast.SelectStmt) [][]string {
	if oneRow(n) {
		return [][]string{{}}
	}
	if n.GroupBy == nil || n.GroupBy.Rollup {
		return nil
	}
	names := map[Column]string{}
	for _, field := range n.Fields.Fields {
		if c := w.operand(field.Expr).Column; c != nil {
			names[*c] = fieldName(field, *c)
		}
	}
	var key []string
	for _, item := range n.GroupBy.Items {
		c := w.operand(item.Expr).Column
		if c == nil || names[*c] == "" {
			return nil
		}
		key = append(key, names[*c])
	}
	return [][]string{key}
}

func fieldName(field *ast.SelectField, c Column) string {
	if field.AsName.L != "" {
		return field.AsName.L
	}
	return c.Name
}
