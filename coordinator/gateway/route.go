package gateway

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/coordinator"
	"github.com/lockstep/lockstep/coordinator/gateway/sqltext"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
)

var errNoDatabase = failure(mysql.ER_NO_DB_ERROR, "No database selected")

// Schema implements sqltext.Session.
func (g *Gateway) Schema(database string) (string, error) {
	schema, found := g.schemas[database]
	if !found && !isInformationSchema(database) {
		return "", failure(mysql.ER_BAD_DB_ERROR, "Unknown database '%.64s'", database)
	}
	return schema, nil
}

// route rewrites a statement, and gives the one database that it uses, or "" for none.
func route(r *request, names sqltext.Session) (st sqltext.Statement, database string, err error) {
	if st, err = sqltext.Rewrite(r.text, names); err != nil {
		return st, "", err
	}
	for _, named := range st.Databases {
		if named = cmp.Or(named, r.database); isInformationSchema(named) {
			named = informationSchema
		}
		switch {
		case named == "":
			return st, "", errNoDatabase
		case database != "" && named != database:
			return st, "", refuse("one statement stays within one shard, and this one uses both %s and %s; "+
				"send a statement for each, in one transaction", database, named)
		}
		database = named
	}
	return st, database, nil
}

// runData runs a SELECT, INSERT, UPDATE, DELETE or REPLACE.
func (s *session) runData(r *request) error {
	if items := sessionItems(r.text); items != nil {
		return s.selectItems(r, items)
	}
	st, shard, err := route(r, s)
	if slices.ContainsFunc(r.args, sqltext.HasFraction) {
		st.Text, r.args = sqltext.Bind(st.Text, r.args), nil
	}
	switch {
	case err != nil:
		return err
	case shard == informationSchema:
		return s.readInformationSchema(r, st.Text)
	case shard == "":
		return s.runTableless(r, &st)
	}
	return s.runOn(shard, r, &st)
}

func (s *session) runOn(shard string, r *request, st *sqltext.Statement) error {
	if err := s.enter(shard); err != nil {
		return err
	}
	call := events.Call{Kind: events.CallStatement, Query: events.Query{SQL: st.Text, Args: r.args}}
	var err error
	if s.txn == nil {
		call.Final = true
		err = s.call(s.coordinator.Begin(s.takeTraits().isolate()), shard, call, r)
	} else {
		err = s.call(s.txn.Transaction, shard, call, r)
	}
	// A server that counts found rows gives 1 for an upsert of one row that changes nothing.
	if st.Upsert && r.affected == 0 && r.info == "" && s.conn.HasCapability(mysql.CLIENT_FOUND_ROWS) {
		r.affected = 1
	}
	return err
}

// runTableless keeps a shard from joining the transaction just to work out an expression.
func (s *session) runTableless(r *request, st *sqltext.Statement) error {
	parsed, err := admit.ParseInteractive(st.Text)
	if err != nil {
		return err
	}
	shard := s.anyShard(r.database)
	switch stored, err := s.callsStoredCode(shard, parsed); {
	case err != nil:
		return err
	case !stored && len(parsed.Tables) == 0:
		call := events.Call{Kind: events.CallStatement, Final: true, Query: events.Query{SQL: st.Text, Args: r.args}}
		return s.call(s.coordinator.Begin(events.ReadUncommitted), shard, call, r)
	case s.schemas[r.database] == "":
		return errNoDatabase
	}
	return s.runOn(r.database, r, st)
}

func (s *session) callsStoredCode(shard string, st *admit.Statement) (bool, error) {
	if len(st.Functions) == 0 {
		return false, nil
	}
	server, err := s.ask(shard, "VERSION()", nil)
	return slices.ContainsFunc(st.Functions, func(f admit.Routine) bool {
		return f.Stored || f.Schema != "" || !admit.Builtin(f.Name, strings.Contains(server.Text, "MariaDB"))
	}), err
}

// anyShard gives a shard that is up, and the preferred one if it can.
func (s *session) anyShard(preferred string) string {
	if s.schemas[preferred] != "" && s.coordinator.Serves(preferred) {
		return preferred
	}
	shards := s.config.ShardNames()
	return shards[max(slices.IndexFunc(shards, s.coordinator.Serves), 0)]
}

// call makes a call in the session's state, and takes in what came of it.
func (s *session) call(t *coordinator.Transaction, shard string, call events.Call, r *request) error {
	call.Binary, call.Settings, call.LastInsertID = r.binary, s.settings, s.lastInsertID
	call.Clock, call.Seed = time.Now().UnixMicro(), rand.Uint64()
	if r.internal {
		call.Settings = without(s.settings, "character_set_results", "sql_select_limit")
	}
	done := t.Do(s.ctx, shard, call, relabel{r.sink, s.schemas[shard], shard})
	for _, warning := range done.Warnings {
		s.warnings = append(s.warnings, *s.reword(shard, warning))
	}
	if done.Error != nil {
		return s.failed(t, &done, s.reword(shard, *done.Error), r)
	}
	if call.Kind == events.CallStatement {
		s.lastInsertID = done.LastInsertID
	}
	r.affected, r.insertID, r.info = done.Affected, done.InsertID, done.Info
	if s.conn.HasCapability(mysql.CLIENT_FOUND_ROWS) {
		r.affected = max(done.Matched, done.Affected)
	}
	return nil
}

func (s *session) failed(t *coordinator.Transaction, done *events.Done, why *events.Condition, r *request) error {
	switch reads := sqltext.Scan(r.text).Peek().Is("SELECT"); {
	case s.txn != nil && t == s.txn.Transaction:
		if done.Ended {
			s.txn, s.aborted, s.told = nil, why, true
		}
	case errors.Is(context.Cause(s.ctx), errInterrupted) && (reads || why.Errno == events.ErrnoRetry):
		return failure(mysql.ER_QUERY_INTERRUPTED, "Query execution was interrupted")
	case why.Errno == events.ErrnoUnknown:
		s.warnings = append(s.warnings, *t.Unsettled("may or may not have committed"))
	}
	return why
}

// reword puts a shard's name where a message has its schema's.
func (s *session) reword(shard string, c events.Condition) *events.Condition {
	schema := s.schemas[shard]
	c.Message = strings.NewReplacer("'"+schema+".", "'"+shard+".", "`"+schema+"`.", "`"+shard+"`.", " "+schema+".", " "+shard+".").Replace(c.Message)
	return &c
}

// outside makes a call that stands outside transactions. The shard takes its SQL on trust.
func (s *session) outside(kind events.CallKind, shard, sql string, r *request) error {
	return s.call(s.coordinator.Begin(events.RepeatableRead), shard, events.Call{Kind: kind, Query: events.Query{SQL: sql}}, r)
}

// inspect reads the result of SQL that the gateway wrote or checked.
func (s *session) inspect(shard, sql string) (*table, error) {
	t := new(table)
	return t, s.outside(events.CallInspect, shard, sql, &request{sink: t, internal: true})
}

// ask gives the value of an expression that the gateway wrote, under the given settings alone.
func (s *session) ask(shard, expression string, settings []events.Setting) (events.Value, error) {
	t := new(table)
	call := events.Call{Kind: events.CallInspect, Query: events.Query{SQL: "SELECT " + expression + " LIMIT 1", Settings: settings, Clock: time.Now().UnixMicro()}}
	if done := s.coordinator.Begin(events.RepeatableRead).Do(s.ctx, shard, call, t); done.Error != nil {
		return events.Value{}, done.Error
	}
	return t.rows[0][0], nil
}

// evaluate gives the value of a client's expression.
func (s *session) evaluate(expression string) (events.Value, error) {
	words := sqltext.Scan(expression)
	if t := words.Next(); t.Kind == sqltext.String && words.Done() {
		return text(t.Value()), nil
	}
	t := new(table)
	err := s.runData(&request{text: "SELECT " + expression, database: s.database, sink: t, internal: true})
	if err != nil {
		return events.Value{}, err
	}
	if len(t.rows) != 1 || len(t.names) != 1 {
		return events.Value{}, sqltext.SyntaxError(expression)
	}
	return t.rows[0][0], nil
}
