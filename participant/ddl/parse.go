package ddl

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/lockstep/lockstep/events/admit"
)

// Servers and parsers differ on what they run of such a comment.
var versioned = regexp.MustCompile(`/\*[MT]?!`)

// Tables checks that sql is one schema change, and gives the tables that it names.
func Tables(sql string) ([]string, error) {
	if versioned.MatchString(sql) {
		return nil, errors.New("the statement has a /*! comment; write its text out")
	}
	statements, _, err := parser.New().ParseSQL(sql)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot parse the statement (%w); if it is valid, run it yourself between `lockstep tables hold` and `allow`", err)
	case len(statements) != 1:
		return nil, fmt.Errorf("give one statement, not %d", len(statements))
	case !changesSchema(statements[0]):
		return nil, errors.New("the statement must create, alter, rename, truncate or drop a table, an index or a view, with no TEMPORARY or AS SELECT on a table")
	}
	var found names
	statements[0].Accept(&found)
	slices.Sort(found.tables)
	return slices.Compact(found.tables), found.err
}

func changesSchema(statement ast.StmtNode) bool {
	switch s := statement.(type) {
	case *ast.CreateTableStmt:
		return s.Select == nil && s.TemporaryKeyword == ast.TemporaryNone
	case *ast.AlterTableStmt, *ast.CreateIndexStmt, *ast.DropIndexStmt, *ast.DropTableStmt,
		*ast.RenameTableStmt, *ast.TruncateTableStmt, *ast.CreateViewStmt:
		return true
	}
	return false
}

type names struct {
	tables []string
	err    error
}

func (n *names) Enter(node ast.Node) (ast.Node, bool) {
	switch t, ok := node.(*ast.TableName); {
	case !ok:
	case t.Schema.O != "":
		n.err = fmt.Errorf("write %s without %q: the statement runs in the shard's own schema", t.Name.O, t.Schema.O)
	case admit.IsOwnTable(t.Name.O):
		n.err = fmt.Errorf("table %s is Lockstep's own", t.Name.O)
	default:
		n.tables = append(n.tables, t.Name.O)
	}
	return node, false
}

func (*names) Leave(node ast.Node) (ast.Node, bool) { return node, true }
