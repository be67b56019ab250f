package binlog

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/mysql"

	"github.com/lockstep/lockstep/events"
)

// Statements sums up what a Transaction holds as SQL rather than as rows.
type Statements struct {
	// DDL is in the order in which it took effect.
	DDL []DDL
	// AllAltered says that any table may have been altered or dropped.
	AllAltered bool
	// RulesDropped says that a trigger or foreign key may have been dropped.
	RulesDropped bool
	// AsText says that rows were changed by statements that are logged as text,
	// and MarkerAsText that one of them inserted a marker.
	AsText, MarkerAsText bool
}

// None reports whether there is nothing to tell.
func (s *Statements) None() bool {
	return len(s.DDL) == 0 && !s.AllAltered && !s.RulesDropped && !s.AsText
}

// Empties reports whether the table was created or truncated.
func (s *Statements) Empties(table string) bool {
	return slices.ContainsFunc(s.DDL, func(d DDL) bool { return d.Table == table && (d.Verb == Create || d.Verb == Truncate) })
}

const (
	lead       = `(?is)^(?:\s|/\*.*?\*/|(?:--|#)[^\n]*\n)*`
	identifier = "`(?:[^`]|``)+`" + `|"(?:[^"]|"")+"|[\w$[:^ascii:]]+`
	// tableName captures the schema and the table.
	tableName = `\s*(?:(` + identifier + `)\s*\.\s*)?(` + identifier + `)`
)

var (
	// tableDDL picks what is worth parsing.
	tableDDL = regexp.MustCompile(lead + `(?:truncate\b|(?:drop|create\s+or\s+replace)\s+(?:database|schema)\b|` +
		`(?:create(?:\s+or\s+replace)?|alter(?:\s+online|\s+ignore)*|drop|rename)\s+tables?\b)`)
	createsTable = regexp.MustCompile(lead + `create\s+(?:or\s+replace\s+)?table\b(\s+if\s+not\s+exists\b)?` + tableName)
	altersTable  = regexp.MustCompile(lead + `alter(?:\s+online|\s+ignore)*\s+table\b(\s+if\s+exists\b)?` + tableName)
	// movesTable matches more than it must, which only costs precision.
	movesTable     = regexp.MustCompile(`(?i)\b(?:rename|exchange|convert\s+(?:table|partition))\b`)
	dropsDuplicate = regexp.MustCompile(lead + `alter(?:\s+online)?\s+ignore\b`)
	createsTrigger = regexp.MustCompile(lead + `create\b[^(]*?\btrigger\b[^(]*?\b(?:before|after)\s+\w+\s+on\b` + tableName)
	writes         = regexp.MustCompile(lead + `(?:insert|replace|update|delete|select|with|do|set|load|\()`)
	dropsRule      = regexp.MustCompile(`(?i)\b(?:drop|replace)\s+(?:trigger|foreign\s+key|constraint)\b`)
)

// note adds a statement. inTransaction tells changes to rows from statements such as SET PASSWORD.
func (s *Statements) note(r ddlReader, text string, inTransaction bool) {
	server := r.server
	if !server.isSchema(r.schema) && !strings.Contains(server.Canonical(text), server.Canonical(server.config.DBName)) {
		return
	}
	if inTransaction && writes.MatchString(text) {
		s.AsText = true
		s.MarkerAsText = s.MarkerAsText || strings.Contains(text, events.TableMarkers)
		return
	}
	if tableDDL.MatchString(text) {
		s.noteDDL(r, text)
	} else if match := createsTrigger.FindStringSubmatch(text); match != nil {
		s.DDL = append(s.DDL, DDL{Verb: CreateTrigger, Table: r.name(unquote(match[1]), unquote(match[2]))})
	}
	s.DDL = slices.DeleteFunc(s.DDL, func(d DDL) bool { return d.Table == "" && d.RenamedTo == "" })
	s.RulesDropped = s.RulesDropped || dropsRule.MatchString(text)
}

func (s *Statements) noteDDL(r ddlReader, text string) {
	statement := parse(text)
	if n, ok := statement.(*ast.DropDatabaseStmt); ok {
		s.AllAltered = s.AllAltered || r.server.isSchema(n.Name.O)
	} else if statement != nil && !dropsDuplicate.MatchString(text) {
		s.DDL = append(s.DDL, r.read(statement)...)
	} else if match := createsTable.FindStringSubmatch(text); match != nil {
		if match[1] == "" {
			s.DDL = append(s.DDL, DDL{Verb: Create, Table: r.name(unquote(match[2]), unquote(match[3])), Opaque: true})
		}
	} else if match := altersTable.FindStringSubmatch(text); match != nil && !movesTable.MatchString(text) {
		s.DDL = append(s.DDL, DDL{Verb: Alter, Table: r.name(unquote(match[2]), unquote(match[3])), Opaque: true})
	} else {
		s.AllAltered = true
	}
}

// parse gives nil for syntax that the parser lacks.
func parse(text string) ast.StmtNode {
	for _, mode := range [...]mysql.SQLMode{mysql.ModeNone, mysql.ModeANSIQuotes} {
		p := parser.New()
		p.SetSQLMode(mode)
		if statement, err := p.ParseOneStmt(text, "", ""); err == nil {
			return statement
		}
	}
	return nil
}

func unquote(name string) string {
	if name == "" || name[0] != '`' && name[0] != '"' {
		return name
	}
	mark := name[:1]
	return strings.ReplaceAll(name[1:len(name)-1], mark+mark, mark)
}
