package sqltext

import (
	"strings"

	"github.com/lockstep/lockstep/events"
)

// This file has the keywords of DDL, of stored code and of SET.

func (r *reader) codeKeyword(word []byte) bool {
	switch string(word) {
	case "call":
		r.expected = aProcedure
		r.Traits |= events.Assigns
	case "set":
		r.endTables()
		isStatement := r.verb == "" && len(r.outer) == 0 && !r.before.Is("CHARACTER", "CHAR") && !r.after.Is("(")
		r.set, r.targetNext = r.set || isStatement, isStatement
	case "signal", "resignal":
		r.verb = "SIGNAL" // its SET has no variables
	case "row":
		if r.before.Is("EACH") {
			r.clauses = clauses{}
		}
	case "grant", "revoke", "kill", "show", "purge":
		r.Unfit = "it runs " + strings.ToUpper(r.t.Text) + ", which concerns the whole server"
	default:
		return !r.amidStatement() && r.verbKeyword(word)
	}
	return true
}

// amidStatement reports whether a word cannot begin a statement, and is thus a name unless it is reserved.
func (r *reader) amidStatement() bool {
	return r.query || r.set || r.verb != "" || len(r.outer) > 0 || r.before.Is("BY", ",")
}

func (r *reader) verbKeyword(word []byte) bool {
	switch string(word) {
	case "analyze", "optimize", "repair", "check", "flush":
		if r.before.Kind != End && !r.before.Is("EXPLAIN", "DESCRIBE", "DESC") && r.after.Kind == Word {
			r.Traits |= events.Commits
		}
		return false
	case "commit", "rollback":
		if r.after.Kind == End || r.after.Is(";", "WORK", "AND", "NO", "RELEASE") {
			r.Traits |= events.Commits
		}
	case "transaction":
		if r.before.Is("START") {
			r.Traits |= events.Commits
		}
	case "prepare", "execute":
		if r.after.Is("IMMEDIATE") || r.t.Is("PREPARE") && r.scanner.Peek().Is("FROM") {
			r.Unfit = "it builds SQL as it runs, so Lockstep cannot tell what it reaches; send that SQL from the client"
		}
	case "xa":
		if r.after.Is("START", "BEGIN", "END", "PREPARE", "COMMIT", "ROLLBACK") {
			r.Unfit = "it has XA statements, and Lockstep must end each transaction itself"
		}
	default:
		return false
	}
	return true
}

// CharsetVariables are those that SET NAMES sets.
var CharsetVariables = []string{"character_set_client", "character_set_results", "collation_connection"}

// target takes what a part of a SET statement assigns to.
func (r *reader) target() {
	r.targetNext = false
	a, scope := Assignment{Start: r.t.Start, Scoped: true}, ""
	if r.t.Is("SESSION", "LOCAL", "GLOBAL", "PERSIST", "PERSIST_ONLY") && r.after.IsName() {
		scope = strings.ToLower(r.t.Text)
		r.advance()
	}
	switch t := r.t; {
	case t.Kind == UserVariable:
		r.userVariable()
		r.Traits |= events.Assigns
	case t.Kind == SystemVariable:
		scope, a.Name = r.scopedName()
		a.Scoped = scope != ""
	case r.after.Is("=", ":") && !t.Is("PASSWORD"):
		a.Name = strings.ToLower(r.value())
	case t.Is("NAMES", "CHARSET", "CHARACTER", "CHAR"):
		for _, name := range CharsetVariables {
			r.Settings = appendNew(r.Settings, name)
		}
	case t.Is("TRANSACTION"):
		a.Name = "transaction_isolation"
	case !r.after.Is("."): // a trigger's NEW.column
		r.Unfit = "the gateway does not run SET " + strings.ToUpper(t.Text)
	}
	if scope != "" && scope != "session" && scope != "local" {
		r.Unfit = "the gateway sets only session variables; set a global one on each shard's server"
	}
	if a.Name != "" {
		r.Settings = appendNew(r.Settings, a.Name)
	}
	a.End = r.t.End()
	for r.after.Is(":", "=") {
		r.advance()
	}
	a.ValueStart = r.t.End()
	r.Assignments = append(r.Assignments, a)
}

func (r *reader) endAssignment() {
	if last := len(r.Assignments) - 1; last >= 0 && r.Assignments[last].ValueEnd == 0 {
		r.Assignments[last].ValueEnd = max(r.before.End(), r.Assignments[last].ValueStart)
	}
}

func (r *reader) ddlKeyword(word []byte) bool {
	switch string(word) {
	case "create", "alter", "drop", "rename":
		r.ddlVerb()
	case "truncate":
		if r.amidStatement() || !r.truncates() {
			return false
		}
		r.ddlVerb()
		r.writes, r.expected = true, aTable
	default:
		return r.defining && r.objectKeyword(word)
	}
	return true
}

// truncates tells the statement from the function, and from a variable or label of that name.
func (r *reader) truncates() bool {
	next := r.scanner.Peek()
	return r.after.Is("TABLE") || r.after.IsName() && (next.Kind == End || next.Is(";", ".", "WAIT", "NOWAIT"))
}

func (r *reader) ddlVerb() {
	if r.defining { // a part of ALTER TABLE
		if r.t.Is("RENAME") && !r.after.Is("COLUMN", "INDEX", "KEY") {
			r.writes, r.expected = true, aTable
		}
		return
	}
	r.statement = statement{verb: strings.ToUpper(r.t.Text), defining: true}
	switch {
	case r.after.Is("TEMPORARY"):
		r.Traits |= events.Temporary
	case r.after.Is("USER", "ROLE", "DATABASE", "SCHEMA", "EVENT", "SERVER", "TABLESPACE", "INSTANCE"):
		r.Unfit = "it changes more than the shard's tables"
	case r.before.Kind != End: // else it is the head of the definition that is being read
		r.Traits |= events.Commits
	}
}

func (r *reader) objectKeyword(word []byte) bool {
	// Past its first name, DDL on a table may use these words for columns.
	named := r.writes || r.onTable
	switch string(word) {
	case "definer":
		if named || !r.after.Is("=") {
			return false
		}
		r.definer()
	case "index":
		r.onTable = r.onTable || !named && len(r.outer) == 0
	case "trigger":
		r.onTable, r.expected = true, anObject
	case "procedure", "function":
		if named || len(r.outer) > 0 {
			return false
		}
		r.expected = aRoutine
	case "view":
		if named || len(r.outer) > 0 {
			return false
		}
		r.tables, r.writes, r.expected = r.verb == "DROP", true, aTable
	case "on":
		if r.onTable {
			r.onTable, r.writes, r.expected = false, true, aTable
		}
	case "to":
		if r.verb == "RENAME" {
			r.expected = aTable
		}
	case "references":
		r.writes, r.expected = true, aTable
	case "like":
		if r.verb == "CREATE" && r.after.IsName() && (len(r.outer) == 0 || r.before.Is("(")) {
			r.writes, r.expected = false, aTable
		}
	default:
		return false
	}
	return true
}

func (r *reader) definer() {
	r.advance()
	r.advance()
	start := r.t.Start
	if r.after.Kind == UserVariable { // the host
		r.advance()
	} else if r.after.Is("(") {
		r.advance()
		r.advance()
	}
	r.Refs = append(r.Refs, Ref{Kind: Definer, Start: start, End: r.t.End()})
}
