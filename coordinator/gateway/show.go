package gateway

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/internal/sqltext"
)

// show is a SHOW statement that is being read.
type show struct {
	*session
	st    *statement
	r     *request
	words sqltext.Scanner
}

// head gives what has been read so far.
func (h *show) head() string { return h.st.text[:h.words.Peek().Start] }

func (s *session) runShow(st *statement, r *request, words sqltext.Scanner) error {
	h := &show{s, st, r, words}
	w := &h.words
	w.Accept("EXTENDED")
	full := w.Accept("FULL")
	global := w.Peek().Is("GLOBAL")
	w.AcceptAny("GLOBAL", "SESSION", "LOCAL", "STORAGE")
	switch {
	case w.Accept("WARNINGS"):
		return s.showConditions(r, s.earlier, *w)
	case w.Accept("ERRORS"):
		return s.showConditions(r, errorsAmong(s.earlier), *w)
	case w.Accept("COUNT", "(", "*", ")"):
		return s.showCount(r, *w)
	case w.Accept("TRANSACTION", "STATUS", "FOR"):
		return s.showTransaction(r, *w)
	case w.Accept("UNRESOLVED", "TRANSACTIONS"):
		return s.showUnresolved(r, *w)
	case w.Accept("PROCESSLIST"):
		return s.showProcesses(r, *w, full)
	case w.Accept("GRANTS"):
		return s.showGrants(r)
	case w.AcceptAny("DATABASES", "SCHEMAS"):
		return h.databases()
	case w.Accept("PROCEDURE", "STATUS"):
		return h.routines("PROCEDURE")
	case w.Accept("FUNCTION", "STATUS"):
		return h.routines("FUNCTION")
	case w.Accept("PACKAGE", "STATUS"):
		return h.routines("PACKAGE")
	case w.Accept("PACKAGE", "BODY", "STATUS"):
		return h.routines("PACKAGE BODY")
	case w.Accept("EVENTS"):
		return h.events()
	case w.Accept("VARIABLES"):
		return h.variables(global)
	case w.AcceptAny("STATUS", "COLLATION", "CHARSET", "ENGINES", "PLUGINS", "PRIVILEGES"), w.Accept("CHARACTER", "SET"):
		return h.list(s.anyShard(st.database), h.head(), nil)
	case w.Accept("TABLES"), w.Accept("TABLE", "STATUS"), w.Accept("TRIGGERS"):
		return h.tables()
	case w.Accept("CREATE", "DATABASE"), w.Accept("CREATE", "SCHEMA"):
		return h.createDatabase()
	case w.Accept("CREATE") && w.AcceptAny("TABLE", "VIEW", "TRIGGER", "FUNCTION", "PROCEDURE"),
		w.AcceptAny("COLUMNS", "FIELDS", "INDEX", "INDEXES", "KEYS") && w.AcceptAny("FROM", "IN"):
		return h.object(h.head())
	}
	return refuse("%.40s concerns a whole server; run it on the shard's", strings.TrimSpace(st.text))
}

// routeTail routes the end of a statement whose head the gateway has written.
func (s *session) routeTail(sh *shard, head, tail string, r *request) (*routed, error) {
	st, err := read(tail, sh.name, s.dialect)
	if err != nil {
		return nil, err
	}
	ro, err := s.route(st, r)
	if err != nil {
		return nil, err
	}
	if ro.joins && ro.shard != sh {
		return nil, errTwoShards(sh, ro.shard)
	}
	ro.shard, ro.head = sh, head+" "
	return ro, nil
}

// rework runs a statement whose rows are few, and lets mend change each or leave it out.
func (s *session) rework(ro *routed, r *request, run func(*routed, *request) error, mend func([]cell) (keep bool)) error {
	t := new(table)
	r.query, r.into = textRequest().query, t
	if err := run(ro, r); err != nil {
		return err
	}
	t.rows = slices.DeleteFunc(t.rows, func(row []cell) bool { return !mend(row) })
	for _, column := range t.columns {
		if rest, found := strings.CutPrefix(string(column.Name), "Tables_in_"+ro.shard.schema()); found {
			column.Name = []byte("Tables_in_" + ro.shard.name + rest)
			column.OrgName, column.Data = column.Name, nil
		}
	}
	return s.answer(r, t)
}

// list runs a SHOW with the LIKE or WHERE that follows. It hides Lockstep's tables, and the schema's name.
func (h *show) list(sh *shard, head string, mend func([]cell)) error {
	if !h.words.Done() && !h.words.Peek().Is("LIKE", "WHERE") {
		return sqltext.SyntaxError(h.words.Rest())
	}
	ro, err := h.routeTail(sh, head, h.words.Rest(), h.r)
	if err != nil {
		return err
	}
	for words := ro.words(); !words.Done(); {
		if t := words.Next(); t.IsName() && strings.EqualFold(words.Value(t), "Tables_in_"+sh.name) {
			ro.edit(t.Start, t.End(), sqltext.QuoteName("Tables_in_"+sh.schema()))
		}
	}
	return h.rework(ro, h.r, h.runRouted, func(row []cell) bool {
		for i := range row {
			row[i].text = strings.ReplaceAll(row[i].text, sh.qualifier(), sqltext.QuoteName(sh.name)+".")
		}
		if mend != nil {
			mend(row)
		}
		return !admit.IsOwnTable(row[0].text)
	})
}

// within gives the shard that knows of a database, and what to say after FROM there.
func (h *show) within(database string) (*shard, string, error) {
	if sqltext.IsInformationSchema(database) {
		return h.anyShard(h.st.database), sqltext.InformationSchema, nil
	}
	sh, err := h.spelledShard(database)
	if err != nil {
		return nil, "", err
	}
	return sh, sqltext.QuoteName(sh.schema()), nil
}

func (h *show) readDatabase(standard string) string {
	if h.words.AcceptAny("FROM", "IN") {
		return h.words.Value(h.words.Next())
	}
	return standard
}

func (h *show) tables() error {
	head := h.head()
	sh, schema, err := h.within(h.readDatabase(h.st.database))
	if err != nil {
		return err
	}
	return h.list(sh, head+" FROM "+schema, nil)
}

func (h *show) object(head string) error {
	database, name, err := readObject(&h.words, h.st.database)
	if err != nil {
		return err
	}
	sh, schema, err := h.within(h.readDatabase(database))
	if err != nil {
		return err
	}
	return h.list(sh, head+" "+schema+". "+quoted(name), nil)
}

// quoted spells a name in the client's own character set.
func quoted(name sqltext.Token) string {
	if strings.ContainsAny(name.Text[:1], "`\"") {
		return name.Text
	}
	return "`" + name.Text + "`"
}

func readObject(words *sqltext.Scanner, standard string) (database string, name sqltext.Token, err error) {
	rest := words.Rest()
	database, name = standard, words.Next()
	if words.Accept(".") {
		database, name = words.Value(name), words.Next()
	}
	if !name.IsName() {
		err = sqltext.SyntaxError(rest)
	}
	return database, name, err
}

func (h *show) createDatabase() error {
	h.words.Accept("IF", "NOT", "EXISTS")
	head := h.head()
	sh, schema, err := h.within(h.words.Value(h.words.Next()))
	if err != nil {
		return err
	}
	return h.list(sh, head+" "+schema, func(row []cell) {
		if sh.isSchema(row[0].text) {
			// The name is the first thing in quotes, or else stands between spaces.
			for _, quote := range []string{"`", `"`, " "} {
				row[1].text = strings.Replace(row[1].text, quote+row[0].text+quote, quote+sh.name+quote, 1)
			}
			row[0].text = sh.name
		}
	})
}

func (h *show) variables(global bool) error {
	from := &h.session.variables
	if global {
		from = new(h.standard())
	}
	return h.list(h.anyShard(h.st.database), h.head(), func(row []cell) {
		value, own := from.own(row[0].text)
		switch isFlag := row[1].text == "ON" || row[1].text == "OFF"; {
		case !own:
		case isFlag && value == "0":
			row[1].text = "OFF"
		case isFlag && value == "1":
			row[1].text = "ON"
		default:
			row[1] = plain(value)
		}
	})
}

// selectFrom answers with a query of a listing, whose LIKE is about one column.
func (h *show) selectFrom(listing, column, order string) error {
	filter := h.words.Rest()
	if h.words.Peek().Is("LIKE") {
		filter = "WHERE " + sqltext.QuoteName(column) + " " + filter
	} else if filter != "" && !h.words.Peek().Is("WHERE") {
		return sqltext.SyntaxError(filter)
	}
	st, err := read(fmt.Sprintf("SELECT * FROM (%s) AS listing %s\nORDER BY %s", listing, filter, order), h.st.database, h.st.dialect)
	if err != nil {
		return err
	}
	ro, err := h.route(st, h.r)
	if err != nil {
		return err
	}
	return h.rework(ro, h.r, h.runRouted, func([]cell) bool { return true })
}

func (h *show) databases() error {
	names := slices.Sorted(slices.Values(append([]string{sqltext.InformationSchema}, h.names...)))
	if h.words.Done() {
		t := h.newTable([]string{"Database"})
		for _, name := range names {
			t.rows = append(t.rows, cells(name))
		}
		return h.answer(h.r, t)
	}
	heading := "Database"
	if like := h.words; like.Accept("LIKE") {
		heading += " (" + like.Value(like.Next()) + ")"
	}
	for i, name := range names {
		names[i] = "SELECT " + sqltext.Quote(name) + " AS " + sqltext.QuoteName(heading)
	}
	return h.selectFrom(strings.Join(names, " UNION ALL "), heading, "1")
}

func (h *show) routines(kind string) error {
	where := "ROUTINE_TYPE = '" + kind + "'"
	// With the shard named, only that one is asked.
	if filter := h.words; filter.Accept("WHERE", "Db", "=") {
		if name := filter.Next(); name.Kind == sqltext.String && filter.Done() {
			where += " AND ROUTINE_SCHEMA = " + name.Text
		}
	}
	return h.selectFrom(`SELECT ROUTINE_SCHEMA AS Db, ROUTINE_NAME AS Name, ROUTINE_TYPE AS Type, DEFINER AS Definer,
LAST_ALTERED AS Modified, CREATED AS Created, SECURITY_TYPE AS Security_type, ROUTINE_COMMENT AS Comment,
CHARACTER_SET_CLIENT AS character_set_client, COLLATION_CONNECTION AS collation_connection,
DATABASE_COLLATION AS `+"`Database Collation`"+` FROM information_schema.ROUTINES WHERE `+where, "Name", "1, 2")
}

func (h *show) events() error {
	sh, err := h.shardOf(h.readDatabase(h.st.database))
	if err != nil {
		return err
	}
	return h.selectFrom(`SELECT EVENT_SCHEMA AS Db, EVENT_NAME AS Name, DEFINER AS Definer, EVENT_TYPE AS Type, STATUS AS Status
FROM information_schema.EVENTS WHERE EVENT_SCHEMA = `+sqltext.Quote(sh.name), "Name", "1, 2")
}

func (s *session) showGrants(r *request) error {
	account := sqltext.QuoteName(s.user) + "@`%`"
	t := s.newTable([]string{"Grants for " + s.user + "@%"})
	t.rows = append(t.rows, cells("GRANT USAGE ON *.* TO "+account))
	for _, name := range s.names {
		t.rows = append(t.rows, cells("GRANT ALL PRIVILEGES ON "+sqltext.QuoteName(name)+".* TO "+account))
	}
	return s.answer(r, t)
}

// runExplain describes a table, or gives a statement's plan.
func (s *session) runExplain(st *statement, r *request) error {
	words := st.words()
	words.Next()
	if !isData(words.Peek()) && !words.Peek().Is("ANALYZE", "FORMAT", "EXTENDED", "PARTITIONS", "FOR", "INTO") {
		return s.describeTable(st, r, words)
	}
	for !words.Done() && !isData(words.Peek()) {
		if words.Next().Is("FOR") {
			return refuse("EXPLAIN FOR concerns another connection or database; explain the statement itself")
		}
	}
	ro, err := s.route(st, r)
	if err != nil {
		return err
	}
	// A write that is explained changes nothing, but the server takes it for one.
	if sketch := &ro.sketch; sketch.Traits.Has(events.Changes) {
		sketch.Reads, sketch.Writes = slices.Concat(sketch.Reads, sketch.Writes), nil
		sketch.Traits = sketch.Traits&^events.Changes | events.LocksRows
	}
	return s.runRouted(ro, r)
}

func (s *session) describeTable(st *statement, r *request, words sqltext.Scanner) error {
	database, name, err := readObject(&words, st.database)
	if err != nil {
		return err
	}
	h := &show{s, st, r, words}
	sh, schema, err := h.within(database)
	if err != nil {
		return err
	}
	column := h.words.Next()
	return h.list(sh, "DESCRIBE "+schema+". "+quoted(name)+" "+column.Text, nil)
}
