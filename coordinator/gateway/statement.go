package gateway

import (
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/coordinator"
	"github.com/lockstep/lockstep/coordinator/gateway/sqltext"
	"github.com/lockstep/lockstep/events"
)

// request is one statement to run, and what came of it.
type request struct {
	// text is normal, and database is what its bare table names belong to.
	text, database string
	args           []events.Value
	sink           coordinator.Sink
	binary         bool
	// internal says that the gateway reads the result, which must then be UTF-8 and whole.
	internal bool

	affected, insertID uint64
	info               string
}

// query serves COM_QUERY.
func (s *session) query(text string) {
	for ok := true; ok; {
		statement, rest, err := sqltext.Normalize(text, s.mode)
		switch {
		case err != nil:
		case rest != "" && !s.multiStatements:
			err = sqltext.SyntaxError(rest)
		case strings.Trim(text, "; \t\r\n") == "":
			err = failure(mysql.ER_EMPTY_QUERY, "Query was empty")
		}
		s.more = rest != ""
		ok = s.respond(&request{text: statement, database: s.database}, err) && s.more && s.life.Err() == nil
		text = rest
	}
	s.more = false
}

// respond runs a statement, unless it has failed already, and sends its result.
func (s *session) respond(r *request, err error) (ok bool) {
	out := &stream{session: s}
	r.sink, s.earlier, s.warnings = out, s.warnings, nil
	if err == nil {
		err = s.run(r)
	}
	switch s.rowCount = -1; {
	case err != nil:
		s.warnings = append(s.warnings, *condition(err))
		s.sendError(err)
	case out.started:
		s.foundRows = out.rows
		s.sendEOF()
	default:
		s.rowCount = int64(r.affected)
		s.sendOK(r)
	}
	if s.keepWarnings {
		s.warnings, s.keepWarnings = s.earlier, false
	}
	return err == nil
}

func isData(verb sqltext.Token) bool {
	return verb.Is("SELECT", "UPDATE", "INSERT", "DELETE", "REPLACE", "WITH", "(")
}

func (s *session) run(r *request) error {
	if isData(sqltext.Scan(r.text).Peek()) {
		return s.runData(r)
	}
	r.text, r.args = sqltext.Bind(r.text, r.args), nil
	words := sqltext.Scan(r.text)
	switch verb := words.Next(); {
	case verb.Kind == sqltext.End:
		return nil
	case verb.Is("BEGIN"), verb.Is("START") && words.Accept("TRANSACTION"):
		return s.runBegin(words)
	case verb.Is("COMMIT", "ROLLBACK"):
		return s.runEnd(verb.Is("COMMIT"), words)
	case verb.Is("SAVEPOINT"):
		return withName(words, s.setSavepoint)
	case verb.Is("RELEASE") && words.Accept("SAVEPOINT"):
		return withName(words, s.releaseSavepoint)
	case verb.Is("USE"):
		return withName(words, s.use)
	case verb.Is("SET"):
		return s.runSet(words)
	case verb.Is("SHOW"):
		return s.runShow(r, words)
	case verb.Is("DESCRIBE", "DESC", "EXPLAIN"):
		return s.runExplain(r, words)
	case verb.Is("DO"):
		return s.runData(&request{text: "SELECT " + words.Rest(), database: r.database, sink: discard{}})
	case verb.Is("KILL"):
		return s.runKill(words)
	case sqltext.IsDDL(verb):
		return s.runDDL(r)
	case verb.Is("UNLOCK") && words.AcceptAny("TABLES", "TABLE"):
		return finished(words)
	default:
		return unsupported(verb, r.text)
	}
}

func unsupported(verb sqltext.Token, text string) error {
	var instead string
	switch {
	case verb.Is("LOCK"):
		instead = "lock rows in a transaction, with SELECT … FOR UPDATE"
	case verb.Is("XA"):
		instead = "use BEGIN and COMMIT, which are atomic across shards"
	case verb.Is("CALL"):
		instead = "send the procedure's statements in a transaction"
	case verb.Is("LOAD", "IMPORT"):
		instead = "send INSERT statements"
	case verb.Is("PREPARE", "EXECUTE", "DEALLOCATE"):
		instead = "use the driver's prepared statements"
	case verb.Is("TABLE", "VALUES", "HANDLER"):
		instead = "use SELECT"
	case verb.Is("GRANT", "REVOKE", "FLUSH", "RESET", "PURGE", "START", "STOP", "CHANGE", "INSTALL", "UNINSTALL", "SHUTDOWN", "RESTART",
		"CHECK", "CHECKSUM", "REPAIR", "CACHE", "BINLOG", "CLONE", "HELP", "SIGNAL", "GET"):
		instead = "run it on the shard's server"
	default:
		return sqltext.SyntaxError(text)
	}
	return refuse("the gateway does not run %s; %s", strings.ToUpper(verb.Text), instead)
}

// finished fails unless the statement has been read to its end.
func finished(words sqltext.Scanner) error {
	if words.Done() {
		return nil
	}
	return sqltext.SyntaxError(words.Rest())
}

// withName calls do with the name that ends a statement.
func withName(words sqltext.Scanner, do func(string) error) error {
	rest := words.Rest()
	if name := words.Next(); name.IsName() && words.Done() {
		return do(name.Value())
	}
	return sqltext.SyntaxError(rest)
}

func (s *session) use(database string) error {
	_, err := s.Schema(database)
	if err == nil {
		s.database = database
	}
	return err
}

func (s *session) runKill(words sqltext.Scanner) error {
	queryOnly := words.Accept("QUERY")
	words.Accept("CONNECTION")
	value, err := s.evaluate(words.Rest())
	if err != nil {
		return err
	}
	id, err := strconv.ParseUint(value.Text, 10, 32)
	if err != nil {
		return failure(mysql.ER_NO_SUCH_THREAD, "Unknown thread id: %.20s", value.Text)
	}
	return s.kill(uint32(id), queryOnly)
}
