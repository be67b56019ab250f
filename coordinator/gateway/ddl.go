package gateway

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/relay"
	"github.com/lockstep/lockstep/internal/sqltext"
)

// runDDL commits the open transaction, and then changes a shard's schema once no other uses the tables concerned.
func (s *session) runDDL(st *statement, r *request) error {
	words := st.words()
	verb := words.Next()
	object := verb
	for object.Kind != sqltext.End && !object.Is(ddlObjects...) {
		object = words.Next()
	}
	switch {
	case object.Kind == sqltext.End:
		return sqltext.SyntaxError(st.text)
	case object.Is("PREPARE") && verb.Is("DROP"):
		return withName(words, s.deallocate)
	case object.Is("DATABASE", "SCHEMA"):
		return s.runDatabaseDDL(st, r, verb, words)
	case object.Is("EVENT"):
		return refuse("an event runs on the server alone, outside Lockstep's transactions; schedule it in a client")
	case !object.Is("TRUNCATE", "TABLE", "TABLES", "INDEX", "VIEW", "TRIGGER", "FUNCTION", "PROCEDURE"):
		return refuse("the gateway changes only what is inside a shard; for a %s, use its server", strings.ToUpper(object.Text))
	case object.Is("TABLE"):
		if err := checkEngine(words); err != nil {
			return err
		}
	case object.Is("TRIGGER", "FUNCTION", "PROCEDURE"):
		st = st.inOwnDatabase()
	}
	ro, err := s.locate(st)
	if err != nil {
		return err
	}
	if !ro.joins {
		return sqltext.SyntaxError(st.text)
	}
	if object.Is("VIEW", "TRIGGER", "FUNCTION", "PROCEDURE") {
		ro.define()
	} else if err := s.adaptTable(ro, r); err != nil {
		return err
	}
	return s.alter(ro, r)
}

var ddlObjects = strings.Fields(`TRUNCATE TABLE TABLES INDEX VIEW DATABASE SCHEMA TRIGGER FUNCTION PROCEDURE EVENT USER ROLE SERVER
	TABLESPACE SEQUENCE PACKAGE INSTANCE PREPARE LOGFILE RESOURCE LIBRARY REFERENCE TEMPORARY`)

// inOwnDatabase gives the bare names in stored code to the database that the code is made in.
func (st *statement) inOwnDatabase() *statement {
	moved := *st
	if i := slices.IndexFunc(st.Refs, func(ref sqltext.Ref) bool { return ref.Kind == sqltext.Object }); i >= 0 {
		moved.database = cmp.Or(st.Refs[i].Database, st.database)
	}
	return &moved
}

// define readies a statement that stores code, and runs none of it. All that
// is made through the gateway belongs to Lockstep's account, as its users are none of the server's.
func (ro *routed) define() {
	ro.sketch = events.Sketch{}
	for i := range ro.Refs {
		ref := &ro.Refs[i]
		if ro.rename(ref); ref.Kind == sqltext.Definer {
			ro.edit(ref.Start, ref.End, "CURRENT_USER")
		}
	}
	// Its own name comes first, and a trigger's table next.
	subjects := 1
	if words := ro.words(); words.Accept("DROP") {
		subjects = len(ro.Refs)
	} else if isTrigger(words) {
		subjects = 2
	}
	for _, ref := range ro.Refs {
		if ref.Kind <= sqltext.Object && len(ro.sketch.Writes) < subjects {
			ro.sketch.Writes = append(ro.sketch.Writes, ref.Name)
		}
	}
}

func isTrigger(words sqltext.Scanner) bool {
	for !words.Done() && !words.Peek().Is(ddlObjects...) {
		words.Next()
	}
	return words.Accept("TRIGGER")
}

// adaptTable gives the session's values only to the query of a CREATE TABLE … SELECT. A default must keep its function.
func (s *session) adaptTable(ro *routed, r *request) error {
	words := ro.words()
	for !words.Done() && !words.Peek().Is("SELECT") {
		words.Next()
	}
	query := words.Peek().Start
	ro.statement = new(*ro.statement)
	ro.Refs = slices.DeleteFunc(slices.Clone(ro.Refs), func(ref sqltext.Ref) bool { return ref.Kind > sqltext.Qualifier && ref.Start < query })
	ro.sketch.Traits &^= events.Commits
	return s.adapt(ro, r)
}

func (s *session) alter(ro *routed, r *request) error {
	if err := s.endBeforeParsed(ro); err != nil {
		return err
	}
	if s.traits.readOnly {
		return failure(mysql.ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION, "Cannot execute statement in a READ ONLY transaction.")
	}
	return s.call(events.CallDDL, ro, r)
}

// endBeforeParsed is endBeforeDDL for a statement that only its server can parse. MySQL commits
// nothing for one that does not parse, so the server is first asked to prepare it.
func (s *session) endBeforeParsed(ro *routed) error {
	if s.txn == nil {
		return s.endBeforeDDL()
	}
	parsing, warnings := *ro, s.warnings
	parsing.sketch = events.Sketch{} // until the commit, it must not wait for its tables
	r := &request{query: events.Query{Protocol: events.ViaPrepared}, describes: true, into: relay.Discard{}}
	if err := s.call(events.CallDescribe, &parsing, r); err != nil && (s.txn == nil || fromParser(condition(err))) {
		return err
	}
	s.warnings = warnings
	return s.endBeforeDDL()
}

// fromParser leaves out the errors that say nothing of a statement's text.
func fromParser(why *events.Condition) bool {
	switch why.Errno {
	case mysql.ER_UNSUPPORTED_PS, mysql.ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION, events.ErrnoRetry:
		return false
	}
	return !strings.HasPrefix(why.State, "42S") // these are about tables and columns
}

// endBeforeDDL is the commit that a statement which commits by itself brings about.
func (s *session) endBeforeDDL() error {
	if s.blocked() {
		return s.proceed()
	}
	return s.commitImplicitly()
}

func (s *session) runDatabaseDDL(st *statement, r *request, verb sqltext.Token, words sqltext.Scanner) error {
	lenient := words.Accept("IF", "NOT", "EXISTS") || words.Accept("IF", "EXISTS")
	name := st.database
	if !verb.Is("ALTER") || !words.Peek().Is("DEFAULT", "CHARACTER", "CHARSET", "COLLATE") {
		name = words.Value(words.Next())
	}
	sh, _ := s.shardOf(name) // a name that is no shard's is answered below
	if sh == nil && !verb.Is("CREATE") || sh != nil && verb.Is("CREATE") {
		if err := s.endBeforeDDL(); err != nil {
			return err
		}
	}
	var why *events.Condition
	switch {
	case verb.Is("ALTER"):
		return s.alterDatabase(name, r, words)
	case verb.Is("CREATE") && sh != nil:
		why = failure(mysql.ER_DB_CREATE_EXISTS, "Can't create database '%s'; database exists", name)
	case verb.Is("DROP") && sh == nil:
		why = failure(mysql.ER_DB_DROP_EXISTS, "Can't drop database '%.64s'; database doesn't exist", name)
	default:
		return refuse("each database is a shard; add or remove one in the config file")
	}
	if !lenient {
		return why
	}
	why.Level = "Note"
	s.warnings = append(s.warnings, *why)
	if sh != nil {
		r.done.Affected = 1
	}
	return nil
}

func (s *session) alterDatabase(name string, r *request, options sqltext.Scanner) error {
	sh, err := s.shardOf(name)
	if err != nil {
		return err
	}
	for words := options; !words.Done(); {
		if words.Next().Is("READ", "UPGRADE") {
			return refuse("the gateway changes only a database's defaults; use `lockstep tables deny` to keep writers off")
		}
	}
	ro, err := s.routeTail(sh, "ALTER DATABASE "+sqltext.QuoteName(sh.schema()), options.Rest(), r)
	if err != nil {
		return err
	}
	ro.sketch = events.Sketch{Writes: []string{sh.schema()}}
	return s.alter(ro, r)
}

func checkEngine(words sqltext.Scanner) error {
	for before, depth := (sqltext.Token{}), 0; !words.Done(); {
		switch t := words.Next(); {
		case t.Is("("):
			depth++
		case t.Is(")"):
			depth--
		case t.Is("SELECT"):
			return nil
		case t.Is("ENGINE") && depth == 0 && !before.Is("TABLE", "EXISTS"):
			engine := words
			assigned := engine.Accept("=")
			if name := strings.ToLower(engine.Value(engine.Next())); name != "innodb" && (assigned || slices.Contains(otherEngines, name)) {
				return refuse("Lockstep can write only InnoDB tables, as %.32s does not roll back; use ENGINE=InnoDB", name)
			}
		default:
			before = t
		}
	}
	return nil
}

var otherEngines = strings.Fields("myisam memory heap csv archive blackhole merge mrg_myisam federated aria")

// runMaintenance runs ANALYZE, OPTIMIZE, REPAIR, CHECK or CHECKSUM TABLE, whose rows name the schema.
func (s *session) runMaintenance(st *statement, r *request) error {
	words := st.words()
	verb := words.Next()
	if words.AcceptAny("LOCAL", "NO_WRITE_TO_BINLOG"); !words.AcceptAny("TABLE", "TABLES") {
		return sqltext.SyntaxError(words.Rest())
	}
	ro, err := s.route(st, r)
	if err != nil {
		return err
	}
	if verb.Is("CHECK") {
		if err := s.endBeforeParsed(ro); err != nil {
			return err
		}
	}
	run := s.alter
	if verb.Is("CHECK", "CHECKSUM") {
		run = s.runRouted
	}
	return s.rework(ro, r, run, func(row []cell) bool {
		row[0].text = strings.Replace(row[0].text, ro.shard.schema()+".", ro.shard.name+".", 1)
		return true
	})
}
