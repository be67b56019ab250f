package gateway

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/coordinator/gateway/sqltext"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
)

func (s *session) runShow(r *request, words sqltext.Scanner) error {
	start := words
	full := words.Accept("FULL")
	global := words.Peek().Is("GLOBAL")
	words.AcceptAny("GLOBAL", "SESSION", "LOCAL", "STORAGE")
	head := func() string {
		return "SHOW " + strings.TrimSpace(strings.TrimSuffix(start.Rest(), words.Rest()))
	}
	switch {
	case words.Accept("WARNINGS"):
		return s.showConditions(r, s.earlier, words)
	case words.Accept("ERRORS"):
		return s.showConditions(r, errorsAmong(s.earlier), words)
	case words.Accept("COUNT", "(", "*", ")", "WARNINGS"):
		s.keepWarnings = true
		return s.runAs(r, "SELECT @@session.warning_count "+words.Rest())
	case words.Accept("TRANSACTION", "STATUS", "FOR"):
		return s.showTransaction(r, words)
	case words.Accept("UNRESOLVED", "TRANSACTIONS"):
		return s.showUnresolved(r, words)
	case words.AcceptAny("DATABASES", "SCHEMAS"):
		return s.showDatabases(r, words)
	case words.Accept("TABLES"):
		return s.showTables(r, words, full)
	case words.Accept("VARIABLES"):
		return s.showVariables(r, head(), words, global)
	case words.AcceptAny("STATUS", "COLLATION", "CHARSET", "ENGINES"), words.Accept("CHARACTER", "SET"):
		return s.showFrom(r, s.anyShard(r.database), head(), words)
	case words.Accept("TABLE", "STATUS"), words.Accept("TRIGGERS"), words.Accept("EVENTS"):
		head := head()
		return s.showFrom(r, readDatabase(&words, r.database), head, words)
	case words.Accept("CREATE") && words.AcceptAny("TABLE", "VIEW", "TRIGGER", "FUNCTION", "PROCEDURE"):
		return s.showObject(r, head(), words)
	case words.AcceptAny("COLUMNS", "FIELDS", "INDEX", "INDEXES", "KEYS") && words.AcceptAny("FROM", "IN"):
		return s.showObject(r, head(), words)
	}
	return refuse("the gateway does not run SHOW %.40s; use information_schema, or run it on the shard's server", start.Rest())
}

// runAs answers a request with a query that the gateway wrote, and that is checked like any other.
func (s *session) runAs(r *request, sql string) error {
	r.text = sql
	return s.runData(r)
}

func readDatabase(words *sqltext.Scanner, standard string) string {
	if words.AcceptAny("FROM", "IN") {
		return words.Next().Value()
	}
	return standard
}

func (s *session) checkShard(database string) error {
	if database == "" {
		return errNoDatabase
	}
	if isInformationSchema(database) {
		return refuse("SHOW does not describe information_schema; select from its tables")
	}
	_, err := s.Schema(database)
	return err
}

// selectFiltered runs a listing whose first column LIKE is about.
func (s *session) selectFiltered(r *request, listing, column string, words sqltext.Scanner) error {
	filter := words.Rest()
	if words.Peek().Is("LIKE") {
		filter = "WHERE " + sqltext.QuoteName(column) + " " + filter
	}
	return s.runAs(r, fmt.Sprintf("SELECT * FROM %s AS listing %s ORDER BY 1", listing, filter))
}

func (s *session) showDatabases(r *request, words sqltext.Scanner) error {
	if !words.Done() {
		return s.selectFiltered(r, s.databasesTable(), "Database", words)
	}
	t := table{names: []string{"Database"}}
	for _, name := range s.databases() {
		t.rows = append(t.rows, []events.Value{text(name)})
	}
	return s.answer(r, &t)
}

func (s *session) showTables(r *request, words sqltext.Scanner, full bool) error {
	shard := readDatabase(&words, r.database)
	if err := s.checkShard(shard); err != nil {
		return err
	}
	column, more := "Tables_in_"+shard, ""
	if like := words; like.Accept("LIKE") {
		column = sqltext.Heading(column + " (" + like.Next().Value() + ")")
	}
	if full {
		more = ", TABLE_TYPE AS Table_type"
	}
	return s.selectFiltered(r, fmt.Sprintf("(SELECT TABLE_NAME AS %s%s FROM information_schema.TABLES WHERE TABLE_SCHEMA = %s)",
		sqltext.QuoteName(column), more, sqltext.Quote(shard)), column, words)
}

func (s *session) showObject(r *request, head string, words sqltext.Scanner) error {
	database, name, err := readObject(&words, r.database)
	if err != nil {
		return err
	}
	return s.showFrom(r, readDatabase(&words, database), head+" "+sqltext.QuoteName(name), words)
}

func readObject(words *sqltext.Scanner, standard string) (database, name string, err error) {
	rest, t := words.Rest(), words.Next()
	if database = standard; words.Accept(".") {
		database, t = t.Value(), words.Next()
	}
	if !t.IsName() {
		err = sqltext.SyntaxError(rest)
	} else if admit.IsOwnTable(t.Value()) {
		err = errOwnTable
	}
	return database, t.Value(), err
}

func (s *session) showFrom(r *request, shard, head string, filter sqltext.Scanner) error {
	t, err := s.readShow(shard, head, filter)
	if err != nil {
		return err
	}
	t.rows = slices.DeleteFunc(t.rows, func(row []events.Value) bool { return admit.IsOwnTable(row[0].Text) })
	return s.answer(r, t)
}

// readShow runs a SHOW whose head the gateway knows, once it has checked the LIKE or WHERE that follows.
func (s *session) readShow(shard, head string, filter sqltext.Scanner) (*table, error) {
	if err := s.checkShard(shard); err != nil {
		return nil, err
	}
	rest := filter.Rest()
	if filter.Accept("WHERE") {
		tables, err := s.checkReading(shard, "SELECT 1 FROM DUAL "+rest)
		if err != nil || len(tables) > 0 {
			return nil, cmp.Or(err, refuse("the WHERE of a SHOW cannot read tables"))
		}
	} else if rest != "" && (!filter.Accept("LIKE") || filter.Next().Kind != sqltext.String || !filter.Done()) {
		return nil, sqltext.SyntaxError(rest)
	}
	t, err := s.inspect(shard, head+" "+rest)
	for _, row := range t.rows {
		for i := range row {
			if row[i].Kind == events.KindBytes { // MySQL marks some of its own descriptions as binary
				row[i].Kind = events.KindString
			}
		}
	}
	return t, err
}

func (s *session) showVariables(r *request, head string, filter sqltext.Scanner, global bool) error {
	t, err := s.readShow(s.anyShard(r.database), head, filter)
	if err != nil {
		return err
	}
	from := &s.variables
	if global {
		from = new(newVariables())
	}
	for _, row := range t.rows {
		value, own := from.own(row[0].Text)
		if own && value.Kind == events.KindNumber && (row[1].Text == "ON" || row[1].Text == "OFF") {
			value.Text = map[bool]string{true: "OFF", false: "ON"}[value.Text == "0"]
		}
		if own {
			row[1] = text(value.Text)
		}
	}
	return s.answer(r, t)
}

// runExplain describes a table, or gives a statement's plan without running it.
func (s *session) runExplain(r *request, words sqltext.Scanner) error {
	head := "EXPLAIN "
	if words.Accept("FORMAT", "=") {
		head += "FORMAT=" + sqltext.Quote(words.Next().Value()) + " "
	}
	if words.Peek().Is("ANALYZE", "FOR") {
		return refuse("EXPLAIN ANALYZE and EXPLAIN FOR work outside the transaction; use plain EXPLAIN")
	}
	if !isData(words.Peek()) {
		return s.showObject(r, "SHOW COLUMNS FROM", words)
	}
	r.text = words.Rest()
	st, shard, err := route(r, s)
	if shard = cmp.Or(shard, s.anyShard(r.database)); err == nil {
		err = s.checkShard(shard)
	}
	if err == nil { // the shard admits it as it would for a run
		err = s.outside(events.CallDescribe, shard, st.Text, &request{sink: discard{}})
	}
	if err == nil {
		err = s.outside(events.CallInspect, shard, head+st.Text, r)
	}
	return err
}
