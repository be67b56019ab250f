package sqltext

import (
	"slices"
	"strings"

	"github.com/lockstep/lockstep/events"
)

// clauses knows where in a statement a table's name may stand.
type clauses struct {
	level
	// outer has a level for each open parenthesis.
	outer []level
	// ctes has the common table expressions that are in scope.
	ctes     []string
	expected expectation
	// targetNext says that a variable of a SET comes next.
	targetNext bool
	statement
}

// statement is the state between two semicolons.
type statement struct {
	// verb is INSERT, UPDATE, DELETE, LOAD, SIGNAL or that of DDL, once one has come.
	verb string
	// defining is set in DDL, outside any query or stored code. onTable says that ON names its table.
	defining, onTable bool
	// firstTarget is the index in Refs of a DELETE's first table.
	firstTarget int
}

// level is the state between one pair of parentheses.
type level struct {
	// query is set where FROM starts a list of tables, unlike in TRIM(x FROM y).
	query bool
	// tables, with and set say what a comma separates.
	tables, with, set bool
	// writes says that the tables are changed, and recursive that a CTE can name itself.
	writes, recursive bool
	// joins says that a JOIN has come, to which a USING would belong.
	joins bool
	// cte is the one that is being defined, and outerCTEs counts those of outer levels.
	cte       string
	outerCTEs int
}

// expectation is what a name that comes next is.
type expectation uint8

const (
	nothing expectation = iota
	aTable
	// aTarget stands between DELETE and FROM, where a bare name is an alias.
	aTarget
	aCTE
	aProcedure
	// anObject is a trigger or routine that DDL names, and aRoutine one whose body follows.
	anObject
	aRoutine
)

func (r *reader) symbol(c byte) {
	switch c {
	case '(':
		joined := r.expected == aTable
		r.outer = append(r.outer, r.level)
		r.level = level{tables: joined, writes: joined && r.writes, outerCTEs: len(r.ctes)}
	case ')':
		r.closeLevel()
	case ',':
		r.comma()
	case ';':
		r.endAssignment()
		r.clauses = clauses{}
	case '{':
		r.Traits |= events.UsesClock // as in {t '10:00'}
	case '?':
		r.Params++
	}
}

func (r *reader) closeLevel() {
	r.expected = nothing
	last := len(r.outer) - 1
	if last < 0 {
		return
	}
	r.ctes = r.ctes[:r.outerCTEs]
	r.level, r.outer = r.outer[last], r.outer[:last]
	if r.cte != "" && !r.after.Is("AS") {
		r.ctes, r.cte = append(r.ctes, r.cte), ""
	}
}

func (r *reader) comma() {
	switch {
	case r.tables && r.verb == "DELETE" && !r.query && len(r.outer) == 0:
		r.expected = aTarget
	case r.tables:
		r.expected = aTable
	case r.with:
		r.expected = aCTE
	case r.set:
		r.endAssignment()
		r.targetNext = true
	}
}

// leadsToName reports whether a word that stands where a name is expected is a keyword instead.
func (r *reader) leadsToName() bool {
	switch t := r.t; {
	case r.before.Is("{"): // ODBC's OJ, for which MariaDB takes any name
		return true
	case t.Kind != Word:
		return false
	case t.Is("RECURSIVE") && r.expected == aCTE:
		r.recursive = true
		return true
	case t.Is("LATERAL"): // which MariaDB does not reserve
		return r.after.Is("(")
	case t.Is("QUICK"):
		return r.expected == aTarget
	}
	return r.beginsQuery() ||
		r.t.Is("LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "IGNORE", "INTO", "IF", "NOT", "EXISTS", "TO", "AS")
}

func (r *reader) beginsQuery() bool {
	return r.t.Is("SELECT", "WITH", "VALUES", "TABLE", "FROM", "DUAL") || r.t.Is("JSON_TABLE") && r.after.Is("(")
}

func (r *reader) expectedName() {
	expected := r.expected
	r.expected = nothing
	switch expected {
	case aCTE:
		if r.cte = r.value(); r.recursive {
			r.ctes = append(r.ctes, r.cte)
		}
	case aTable, aTarget:
		ref := r.qualified(Table)
		ref.Written = r.writes
		if ref.Database != "" || expected == aTable && (r.writes && r.verb == "INSERT" || !slices.Contains(r.ctes, ref.Name)) {
			r.addTable(ref)
		}
	case aProcedure:
		ref := r.qualified(Object)
		r.Refs = append(r.Refs, ref)
		r.Procedures = appendNew(r.Procedures, strings.ToLower(ref.Name))
	case anObject, aRoutine:
		r.Refs = append(r.Refs, r.qualified(Object))
		if expected == aRoutine {
			r.statement = statement{}
		}
	}
}

// keyword takes a word, and reports whether it is a keyword that matters here.
func (r *reader) keyword() bool {
	var buffer [len("sql_calc_found_rows")]byte
	if len(r.t.Text) > len(buffer) {
		return false
	}
	word := buffer[:len(r.t.Text)]
	for i := range word {
		word[i] = r.t.Text[i] | 0x20
		if r.t.Text[i] == '_' {
			word[i] = '_'
		}
	}
	return r.queryKeyword(word) || r.writeKeyword(word) || r.codeKeyword(word) || r.ddlKeyword(word)
}

func (r *reader) endTables() { r.tables, r.expected = false, nothing }

func (r *reader) queryKeyword(word []byte) bool {
	switch string(word) {
	case "select":
		r.level = level{query: true, outerCTEs: r.outerCTEs}
		r.expected, r.defining = nothing, false
	case "with":
		if r.after.Is("ROLLUP", "PARSER", "VALIDATION", "TABLE", "CHECK", "CASCADED", "LOCAL", "QUERY", "SYSTEM") && !r.scanner.Peek().Is("AS", "(") {
			return true
		}
		r.level = level{with: true, outerCTEs: r.outerCTEs}
		r.expected = aCTE
	case "from":
		if r.expected == aTarget || r.verb == "DELETE" && r.writes {
			r.query, r.firstTarget = true, len(r.Refs)
		}
		if r.query && !r.inNthValue() {
			r.tables, r.expected = true, aTable
		}
	case "join", "straight_join":
		if r.tables && !r.before.Is("FOR") {
			r.joins, r.expected = true, aTable
		}
	case "table", "tables":
		return r.tableKeyword()
	case "where", "having", "limit", "union", "dual":
		r.endTables()
	case "group", "order":
		if !r.before.Is("FOR") {
			r.endTables()
		}
	case "values":
		if r.expected != nothing || r.after.Is("ROW") {
			r.endTables()
		}
		r.defining = r.defining && !r.after.Is("ROW", "(")
	case "json_table":
		r.expected = nothing
	case "window":
		if r.scanner.Peek().Is("AS") {
			r.endTables()
		}
	case "returning":
		if r.scanner.dialect.MariaDB {
			r.endTables()
		}
	case "for", "lock":
		r.lockKeyword()
	case "into":
		r.endTables()
		r.Traits |= events.Assigns
	case "outfile", "dumpfile":
		if r.before.Is("INTO") && r.after.Kind == String {
			r.refuse("SELECT … INTO a file writes on the server; save the rows on the client")
		}
	case "sql_calc_found_rows":
		r.Traits |= events.CountsRows
	case "current_user":
		r.sessionFunction("current_user")
	default:
		return false
	}
	return true
}

// inNthValue reports whether a FROM is that of NTH_VALUE(…) FROM FIRST OVER ….
func (r *reader) inNthValue() bool {
	ahead := r.scanner
	ahead.Accept("RESPECT", "NULLS")
	return r.before.Is(")") && r.after.Is("FIRST", "LAST") && ahead.Accept("OVER")
}

func (r *reader) lockKeyword() {
	if r.before.Is("VALUE") {
		r.sequence()
	}
	if r.t.Is("FOR") && r.after.Is("UPDATE", "SHARE") || r.t.Is("LOCK") && r.after.Is("IN") {
		r.Traits |= events.LocksRows
		r.endTables()
	}
}

func (r *reader) tableKeyword() bool {
	maintains := !r.query && r.before.Is("ANALYZE", "OPTIMIZE", "REPAIR", "CHECK", "CHECKSUM", "LOCAL", "NO_WRITE_TO_BINLOG")
	lists := maintains || r.defining && (r.verb == "DROP" || r.verb == "RENAME")
	if r.t.Is("TABLES") && !lists {
		return false
	}
	changes := maintains && !r.before.Is("CHECK", "CHECKSUM")
	r.writes = changes || r.verb == "LOAD" || r.defining && (r.verb != "CREATE" || r.before.Is("CREATE", "TEMPORARY", "REPLACE"))
	r.tables, r.expected = lists, aTable
	return true
}

func (r *reader) writeKeyword(word []byte) bool {
	switch string(word) {
	case "insert", "replace":
		if r.after.Is("(") || r.before.Is("BEFORE", "AFTER", "OR") || r.verb == "CREATE" {
			return false
		}
		r.Traits |= events.Inserts
		if r.t.Is("REPLACE") {
			r.Traits |= events.Deletes
		}
		if r.verb != "LOAD" {
			r.beginWrite("INSERT", level{}, aTable)
		}
	case "update":
		switch {
		case r.before.Is("KEY"):
			r.Traits |= events.Updates
			r.ctes = nil // they belonged to the INSERT's query
			r.endTables()
		case !r.before.Is("FOR", "ON", "BEFORE", "AFTER"):
			r.Traits |= events.Updates
			r.beginWrite("UPDATE", level{tables: true}, aTable)
		}
	case "delete":
		if !r.before.Is("ON", "BEFORE", "AFTER") {
			r.Traits |= events.Deletes
			r.beginWrite("DELETE", level{tables: true}, aTarget)
		}
	case "using":
		if r.verb == "DELETE" && r.writes && len(r.outer) == 0 && !r.joins {
			r.forgetAliases()
			r.tables, r.expected = true, aTable
		}
	case "load":
		r.verb = "LOAD"
		r.Traits |= events.Inserts | events.Assigns | events.Uploads
	default:
		return false
	}
	return true
}

func (r *reader) beginWrite(verb string, l level, expected expectation) {
	l.writes, l.outerCTEs = true, r.outerCTEs
	r.level, r.expected, r.statement = l, expected, statement{verb: verb}
}

// forgetAliases takes back the bare names between DELETE FROM and USING, for routing.
func (r *reader) forgetAliases() {
	aliases := slices.DeleteFunc(r.Refs[r.firstTarget:], func(ref Ref) bool { return ref.Kind == Table && ref.Database == "" })
	r.Refs = r.Refs[:r.firstTarget+len(aliases)]
}
