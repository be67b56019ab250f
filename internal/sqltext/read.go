package sqltext

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
)

// Limits on what a statement may name and nest.
const (
	maxNames       = 4096
	maxParentheses = 1024
)

// Reading is what the tokens of a statement, or of stored code, tell.
type Reading struct {
	events.Sketch
	// Refs has the places where the text speaks of a database or of the session, in order.
	Refs []Ref
	// Assignments has the parts of each SET statement.
	Assignments []Assignment
	// Params counts the ? marks.
	Params int
	// Unfit, if set, says why it cannot run as stored code.
	Unfit string
}

// RefKind is the type of a Ref.
type RefKind uint8

// The kinds of Ref.
const (
	// Table is a table or view, and Object a procedure or trigger, or a routine that is being defined.
	Table RefKind = iota
	Object
	// Qualifier is a database's name before a column's table or before a function.
	Qualifier
	// Function is one whose value belongs to the session, such as DATABASE().
	Function
	// Variable is a system variable that is read. Its Database is its scope.
	Variable
	// Definer is the account after DEFINER =.
	Definer
)

// Ref is a place in a text.
type Ref struct {
	Kind RefKind
	// Start and End span it, and Name starts at NameStart.
	Start, NameStart, End int
	Database, Name        string
	// Written and Aliased are for a Table.
	Written, Aliased bool
}

// Assignment is one part of a SET statement.
type Assignment struct {
	// Name is a system variable's, or empty for a user variable, NAMES and CHARACTER SET.
	Name string
	// Scoped says that SESSION or LOCAL is spelled out, or implied by the lack of @@.
	Scoped bool
	// The target spans from Start to End, and the value from ValueStart to ValueEnd.
	Start, End, ValueStart, ValueEnd int
}

// ErrOwnName refuses a name that is Lockstep's.
var ErrOwnName = events.Refuse("names that start with _lockstep_ are Lockstep's own")

// reader walks through a text with one token of hindsight and one of foresight.
//
// It needs no grammar, because a table's name can stand in few places: after certain
// reserved words, and after a comma in a list that one of them began. Every doubt is
// settled towards taking a word for a table or a function, since a name that is
// neither costs only a look into the catalog, whereas a missed one would pass the fence.
type reader struct {
	Reading
	scanner          Scanner
	before, t, after Token
	clauses
	err error
}

// Read reads one statement, or the definition of a view, trigger or routine. It refuses
// a text that reaches for the server's files or for Lockstep's own tables.
func Read(text string, dialect events.Dialect) (Reading, error) {
	r := reader{scanner: Scan(text, dialect)}
	r.after = r.scanner.Next()
	for r.advance(); r.t.Kind != End && r.err == nil; r.advance() {
		r.take()
		if len(r.outer) > maxParentheses || len(r.ctes)+len(r.Reads)+len(r.Writes)+len(r.Functions)+len(r.Variables) > maxNames {
			r.refuse(fmt.Sprintf("a statement may nest %d parentheses, and have %d different names", maxParentheses, maxNames))
		}
	}
	r.endAssignment()
	return r.Reading, r.err
}

func (r *reader) refuse(why string) { r.err = events.Refuse(why) }

// advance checks each token, also those that a rule takes along with another.
func (r *reader) advance() {
	r.before, r.t, r.after = r.t, r.after, r.scanner.Next()
	switch t := r.t; t.Kind {
	case Unclosed:
		r.err = SyntaxError(t.Text)
	case Word, Name, UserVariable:
		if strings.IndexByte(t.Text[:min(3, len(t.Text))], '_') >= 0 && admit.IsOwnTable(r.value()) {
			r.err = ErrOwnName
		}
		if encoding := r.scanner.dialect.Encoding; encoding != events.UTF8 {
			r.checkSpelling(encoding)
		}
		if t.Is(clockWords...) {
			r.Traits |= events.UsesClock
		}
	}
}

// clockWords need no parenthesis to read the clock or to give a TIME.
var clockWords = strings.Fields("CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP LOCALTIME LOCALTIMESTAMP UTC_DATE UTC_TIME UTC_TIMESTAMP TIME")

// checkSpelling refuses bytes that a server might take for white space, or that name what Lockstep cannot tell.
func (r *reader) checkSpelling(encoding events.Encoding) {
	afterDashes := strings.HasSuffix(r.scanner.text[:r.t.Start], "--")
	if !isASCII(r.t.Text) && (encoding != events.Latin1 || afterDashes) {
		r.refuse("names beyond ASCII need the character set utf8mb4 or latin1; say SET NAMES utf8mb4")
	}
}

func (r *reader) value() string { return r.scanner.Value(r.t) }

func (r *reader) take() {
	switch t := r.t; {
	case t.Kind == Symbol:
		r.symbol(t.Text[0])
	case r.targetNext:
		r.target()
	case t.Kind == UserVariable:
		r.userVariable()
	case t.Kind == SystemVariable:
		r.systemVariable()
	case !t.IsName():
	case r.expected != nothing && !r.leadsToName():
		r.expectedName()
	case r.expected != nothing && !r.beginsQuery():
	case t.Kind == Word && r.keyword():
	case r.after.Is("."):
		r.path()
	case r.after.Is("("):
		r.call()
	}
}

func (r *reader) userVariable() {
	r.Variables = appendNew(r.Variables, r.value())
	if r.after.Is(":") {
		r.Traits |= events.Assigns
	}
}

func (r *reader) systemVariable() {
	start := r.t.Start
	scope, name := r.scopedName()
	if name == "last_insert_id" || name == "identity" {
		r.Traits |= events.UsesInsertID
	}
	r.Refs = append(r.Refs, Ref{Kind: Variable, Start: start, End: r.t.End(), Database: scope, Name: name})
}

// scopedName reads the rest of @@scope.name, however that is spaced or quoted.
func (r *reader) scopedName() (scope, name string) {
	name = r.value()
	if r.after.Is(".") {
		r.advance()
		name += "."
	}
	if strings.HasSuffix(name, ".") {
		r.advance()
		name += strings.ToLower(r.value())
	}
	if scope, bare, found := strings.Cut(name, "."); found && slices.Contains(scopes, scope) {
		return scope, bare
	}
	return "", name
}

var scopes = []string{"session", "local", "global", "persist", "persist_only"}

// qualified reads a name that may have a database's before it.
func (r *reader) qualified(kind RefKind) Ref {
	ref := Ref{Kind: kind, Start: r.t.Start, NameStart: r.t.Start, End: r.t.End(), Name: r.value()}
	if !r.after.Is(".") {
		return ref
	}
	r.advance()
	r.advance()
	if r.t.IsName() { // else it is the t.* of a DELETE
		ref.Database, ref.Name, ref.NameStart, ref.End = ref.Name, r.value(), r.t.Start, r.t.End()
	}
	return ref
}

// path takes a name with dots that stands where no table is expected.
func (r *reader) path() {
	ref := r.qualified(Qualifier)
	switch {
	case ref.Database == "":
		return
	case r.after.Is("."):
		r.advance()
		r.advance()
	case r.after.Is("("):
		r.Functions = appendNew(r.Functions, strings.ToLower(ref.Name))
	case !r.defining || slices.Contains(r.Writes, ref.Database):
		return // an alias and its column
	}
	r.Refs = append(r.Refs, ref)
}

func (r *reader) addTable(ref Ref) {
	ref.Aliased = r.after.IsName() && !r.after.Is(tableFollowers...)
	r.Refs = append(r.Refs, ref)
	switch {
	case IsInformationSchema(ref.Database):
		r.Traits |= events.Inspects
	case ref.Written:
		r.Writes = appendNew(r.Writes, ref.Name)
	default:
		r.Reads = appendNew(r.Reads, ref.Name)
	}
}

var tableFollowers = strings.Fields(`WHERE JOIN INNER LEFT RIGHT CROSS NATURAL STRAIGHT_JOIN ON USING GROUP ORDER HAVING
	LIMIT UNION EXCEPT INTERSECT WINDOW FOR LOCK INTO USE FORCE IGNORE SET`)

// InformationSchema is the one database that is no shard.
const InformationSchema = "information_schema"

// IsInformationSchema reports whether a database is that one.
func IsInformationSchema(database string) bool { return strings.EqualFold(database, InformationSchema) }

// call takes a name before a parenthesis.
func (r *reader) call() {
	name := strings.ToLower(r.value())
	switch name {
	case "database", "schema", "user", "session_user", "system_user", "connection_id", "row_count", "found_rows":
		r.sessionFunction(name)
	case "release_all_locks":
		r.Traits |= events.NamesLocks
		r.sessionFunction(name)
	case "get_lock", "release_lock", "is_free_lock", "is_used_lock":
		r.Traits |= events.NamesLocks
	case "last_insert_id":
		r.Traits |= events.UsesInsertID
		if !r.scanner.Peek().Is(")") {
			r.Traits |= events.SetsInsertID
		}
	case "rand":
		r.Traits |= events.UsesRand
	case "load_file":
		r.refuse("LOAD_FILE() reads the server's files; pass the contents as a value")
	case "nextval", "lastval", "setval":
		r.sequence()
		fallthrough
	default:
		spelledAsBuiltin := r.t.Kind == Word && (r.after.Start == r.t.End() || !admit.Tight(name))
		builtin := spelledAsBuiltin && (grammar[name] || admit.Builtin(name, r.scanner.dialect.MariaDB))
		if !builtin && !r.defining {
			r.Functions = appendNew(r.Functions, name)
		}
		if !grammar[name] {
			r.Traits |= events.UsesClock
		}
	}
}

func (r *reader) sequence() {
	if r.scanner.dialect.MariaDB {
		r.refuse("sequences do not roll back; use AUTO_INCREMENT or a counter row")
	}
}

func (r *reader) sessionFunction(name string) {
	start := r.t.Start
	if r.after.Is("(") && r.scanner.Peek().Is(")") {
		r.advance()
		r.advance()
	} else if name != "current_user" {
		return
	}
	r.Refs = append(r.Refs, Ref{Kind: Function, Start: start, End: r.t.End(), Name: name})
}

// grammar has the keywords that may stand before a parenthesis.
var grammar = func() map[string]bool {
	words := map[string]bool{}
	for word := range strings.FieldsSeq(`against all and any as between bigint binary bit blob by case cast character check
		columns datetime dec decimal default distinct distinctrow div do double else elseif enum except exists extract float
		for from having in index int integer intersect into is join json_table key lateral like limit match mediumint nchar
		not numeric nvarchar of on or over partition real regexp return rlike rollup row select set smallint some
		straight_join text then tinyint union unique until using value values varbinary varchar when where while xor`) {
		words[word] = true
	}
	return words
}()

func appendNew(list []string, s string) []string {
	if slices.Contains(list, s) {
		return list
	}
	return append(list, s)
}
