package gateway

import (
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/coordinator/gateway/sqltext"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
)

var errOwnTable = refuse("names that start with _lockstep_ are Lockstep's own")

// runDDL changes tables, indexes or views, once no open transaction uses them.
func (s *session) runDDL(r *request) error {
	object, err := checkDDL(r.text)
	if err != nil {
		return err
	}
	st, shard, err := route(r, s)
	switch {
	case err != nil:
		return err
	case s.txn != nil:
		return refuse("DDL would commit the open transaction on one shard alone; COMMIT or ROLLBACK first")
	case s.blocked():
		return s.proceed()
	case s.takeTraits().readOnly:
		return failure(mysql.ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION, "Cannot execute statement in a READ ONLY transaction.")
	case shard == "":
		return sqltext.SyntaxError(r.text)
	case shard == informationSchema:
		return errInformationSchema
	case st.Query && !object.Is("VIEW"):
		return refuse("CREATE TABLE … SELECT would write rows outside a transaction; create the table, then use INSERT … SELECT")
	}
	call := events.Call{Kind: events.CallDDL, Tables: st.Tables, Query: events.Query{SQL: st.Text}}
	return s.call(s.coordinator.Begin(events.Serializable), shard, call, r)
}

// checkDDL gives the word that says what a statement changes.
func checkDDL(sql string) (object sqltext.Token, err error) {
	words := sqltext.Scan(sql)
	if object = words.Next(); !object.Is("TRUNCATE") {
		for object.Kind != sqltext.End && !object.Is("TABLE", "INDEX", "VIEW", "TEMPORARY", "DATABASE", "SCHEMA", "TRIGGER", "FUNCTION",
			"PROCEDURE", "EVENT", "USER", "ROLE", "SERVER", "TABLESPACE", "SEQUENCE", "PACKAGE", "INSTANCE", "PREPARE", "SELECT", "UPDATE", "DELETE") {
			object = words.Next()
		}
	}
	switch {
	case object.Kind == sqltext.End:
		return object, sqltext.SyntaxError(sql)
	case object.Is("TEMPORARY"):
		return object, refuse("a temporary table belongs to one server connection, and a replay would not have it; use an ordinary table, or WITH")
	case object.Is("DATABASE", "SCHEMA"):
		return object, refuse("each database is a shard; add or remove one in the config file")
	case !object.Is("TABLE", "INDEX", "VIEW", "TRUNCATE"):
		return object, refuse("the gateway changes only tables, indexes and views; for a %s, use the shard's server", strings.ToUpper(object.Text))
	}
	return object, checkTableOptions(words)
}

func checkTableOptions(words sqltext.Scanner) error {
	for before, depth := (sqltext.Token{}), 0; !words.Done(); {
		switch t := words.Next(); {
		case t.IsName() && admit.IsOwnTable(t.Value()):
			return errOwnTable
		case t.Kind == sqltext.Comment: // servers differ on where a hint ends
			return refuse("DDL cannot have optimizer hints; leave them out")
		case t.Is("("):
			depth++
		case t.Is(")"):
			depth--
		case t.Is("ENGINE") && depth == 0 && !before.Is("TABLE", "EXISTS"):
			engine := words
			assigned := engine.Accept("=")
			if name := strings.ToLower(engine.Next().Value()); name != "innodb" && (assigned || slices.Contains(otherEngines, name)) {
				return refuse("Lockstep can use only InnoDB tables, as %.32s does not roll back; use ENGINE=InnoDB", name)
			}
		default:
			before = t
		}
	}
	return nil
}

var otherEngines = strings.Fields("myisam memory heap csv archive blackhole merge mrg_myisam federated aria")
