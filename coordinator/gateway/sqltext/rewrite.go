package sqltext

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
)

// Session is what a statement's names refer to.
type Session interface {
	// Schema gives what a server calls a database, or "" to leave the qualifier out.
	Schema(database string) (string, error)
	// Value gives the value of a Reference.
	Value(reference string) (events.Value, error)
}

// Statement is a statement as a shard is to get it.
type Statement struct {
	Text string
	// Databases has each that the text names, and "" if it has a table that names none.
	Databases []string
	// Tables has the tables that it names, in order.
	Tables []string
	// Query says that it holds a SELECT, and Upsert an ON DUPLICATE KEY UPDATE.
	Query, Upsert bool
}

// rewriter follows a statement just far enough to tell a.t, a database's table, from a.c, an alias's column.
type rewriter struct {
	Statement
	clauses
	session Session
	scanner Scanner
	out     editor
	heading heading
	// setsInsertID is set after LAST_INSERT_ID(x), whose value only the shard knows.
	setsInsertID bool
}

// Rewrite turns the databases in normal text into schemas, and what the session keeps into literals.
func Rewrite(text string, session Session) (Statement, error) {
	r := rewriter{session: session, scanner: Scan(text), out: editor{text: text}}
	r.verb = r.scanner.Peek()
	r.ddl = IsDDL(r.verb)
	for before := (Token{}); ; {
		t := r.scanner.Next()
		r.heading.follow(t, len(r.outer), &r.out)
		if t.Kind == End {
			r.Text = r.out.upTo(len(text))
			return r.Statement, nil
		}
		if t.Kind == Comment {
			continue
		}
		if err := r.take(before, t); err != nil {
			return Statement{}, err
		}
		r.heading.end, before = r.scanner.at, t
	}
}

// IsDDL reports whether a statement that starts so changes tables rather than rows.
func IsDDL(verb Token) bool {
	return verb.Is("CREATE", "ALTER", "DROP", "RENAME", "TRUNCATE", "ANALYZE", "OPTIMIZE")
}

func (r *rewriter) take(before, t Token) error {
	switch {
	case len(r.outer) > admit.MaxParentheses, len(r.Tables)+len(r.ctes) > admit.MaxTables:
		return events.Refuse(fmt.Sprintf("a statement may nest %d parentheses, and name %d tables", admit.MaxParentheses, admit.MaxTables))
	case t.Kind == Symbol:
		r.symbol(t)
	case t.IsName() && r.scanner.Peek().Is("."):
		return r.path(t)
	case t.Kind == Word && r.keyword(before, t, r.scanner.Peek()):
		r.Query = r.Query || t.Is("SELECT")
		r.Upsert = r.Upsert || t.Is("UPDATE") && before.Is("KEY")
	case t.IsName() && r.cteNext:
		r.ctes, r.cteNext = append(r.ctes, t.Value()), false
	case t.IsName() && r.tableNext:
		if r.tableNext = false; !r.targets && !slices.Contains(r.ctes, t.Value()) {
			r.table("", t)
		}
	case !r.ddl:
		return r.substitute(before, t)
	}
	return nil
}

// path takes a name with dots.
func (r *rewriter) path(first Token) error {
	r.scanner.Next()
	second := r.scanner.Next()
	isTable := r.tableNext && second.IsName()
	qualified := isTable || r.ddl && !r.Query || r.scanner.Peek().Is("(")
	if r.tableNext = false; r.scanner.Accept(".") {
		r.scanner.Next()
	} else if !qualified {
		return nil
	}
	schema, err := r.session.Schema(first.Value())
	if err != nil {
		return err
	}
	if schema != "" {
		r.out.replace(first.Start, second.Start, QuoteName(schema)+".")
	} else {
		r.out.replace(first.Start, second.End(), QuoteName(second.Value()))
	}
	if isTable {
		r.table(first.Value(), second)
	} else {
		r.Databases = appendNew(r.Databases, first.Value())
	}
	return nil
}

func (r *rewriter) table(database string, name Token) {
	r.Databases, r.Tables = appendNew(r.Databases, database), appendNew(r.Tables, name.Value())
}

func appendNew(list []string, s string) []string {
	if slices.Contains(list, s) {
		return list
	}
	return append(list, s)
}

func (r *rewriter) substitute(before, t Token) error {
	ahead := r.scanner
	reference := Reference(t, &ahead)
	switch {
	case reference == "":
		r.setsInsertID = r.setsInsertID || t.Is("LAST_INSERT_ID")
		return nil
	case reference == "last_insert_id()" && (r.setsInsertID || !r.verb.Is("SELECT")):
		return nil
	case before.Is("INTO"), ahead.Peek().Is(":"):
		return events.Refuse("a statement cannot assign a variable; use SET @name = (SELECT …)")
	}
	value, err := r.session.Value(reference)
	if err == nil {
		r.scanner = ahead
		r.out.replace(t.Start, ahead.at, "("+Literal(value)+")")
	}
	return err
}

// Reference names, in lower case, the variable or function of the session that starts
// with t, such as @x, @@time_zone or database(), and reads the rest of it. It is "" for anything else.
func Reference(t Token, rest *Scanner) string {
	switch {
	case t.Kind == Variable && t.Text == "@":
		return "@" + strings.ToLower(rest.Next().Value())
	case t.Kind == Variable:
		return strings.ToLower(t.Text)
	case t.Is("CURRENT_USER"):
		rest.Accept("(", ")")
		return "current_user()"
	case t.Is("DATABASE", "SCHEMA", "USER", "SESSION_USER", "SYSTEM_USER", "VERSION", "CONNECTION_ID", "ROW_COUNT", "FOUND_ROWS", "LAST_INSERT_ID") &&
		rest.Accept("(", ")"):
		return strings.ToLower(t.Text) + "()"
	}
	return ""
}
