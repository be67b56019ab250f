package admit

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"
)

// walker visits a syntax tree once. It refuses what no intent may hold, and fills in st.
type walker struct {
	st      *Statement
	outline *outline
	err     error

	// path has the nodes from the root to the one being visited.
	path  []ast.Node
	depth int
	// ctes counts the common table expressions in scope, by name.
	ctes map[string]int
	// blocks has the enclosing queries, innermost last.
	blocks          []*block
	params, selects int
}

func (w *walker) walk(root ast.StmtNode) error {
	switch root.(type) {
	case *ast.SelectStmt, *ast.SetOprStmt:
	case *ast.InsertStmt, *ast.UpdateStmt, *ast.DeleteStmt:
		w.st.Write = new(Write)
	default:
		return errVerb
	}
	if returnsRows(root) {
		return errors.New("RETURNING is not MySQL syntax; read the rows with a SELECT")
	}
	w.ctes = map[string]int{}
	w.st.Params = len(w.outline.params)
	if w.st.Params > 0 {
		w.st.Sites = make([]*Site, w.st.Params)
	}
	root.Accept(w)
	if w.err == nil && (w.params != w.st.Params || w.selects != w.outline.selects) {
		return errors.New("a ? mark or a subquery stands where Lockstep cannot check it")
	}
	return w.err
}

func returnsRows(write ast.StmtNode) bool {
	switch n := write.(type) {
	case *ast.InsertStmt:
		return len(n.Returning) > 0
	case *ast.UpdateStmt:
		return len(n.Returning) > 0
	case *ast.DeleteStmt:
		return len(n.Returning) > 0
	}
	return false
}

// Enter implements ast.Visitor.
func (w *walker) Enter(n ast.Node) (ast.Node, bool) {
	if w.nests(n) {
		w.depth++
	}
	w.path = append(w.path, n)
	switch {
	case w.err != nil:
	case w.depth > MaxDepth:
		w.err = errDeep
	case len(w.st.Tables)+len(w.st.Functions) > MaxTables:
		w.err = fmt.Errorf("%w: it names more than %d tables and functions", ErrTooLarge, MaxTables)
	default:
		w.err = w.visit(n)
	}
	if w.err == nil && w.st.Params > 0 {
		w.locate(n)
	}
	_, aliasesOnly := n.(*ast.DeleteTableList)
	return n, aliasesOnly || w.err != nil
}

// Leave implements ast.Visitor.
func (w *walker) Leave(n ast.Node) (ast.Node, bool) {
	if w.err != nil {
		return n, false
	}
	if cte, ok := n.(*ast.CommonTableExpression); ok && !w.recursive() {
		w.ctes[cte.Name.O]++
	}
	if last := len(w.blocks) - 1; last >= 0 && w.blocks[last].node == n {
		w.err = w.leaveBlock(w.blocks[last])
		w.blocks = w.blocks[:last]
	}
	w.path = w.path[:len(w.path)-1]
	if w.nests(n) {
		w.depth--
	}
	return n, w.err == nil
}

// ancestor gives the node that many steps above the current one, or nil.
func (w *walker) ancestor(steps int) ast.Node {
	if i := len(w.path) - 1 - steps; i >= 0 {
		return w.path[i]
	}
	return nil
}

// nests reports whether n, a child of the current node, is a level deeper for
// the servers, which flatten runs of AND and of OR.
func (w *walker) nests(n ast.Node) bool {
	child, ok := n.(*ast.BinaryOperationExpr)
	parent, inBinary := w.ancestor(0).(*ast.BinaryOperationExpr)
	return !ok || !inBinary || child.Op != parent.Op || child.Op != opcode.LogicAnd && child.Op != opcode.LogicOr
}

// recursive reports whether the current CTE can name itself.
func (w *walker) recursive() bool {
	with, ok := w.ancestor(1).(*ast.WithClause)
	return ok && with.IsRecursive
}

func (w *walker) visit(n ast.Node) error {
	switch n := n.(type) {
	case *ast.SelectStmt:
		w.enterBlock(n, n.With)
		return w.query(n)
	case *ast.SetOprStmt:
		w.enterBlock(n, n.With)
	case *ast.SetOprSelectList:
		w.enterBlock(n, n.With)
	case *ast.InsertStmt:
		w.enterBlock(n, nil)
	case *ast.UpdateStmt:
		w.enterBlock(n, n.With)
	case *ast.DeleteStmt:
		w.enterBlock(n, n.With)
	case *ast.CommonTableExpression:
		if w.recursive() {
			w.ctes[n.Name.O]++
		}
	case *ast.TableName:
		return w.table(n)
	case *ast.ByItem:
		return checkByItem(n)
	case ast.ExprNode:
		return w.expression(n)
	}
	return nil
}

func (w *walker) query(n *ast.SelectStmt) error {
	if n.Kind == ast.SelectStmtKindSelect {
		w.selects++
	}
	if n.SelectStmtOpts != nil && n.CalcFoundRows {
		return errors.New("SQL_CALC_FOUND_ROWS leaves its count on the connection; use a second SELECT COUNT(*)")
	}
	if n.LockInfo == nil {
		return nil
	}
	if lock := n.LockInfo.LockType; lock != ast.SelectLockNone && lock != ast.SelectLockForShare && lock != ast.SelectLockForUpdate {
		return errors.New("SKIP LOCKED, NOWAIT and WAIT are not allowed, since intents share their locks; use plain FOR UPDATE")
	}
	return nil
}

func (w *walker) table(n *ast.TableName) error {
	switch {
	case n.TableSample != nil || n.AsOf != nil:
		return errors.New("TABLESAMPLE and AS OF are not MySQL syntax")
	case IsOwnTable(n.Name.O):
		return fmt.Errorf("table %.64q is Lockstep's own", n.Name.O)
	}
	if query, ok := w.ancestor(1).(*ast.SelectStmt); ok && query.LockInfo != nil {
		return nil // an alias in FOR UPDATE OF
	}
	if t := w.resolve(n); t.Name != "" && !slices.Contains(w.st.Tables, t) {
		w.st.Tables = append(w.st.Tables, t)
	} else if n.Name.O == "" {
		return errors.New("a table's name is empty")
	}
	return nil
}

// resolve gives the zero Table for a CTE. Servers differ on whether letter case
// matters in a CTE's name, so any other spelling counts as a table.
func (w *walker) resolve(n *ast.TableName) Table {
	if n.Schema.O == "" && w.ctes[n.Name.O] > 0 {
		return Table{}
	}
	return Table{Schema: n.Schema.O, Name: n.Name.O}
}

func checkByItem(n *ast.ByItem) error {
	position, _ := n.Expr.(*ast.PositionExpr)
	if _, param := bare(n.Expr).(ast.ParamMarkerExpr); param || position != nil && position.P != nil {
		return errors.New("a lone ? in ORDER BY or GROUP BY would be read as a column's position; name the column")
	}
	return nil
}
