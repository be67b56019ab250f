package gateway

import (
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/sqltext"
)

// query serves COM_QUERY.
func (s *session) query(text string) {
	for ok := true; ok; {
		sent, rest := sqltext.Cut(text, s.dialect)
		st, err := read(sent, s.database, s.dialect)
		switch {
		case rest != "" && !s.multiStatements:
			err = sqltext.SyntaxError(strings.TrimSpace(rest))
		case strings.Trim(text, "; \t\r\n") == "":
			err = failure(mysql.ER_EMPTY_QUERY, "Query was empty")
		}
		s.more = rest != ""
		ok = s.respond(st, textRequest(), err) && s.more && s.life.Err() == nil
		text = rest
	}
	s.more = false
}

// respond runs a statement, unless it has failed already, and ends its result.
func (s *session) respond(st *statement, r *request, err error) (ok bool) {
	s.earlier, s.warnings = s.warnings, nil
	if err == nil {
		err = s.checkPins()
	}
	if err == nil {
		s.note(st.sent)
		err = s.run(st, r)
		s.note("")
	}
	if taken := s.takeAssigned(r.assigned); err == nil {
		err = taken
	}
	switch s.rowCount = -1; {
	case err != nil:
		s.noteError(condition(err))
		s.sendError(err)
	case r.done.Rows:
		s.foundRows = r.done.FoundRows
		s.sendEOF(r.done.Status)
	default:
		if s.rowCount = int64(r.done.Affected); st.words().Peek().Is("SELECT") { // with INTO
			s.foundRows = max(r.done.FoundRows, r.done.Affected)
		}
		s.sendOK(&r.done)
	}
	if s.keepWarnings {
		s.warnings, s.keepWarnings = s.earlier, false
	}
	return err == nil
}

// noteError adds an error to the warnings, unless the server has.
func (s *session) noteError(c *events.Condition) {
	if !slices.ContainsFunc(s.warnings, func(w events.Condition) bool { return w.Errno == c.Errno && w.Level == "Error" }) {
		s.warnings = append(s.warnings, *c)
	}
}

// isData reports whether a statement that starts so is simply passed on.
func isData(verb sqltext.Token) bool {
	return verb.Is("SELECT", "UPDATE", "INSERT", "DELETE", "REPLACE", "WITH", "(", "TABLE", "VALUES", "CALL", "DO", "LOAD", "SIGNAL")
}

func (s *session) run(st *statement, r *request) error {
	words := st.words()
	switch verb := words.Next(); {
	case isData(verb), verb.Is("CREATE", "DROP") && words.Peek().Is("TEMPORARY"):
		return s.runData(st, r)
	case verb.Is("SET"):
		return s.runSet(st, r)
	case verb.Is("DESCRIBE", "DESC", "EXPLAIN"):
		return s.runExplain(st, r)
	case verb.Is("CREATE", "ALTER", "DROP", "RENAME", "TRUNCATE"):
		return s.runDDL(st, r)
	}
	if st.Params > 0 {
		bound, err := bind(st, r)
		if err != nil {
			return err
		}
		st = bound
	}
	return s.runOwn(st, r)
}

// runOwn runs a statement whose words the gateway reads itself.
func (s *session) runOwn(st *statement, r *request) error {
	words := st.words()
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
	case verb.Is("SHOW"):
		return s.runShow(st, r, words)
	case verb.Is("ANALYZE", "OPTIMIZE", "REPAIR", "CHECK", "CHECKSUM"):
		return s.runMaintenance(st, r)
	case verb.Is("LOCK") && words.AcceptAny("TABLES", "TABLE"):
		return s.runLock(st, words)
	case verb.Is("UNLOCK") && words.AcceptAny("TABLES", "TABLE"):
		return s.runUnlock(words)
	case verb.Is("FLUSH"):
		return s.runFlush(st, words)
	case verb.Is("PREPARE"):
		return s.runPrepare(st, r, words)
	case verb.Is("EXECUTE"):
		return s.runExecute(r, words)
	case verb.Is("DEALLOCATE") && words.Accept("PREPARE"):
		return withName(words, s.deallocate)
	case verb.Is("KILL"):
		return s.runKill(st, words)
	default:
		return unsupported(verb, st.text)
	}
}

func unsupported(verb sqltext.Token, text string) error {
	var instead string
	switch {
	case verb.Is("XA"):
		instead = "use BEGIN and COMMIT, which are atomic across shards"
	case verb.Is("HANDLER"):
		instead = "use SELECT"
	case verb.Is("GET"):
		instead = "use SHOW WARNINGS and ROW_COUNT()"
	case verb.Is("GRANT", "REVOKE", "RESET", "PURGE", "START", "STOP", "CHANGE", "INSTALL", "UNINSTALL", "SHUTDOWN", "RESTART",
		"CACHE", "BINLOG", "CLONE", "HELP", "IMPORT", "LOCK", "UNLOCK"):
		instead = "run it on the shard's server"
	default:
		return sqltext.SyntaxError(text)
	}
	return refuse("the gateway does not run this %s; %s", strings.ToUpper(verb.Text), instead)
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
		return do(words.Value(name))
	}
	return sqltext.SyntaxError(rest)
}

func (s *session) use(database string) error {
	if sqltext.IsInformationSchema(database) {
		s.database = sqltext.InformationSchema
		return nil
	}
	sh, err := s.shardOf(database)
	if err == nil {
		s.database = sh.name
	}
	return err
}
