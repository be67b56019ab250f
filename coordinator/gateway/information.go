package gateway

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/coordinator/gateway/sqltext"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
)

const informationSchema = "information_schema"

var (
	errInformationSchema = failure(mysql.ER_DBACCESS_DENIED_ERROR, "Access denied: information_schema can only be read, with built-in functions")
	// generalTables say nothing of any schema.
	generalTables = strings.Fields("CHARACTER_SETS COLLATIONS COLLATION_CHARACTER_SET_APPLICABILITY ENGINES KEYWORDS ST_SPATIAL_REFERENCE_SYSTEMS")
)

func isInformationSchema(database string) bool { return strings.EqualFold(database, informationSchema) }

// checkReading parses SQL that a shard will take on trust, and gives the tables that it reads.
func (s *session) checkReading(shard, sql string) ([]admit.Table, error) {
	st, err := admit.ParseInteractive(sql)
	if err != nil {
		return nil, err
	}
	stored, err := s.callsStoredCode(shard, st)
	if err == nil && (stored || st.Verb != admit.Select || st.Params > 0) {
		err = errInformationSchema
	}
	return st.Tables, err
}

// readInformationSchema runs a query whose tables have lost their qualifiers. Each
// becomes a common table expression that shows one shard, under the shard's name.
func (s *session) readInformationSchema(r *request, sql string) error {
	sql = sqltext.Bind(sql, r.args)
	shard, err := s.shardAskedAbout(sql, r.database)
	if err != nil {
		return err
	}
	tables, err := s.checkReading(shard, sql)
	if err != nil {
		return err
	}
	views := make([]string, len(tables))
	for i, t := range tables {
		if t.Schema != "" {
			return errInformationSchema
		}
		if views[i], err = s.shardView(shard, t.Name); err != nil {
			return err
		}
	}
	with, then, words := "WITH ", " ", sqltext.Scan(sql)
	if words.Accept("WITH") {
		if then = ", "; words.Accept("RECURSIVE") {
			with += "RECURSIVE "
		}
	}
	return s.outside(events.CallInspect, shard, with+strings.Join(views, ", ")+then+words.Rest(), r)
}

// shardAskedAbout finds the shard that a query compares a schema column with.
func (s *session) shardAskedAbout(sql, database string) (shard string, _ error) {
	words, aboutSchema := sqltext.Scan(sql), false
	for t := words.Next(); t.Kind != sqltext.End; t = words.Next() {
		switch {
		case t.IsName() && !t.Is("IN", "LIKE", "BINARY"):
			aboutSchema = isSchemaColumn(t.Value()) && !strings.EqualFold(t.Value(), "SCHEMA_NAME")
		case t.Kind != sqltext.String || !aboutSchema:
		default:
			named := strings.ReplaceAll(t.Value(), `\_`, "_")
			if s.schemas[named] == "" {
				continue
			}
			if shard != "" && shard != named {
				return "", refuse("information_schema shows one shard at a time; ask about %s and %s apart", shard, named)
			}
			shard = named
		}
	}
	switch {
	case shard != "":
		return shard, nil
	case s.schemas[database] != "":
		return database, nil
	}
	return s.anyShard(""), nil
}

func isSchemaColumn(name string) bool {
	name = strings.ToUpper(name)
	return strings.HasSuffix(name, "_SCHEMA") || name == "SCHEMA_NAME"
}

func (s *session) shardView(shard, name string) (string, error) {
	source := informationSchema + "." + sqltext.QuoteName(name)
	sample, err := s.inspect(shard, "SELECT * FROM "+source+" LIMIT 0")
	if err != nil {
		return "", err
	}
	shown, columns, filters := sqltext.Quote(shard), make([]string, len(sample.names)), []string{"TRUE"}
	if strings.EqualFold(name, "SCHEMATA") {
		shown, source = "shards.`Database`", source+", "+s.databasesTable()+" AS shards"
	}
	if first := slices.IndexFunc(sample.names, isSchemaColumn); first >= 0 {
		filters[0] = sqltext.QuoteName(sample.names[first]) + " = " + sqltext.Quote(s.schemas[shard])
	} else if !slices.Contains(generalTables, strings.ToUpper(name)) {
		return "", refuse("information_schema.%.64s describes a whole server, not a shard; read it on that server", name)
	}
	for i, column := range sample.names {
		if columns[i] = sqltext.QuoteName(column); isSchemaColumn(column) {
			columns[i] = fmt.Sprintf("IF(%s = DATABASE(), %s, %[1]s) AS %[1]s", columns[i], shown)
		} else if strings.EqualFold(column, "TABLE_NAME") {
			filters = append(filters, "LEFT("+columns[i]+", 10) <> '_lockstep_'")
		}
	}
	return fmt.Sprintf("%s AS (SELECT %s FROM %s WHERE %s)", sqltext.QuoteName(name), strings.Join(columns, ", "), source, strings.Join(filters, " AND ")), nil
}

func (g *Gateway) databases() []string {
	return slices.Sorted(slices.Values(append(g.config.ShardNames(), informationSchema)))
}

// databasesTable is a derived table of the databases' names.
func (g *Gateway) databasesTable() string {
	var rows []string
	for _, name := range g.databases() {
		rows = append(rows, "SELECT "+sqltext.Quote(name)+" AS `Database`")
	}
	return "(" + strings.Join(rows, " UNION ALL ") + ")"
}
