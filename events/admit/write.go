package admit

import (
	"errors"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
)

func (w *walker) leaveInsert(b *block, n *ast.InsertStmt) {
	w.st.Verb = Insert
	if n.IsReplace {
		w.st.Verb = Replace
	}
	w.describe(b.scan, n.Table, nil)
	write := w.st.Write
	write.Scan, write.Targets, write.Ignore = b.scan, []int{0}, n.IgnoreErr
	for _, c := range n.Columns {
		write.Columns = append(write.Columns, c.Name.L)
	}
	for _, list := range n.Lists {
		row := make([]Operand, len(list))
		for i, expr := range list {
			row[i] = w.operand(expr)
		}
		write.Rows = append(write.Rows, row)
	}
	w.assign(n.OnDuplicate)
	if w.outline.renamesColumns && len(write.Sets) > 0 {
		// Under their new names, any of the inserted columns may be read.
		write.Sets[0].Reads = append(write.Sets[0].Reads, Column{Name: "*"})
	}
}

func (w *walker) leaveUpdate(b *block, n *ast.UpdateStmt) error {
	w.st.Verb = Update
	w.describe(b.scan, n.TableRefs, n.Where)
	w.assign(n.List)
	w.st.Write.Ignore = n.IgnoreErr
	named := map[string]bool{} // in lower case, as some servers ignore an alias's
	for _, set := range w.st.Write.Sets {
		named[strings.ToLower(set.Column.Table)] = true
	}
	return w.change(b, n.Order, n.Limit, func(s Source) bool { return named[""] || named[strings.ToLower(s.Alias)] })
}

func (w *walker) leaveDelete(b *block, n *ast.DeleteStmt) error {
	w.st.Verb = Delete
	w.describe(b.scan, n.TableRefs, n.Where)
	w.st.Write.Ignore = n.IgnoreErr
	return w.change(b, n.Order, n.Limit, func(s Source) bool {
		return n.Tables == nil || slices.ContainsFunc(n.Tables.Tables, func(t *ast.TableName) bool {
			return strings.EqualFold(t.Name.O, s.Alias)
		})
	})
}

// change completes the outline of an UPDATE or DELETE.
func (w *walker) change(b *block, order *ast.OrderByClause, limit *ast.Limit, written func(Source) bool) error {
	write := w.st.Write
	write.Scan, write.Order = b.scan, w.sortColumns(b, orderItems(order))
	for i, source := range b.scan.Sources {
		if source.Table.Name != "" && written(source) {
			write.Targets = append(write.Targets, i)
		}
	}
	if len(write.Targets) == 0 {
		return errors.New("what the statement writes is not one of its tables")
	}
	if limit != nil {
		w.choose(Choice{What: "LIMIT", Scan: b.scan, Given: write.Order})
	}
	return nil
}

func (w *walker) assign(list []*ast.Assignment) {
	for _, n := range list {
		set := Assignment{
			Column: column(n.Column),
			Value:  w.operand(n.Expr), Reads: reads(n.Expr).all, RemembersItself: w.remembersItself(n),
		}
		if set.Value.Kind == OperandDefault {
			w.st.Defaults = append(w.st.Defaults, set.Column.Name)
		}
		w.st.Write.Sets = append(w.st.Write.Sets, set)
	}
}

func (w *walker) remembersItself(n *ast.Assignment) bool {
	call, ok := n.Expr.(*ast.FuncCallExpr)
	if !ok || call.FnName.L != "last_insert_id" || len(call.Args) != 1 {
		return false
	}
	c := w.operand(call.Args[0]).Column
	return c != nil && *c == column(n.Column)
}

// remember handles LAST_INSERT_ID(x), which keeps the x of whichever row came last.
func (w *walker) remember() {
	if set, ok := w.ancestor(1).(*ast.Assignment); w.st.Write != nil && (!ok || !w.remembersItself(set)) {
		w.st.Write.SetsLastInsertID = true
	}
	w.perRow("LAST_INSERT_ID(x)", false)
}
