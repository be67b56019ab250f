package gateway

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/sqltext"
)

// A query of information_schema runs on one shard, where a derived table stands in for each
// table that it names. That has the shard's own rows under the shard's name, and as literals
// those of any other shard that the query could be about. Other schemas of the servers stay hidden.

// maxBorrowedBytes bounds what other shards add to one query.
const maxBorrowedBytes = 32 << 20

var (
	errInformationSchema = failure(mysql.ER_DBACCESS_DENIED_ERROR, "Access denied: information_schema can only be read")
	// generalTables say nothing of any schema.
	generalTables = strings.Fields(`CHARACTER_SETS COLLATIONS COLLATION_CHARACTER_SET_APPLICABILITY ENGINES KEYWORDS PLUGINS
		SQL_FUNCTIONS ST_SPATIAL_REFERENCE_SYSTEMS ST_UNITS_OF_MEASURE`)
	// definitionColumns hold SQL, which may name a schema.
	definitionColumns = strings.Fields("VIEW_DEFINITION ROUTINE_DEFINITION ACTION_STATEMENT")
)

func isSchemaColumn(name string) bool {
	name = strings.ToUpper(name)
	return strings.HasSuffix(name, "_SCHEMA") || name == "SCHEMA_NAME"
}

// showShards makes the edits that give a query its view of information_schema.
func (s *session) showShards(ro *routed, r *request) error {
	var refs []*sqltext.Ref
	for i := range ro.Refs {
		ref := &ro.Refs[i]
		switch {
		case ref.Kind > sqltext.Qualifier || !sqltext.IsInformationSchema(cmp.Or(ref.Database, ro.database)):
		case ref.Kind == sqltext.Qualifier:
			ro.edit(ref.Start, ref.NameStart, "")
		default:
			refs = append(refs, ref)
			if ref.Database == "" {
				ro.sketch.Reads = slices.DeleteFunc(slices.Clone(ro.sketch.Reads), func(name string) bool { return name == ref.Name })
			}
		}
	}
	shards := s.shardsAskedAbout(ro, r, len(refs))
	if len(shards) == 1 && !ro.joins {
		ro.shard = shards[0]
	}
	mentioned := mentionedNames(ro.words())
	for _, ref := range refs {
		view, err := s.informationView(ro.shard, shards, ref.Name, mentioned)
		if err != nil {
			return err
		}
		if view != "" && mentioned != nil {
			columns, _ := s.columnsOf(ro.shard, ref.Name) // they are known by now
			ro.noteHeadings(columns)
		}
		if view != "" && !ref.Aliased {
			view += " AS " + ro.text[ref.NameStart:ref.End]
		}
		ro.edit(ref.Start, ref.End, cmp.Or(view, sqltext.InformationSchema+"."+sqltext.QuoteName(ref.Name)))
	}
	return nil
}

// noteHeadings keeps a derived table from changing the name of a column that has no alias.
// MySQL gives that in capitals, and MariaDB as the query spells it.
func (ro *routed) noteHeadings(columns []string) {
	if ro.headings == nil {
		ro.headings = map[string]string{}
	}
	var aliases []string
	for before, words := (sqltext.Token{}), ro.words(); !words.Done(); {
		t := words.Next()
		name := words.Value(t)
		switch upper := strings.ToUpper(name); {
		case before.Is("AS") || strings.EqualFold(words.Value(before), name):
			aliases = append(aliases, name)
		case !slices.Contains(columns, upper):
		case ro.dialect.MariaDB:
			ro.headings[upper] = cmp.Or(ro.headings[upper], name)
		default:
			ro.headings[name] = upper
		}
		before = t
	}
	for _, alias := range aliases {
		delete(ro.headings, alias)
	}
}

// shardsAskedAbout gives all shards, unless each of a query's tables is plainly kept to some.
func (s *session) shardsAskedAbout(ro *routed, r *request, tables int) (shards []*shard) {
	if r.describes {
		return nil
	}
	databases, tests := schemaTests(ro, r.query.ParamValues())
	if tests < tables {
		databases = s.names
	}
	for _, name := range s.names {
		if slices.ContainsFunc(databases, func(database string) bool { return strings.EqualFold(database, name) }) {
			shards = append(shards, s.shards[name])
		}
	}
	return shards
}

// schemaTests finds the conditions that equate a schema column with a name or with another such column.
// It finds none in a query where one of them might not have to hold.
func schemaTests(ro *routed, params []events.Value) (databases []string, tests int) {
	words, param := ro.words(), 0
	var lead, before sqltext.Token
	for t := words.Next(); t.Kind != sqltext.End; before, t = t, words.Next() {
		switch {
		case t.Is("OR", "XOR", "|"), t.Is("NOT", "!") && words.Peek().Is("("):
			return nil, 0
		case t.Is("?"):
			param++
		}
		if !t.Is("(", ".") && !before.Is(".") && !words.Peek().Is(".") && !isSchemaColumn(words.Value(t)) {
			lead = t
		}
		value := words
		if !t.IsName() || !isSchemaColumn(words.Value(t)) || !lead.Is("WHERE", "AND", "ON") || !value.Accept("=") {
			continue
		}
		value.Accept("(", "SELECT")
		switch operand := value.Next(); {
		case operand.Kind == sqltext.String:
			databases = append(databases, value.Value(operand))
		case operand.Is("DATABASE", "SCHEMA"):
			databases = append(databases, ro.database)
		case operand.Is("?") && param < len(params):
			databases = append(databases, params[param].Text)
		case !value.Accept(".") || !isSchemaColumn(value.Value(value.Next())):
			continue
		}
		tests++
	}
	if len(databases) == 0 {
		return nil, 0
	}
	return databases, tests
}

// mentionedNames gives a text's names in upper case, or nil if it may ask for any column.
func mentionedNames(words sqltext.Scanner) map[string]bool {
	names := map[string]bool{}
	for before := (sqltext.Token{}); !words.Done(); {
		t := words.Next()
		if t.Is("NATURAL", "TABLE") || t.Is("*") && !before.Is("(") {
			return nil
		}
		names[strings.ToUpper(words.Value(t))] = true
		before = t
	}
	return names
}

// informationView gives "" for a table that needs none.
func (s *session) informationView(home *shard, shards []*shard, name string, mentioned map[string]bool) (string, error) {
	if slices.Contains(generalTables, strings.ToUpper(name)) {
		return "", nil
	}
	all, err := s.columnsOf(home, name)
	if err != nil {
		return "", err
	}
	if !slices.ContainsFunc(all, isSchemaColumn) {
		return "", refuse("information_schema.%.64s describes a whole server, not a shard; read it on that server", name)
	}
	columns := slices.DeleteFunc(slices.Clone(all), func(column string) bool {
		return mentioned != nil && !mentioned[strings.ToUpper(column)] && !isSchemaColumn(column)
	})
	// Only one shard shows information_schema's own tables, and only if the query may be about them.
	system := len(shards) != 1 || len(s.names) == 1 || mentioned == nil || mentioned["INFORMATION_SCHEMA"]
	var view strings.Builder
	view.WriteString("(" + home.listing(name, all, columns, system))
	for _, sh := range shards {
		if sh == home {
			continue
		}
		t, err := s.inspect(s.ctx, sh, sh.listing(name, all, columns, false))
		if err != nil {
			return "", err
		}
		if appendLiteralRows(&view, t); view.Len() > maxBorrowedBytes {
			return "", refuse("the query needs more than %d MiB of information_schema from other shards; "+
				"keep it to one, as with TABLE_SCHEMA = DATABASE()", maxBorrowedBytes>>20)
		}
	}
	return view.String() + ")", nil
}

func (s *session) columnsOf(sh *shard, table string) ([]string, error) {
	facts, err := s.factsOf(s.ctx, sh)
	if err != nil {
		return nil, err
	}
	key := facts.version + " " + strings.ToUpper(table)
	known, _ := sh.columns.Load(key)
	if columns, found := known.([]string); found {
		return columns, nil
	}
	sample, err := s.inspect(s.ctx, sh, "SELECT * FROM information_schema."+sqltext.QuoteName(table)+" LIMIT 0")
	if err != nil {
		return nil, err
	}
	var columns []string
	for _, column := range sample.columns {
		columns = append(columns, string(column.Name))
	}
	sh.columns.Store(key, columns)
	return columns, nil
}

// listing is the query of what a table says of the shard, under the shard's name.
func (sh *shard) listing(table string, all, columns []string, system bool) string {
	schema, name := sqltext.Quote(sh.schema()), sqltext.Quote(sh.name)
	items := make([]string, len(columns))
	for i, column := range columns {
		switch items[i] = sqltext.QuoteName(column); {
		case isSchemaColumn(column):
			items[i] = fmt.Sprintf("IF(%s = %s, %s, %[1]s) AS %[1]s", items[i], schema, name)
		case slices.Contains(definitionColumns, column):
			items[i] = fmt.Sprintf("REPLACE(%s, %s, %s) AS %[1]s", items[i], sqltext.Quote(sh.qualifier()), sqltext.Quote(sqltext.QuoteName(sh.name)+"."))
		}
	}
	filter := sqltext.QuoteName(all[slices.IndexFunc(all, isSchemaColumn)])
	if system {
		filter += " IN (" + schema + ", 'information_schema')"
	} else {
		filter += " = " + schema
	}
	if slices.Contains(all, "TABLE_NAME") {
		filter += " AND LEFT(TABLE_NAME, 10) <> '_lockstep_'"
	}
	return fmt.Sprintf("SELECT %s FROM information_schema.%s WHERE %s", strings.Join(items, ", "), sqltext.QuoteName(table), filter)
}

func appendLiteralRows(view *strings.Builder, t *table) {
	for _, row := range t.rows {
		view.WriteString(" UNION ALL SELECT ")
		for i, c := range row {
			if i > 0 {
				view.WriteByte(',')
			}
			switch kind := t.columns[i].Type; {
			case c.null:
				view.WriteString("NULL")
			case isInteger(t.columns[i]):
				view.WriteString(c.text)
			case kind == mysql.MYSQL_TYPE_DATETIME, kind == mysql.MYSQL_TYPE_TIMESTAMP:
				view.WriteString("TIMESTAMP" + sqltext.Quote(c.text))
			default:
				view.WriteString(sqltext.Quote(c.text))
			}
		}
	}
}
