package admit

import (
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
)

func (w *walker) group(b *block, n *ast.SelectStmt, list *reading) {
	w.chooseSpelling("GROUP BY", list.ungrouped)
	const what = "a column that is neither grouped nor aggregated"
	if len(list.ungrouped) > 0 && !w.tested(false) {
		w.choose(Choice{Kind: ChoiceUngrouped, What: what, Scan: b.scan, Given: b.grouped, Columns: list.ungrouped})
	}
	if n.Having == nil {
		return
	}
	var filters []Column
	for c := range columnSet(reads(n.Having).ungrouped) {
		if alias := b.aliases[c.Name]; c.Table == "" && alias != nil {
			filters = append(filters, reads(alias).ungrouped...)
		} else {
			filters = append(filters, c)
		}
	}
	if len(filters) > 0 {
		w.path = append(w.path, n.Having)
		w.choose(Choice{Kind: ChoiceUngrouped, What: what, Scan: b.scan, Given: b.grouped, Columns: filters})
		w.path = w.path[:len(w.path)-1]
	}
}

func (w *walker) aggregate(n *ast.AggregateFuncExpr) {
	b := w.block()
	given := slices.Concat(b.grouped[:min(len(b.grouped), maxEqualities)], w.sortColumns(&block{}, orderItems(n.Order)))
	if name := strings.ToUpper(n.F); !w.accumulate(name, n.Args) {
		w.choose(Choice{What: name + "()", Scan: b.scan, Given: given})
	}
}

// accumulate handles the aggregates that take their rows in any order, and reports whether name is one.
func (w *walker) accumulate(name string, args []ast.ExprNode) bool {
	switch name {
	case "COUNT", "BIT_AND", "BIT_OR", "BIT_XOR", "RANK", "DENSE_RANK", "PERCENT_RANK", "CUME_DIST":
	case "MIN", "MAX":
		w.chooseSpelling(name+"()", reads(args[0]).all)
	case "SUM", "AVG":
		w.choose(Choice{Kind: ChoiceRounding, What: name + "()", Columns: reads(args[0]).all})
	default:
		return false
	}
	return true
}

func (w *walker) window(n *ast.WindowFuncExpr) {
	b, name := w.block(), strings.ToUpper(n.Name)
	named := n.Spec.Name.L != "" || n.Spec.Ref.L != ""
	byRows := named || n.Spec.Frame != nil && n.Spec.Frame.Type == ast.Rows
	if w.accumulate(name, n.Args) && !byRows {
		return
	}
	items := orderItems(n.Spec.OrderBy)
	if n.Spec.PartitionBy != nil {
		items = slices.Concat(n.Spec.PartitionBy.Items, items)
	}
	w.choose(Choice{What: name + "() OVER", Scan: b.scan, Given: w.sortColumns(&block{}, items)})
}
