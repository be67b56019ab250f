package binlog

import (
	"regexp"
	"strings"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"
	_ "github.com/pingcap/tidb/pkg/parser/test_driver" // the parser's literals

	"github.com/lockstep/lockstep/events"
)

// Statements sums up what a Transaction holds as SQL rather than as rows.
type Statements struct {
	// Emptied has the tables that were created or truncated, and Altered those
	// that were altered, renamed or dropped.
	Emptied, Altered []string
	// AllAltered says that any table may have been.
	AllAltered bool
	// RulesDropped says that a trigger or foreign key may have been dropped.
	RulesDropped bool
	// AsText says that rows were changed by statements that are logged as text,
	// and MarkerAsText that one of them inserted a marker.
	AsText, MarkerAsText bool
}

// None reports whether there is nothing to tell.
func (s *Statements) None() bool {
	return len(s.Emptied)+len(s.Altered) == 0 && !s.AllAltered && !s.RulesDropped && !s.AsText
}

const lead = `(?is)^(?:\s|/\*.*?\*/|(?:--|#)[^\n]*\n)*`

var (
	// tableDDL picks what is worth parsing. If the parser fails, any table may be meant.
	tableDDL = regexp.MustCompile(lead + `(?:truncate\b|(?:drop|create\s+or\s+replace)\s+(?:database|schema)\b|` +
		`(?:create(?:\s+or\s+replace)?|alter(?:\s+online|\s+ignore)*|drop|rename)\s+tables?\b)`)
	plainCreate = regexp.MustCompile(lead + `create\s+table\b`)
	writes      = regexp.MustCompile(lead + `(?:insert|replace|update|delete|select|with|do|set|load|\()`)
	dropsRule   = regexp.MustCompile(`(?i)\b(?:drop|replace)\s+(?:trigger|foreign\s+key|constraint)\b`)
)

// note adds a statement that ran with a default schema. inTransaction tells
// changes to rows from statements such as SET PASSWORD.
func (s *Statements) note(server *Server, schema, text string, inTransaction bool) {
	if !server.isSchema(schema) && !strings.Contains(server.Canonical(text), server.Canonical(server.config.DBName)) {
		return
	}
	switch {
	case inTransaction && writes.MatchString(text):
		s.AsText = true
		s.MarkerAsText = s.MarkerAsText || strings.Contains(text, events.TableMarkers)
		return
	case tableDDL.MatchString(text):
		statement, err := parser.New().ParseOneStmt(text, "", "")
		if err == nil {
			s.noteDDL(server, schema, statement)
		} else if !plainCreate.MatchString(text) {
			s.AllAltered = true
		}
	}
	s.RulesDropped = s.RulesDropped || dropsRule.MatchString(text)
}

func (s *Statements) noteDDL(server *Server, schema string, statement ast.StmtNode) {
	add := func(list *[]string, tables ...*ast.TableName) {
		for _, t := range tables {
			if t != nil && (t.Schema.O == "" && server.isSchema(schema) || server.isSchema(t.Schema.O)) {
				*list = append(*list, server.Canonical(t.Name.O))
			}
		}
	}
	switch n := statement.(type) {
	case *ast.CreateTableStmt:
		// With IF NOT EXISTS it is logged even if it did nothing.
		if !n.IfNotExists {
			add(&s.Emptied, n.Table)
		}
	case *ast.TruncateTableStmt:
		add(&s.Emptied, n.Table)
	case *ast.DropTableStmt:
		add(&s.Altered, n.Tables...)
	case *ast.RenameTableStmt:
		for _, pair := range n.TableToTables {
			add(&s.Altered, pair.OldTable, pair.NewTable)
		}
	case *ast.AlterTableStmt:
		add(&s.Altered, n.Table)
		for _, spec := range n.Specs {
			add(&s.Altered, spec.NewTable)
		}
	case *ast.DropDatabaseStmt:
		s.AllAltered = s.AllAltered || server.isSchema(n.Name.O)
	}
}
