package gateway

import (
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/sqltext"
)

// This file has PREPARE, EXECUTE and DEALLOCATE.

func errUnknownName(name, verb string) error {
	return failure(mysql.ER_UNKNOWN_STMT_HANDLER, "Unknown prepared statement handler (%.64s) given to %s", name, verb)
}

func (s *session) runPrepare(st *statement, r *request, words sqltext.Scanner) error {
	name := words.Next()
	if !name.IsName() || !words.Accept("FROM") {
		return sqltext.SyntaxError(st.text)
	}
	key := strings.ToLower(words.Value(name))
	_ = s.deallocate(key) // as in MySQL, an earlier one of that name goes even if this one fails
	var sql string
	switch source := words.Next(); source.Kind {
	case sqltext.String:
		sql = words.Value(source)
	case sqltext.UserVariable:
		sql = plain(s.userVariables[words.Value(source)]).text
	default:
		return sqltext.SyntaxError(st.text)
	}
	if err := finished(words); err != nil {
		return err
	}
	inner, err := s.readWhole(sql)
	if err != nil {
		return err
	}
	if verb := inner.words().Peek(); verb.Kind == sqltext.End {
		return sqltext.SyntaxError("NULL")
	} else if verb.Is("PREPARE", "EXECUTE", "DEALLOCATE", "LOAD", "LOCK", "UNLOCK") {
		return failure(mysql.ER_UNSUPPORTED_PS, "This command is not supported in the prepared statement protocol yet")
	}
	if _, err := s.describe(inner); err != nil {
		return err
	}
	s.named[key], r.done.Info = inner, "Statement prepared"
	s.preparedBytes += len(inner.sent)
	return nil
}

func (s *session) runExecute(r *request, words sqltext.Scanner) error {
	name := words.Value(words.Next())
	var variables, spelled []string
	for more := words.Accept("USING"); more; more = words.Accept(",") {
		if words.Peek().Kind != sqltext.UserVariable {
			return sqltext.SyntaxError(words.Rest())
		}
		t := words.Next()
		variables, spelled = append(variables, words.Value(t)), append(spelled, t.Text)
	}
	if err := finished(words); err != nil {
		return err
	}
	st := s.named[strings.ToLower(name)]
	switch {
	case st == nil:
		return errUnknownName(name, "EXECUTE")
	case st.Params != len(variables):
		return failure(mysql.ER_WRONG_ARGUMENTS, "Incorrect arguments to EXECUTE")
	case st.Params > 0:
		st = new(*st)
		st.Variables = slices.Compact(slices.Sorted(slices.Values(slices.Concat(st.Variables, variables))))
		r.query = events.Query{Protocol: events.ViaExecute, Bound: strings.Join(spelled, ",")}
	}
	if err := s.checkDialect(st); err != nil {
		return err
	}
	return s.run(st, r)
}

func (s *session) deallocate(name string) error {
	key := strings.ToLower(name)
	st := s.named[key]
	if st == nil {
		return errUnknownName(name, "DEALLOCATE PREPARE")
	}
	s.preparedBytes -= len(st.sent)
	delete(s.named, key)
	return nil
}
