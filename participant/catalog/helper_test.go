package catalog

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
	driver "github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

func TestMain(m *testing.M) { mysqld.Main(m) }

const begin = "SET timestamp=1700000000"

// shard is a schema with a catalog, a participant's connection and an administrator's.
type shard struct {
	*Catalog
	*conn
	t      testing.TB
	server *mysqld.Server
	admin  *sql.DB
}

func newShard(t testing.TB, soleWriter bool, script string) *shard {
	server := mysqld.Shared(t)
	opts := Options{Schema: server.Schema(t, script), SoleWriter: soleWriter, MariaDB: server.MariaDB()}
	require.NoError(t, server.Admin().QueryRow("SELECT @@sql_mode").Scan(&opts.ServerSQLMode))
	config, err := driver.ParseDSN(server.AdminDSN(opts.Schema))
	require.NoError(t, err)
	config.MultiStatements, config.Params = true, map[string]string{"lock_wait_timeout": "1", "innodb_lock_wait_timeout": "1"}
	admin, err := sql.Open("mysql", config.FormatDSN())
	require.NoError(t, err)
	t.Cleanup(func() { admin.Close() })
	s := &shard{Catalog: New(opts), conn: connect(t, server.DSN(opts.Schema)), t: t, server: server, admin: admin}
	// Routines that another account defines are hidden without this.
	if server.MariaDB() {
		s.ddl("GRANT SELECT ON mysql.proc TO lockstep")
	} else {
		s.ddl("GRANT SHOW_ROUTINE ON *.* TO lockstep")
	}
	return s
}

func (s *shard) ddl(sql string) {
	s.t.Helper()
	_, err := s.admin.Exec(sql)
	require.NoError(s.t, err)
}

func (s *shard) run(sql string) []resultSet {
	s.t.Helper()
	results, err := s.Query(sql)
	require.NoError(s.t, err)
	return results
}

// pin leaves the transaction open.
func (s *shard) pin(sqls ...string) (*View, []*admit.Statement) {
	s.t.Helper()
	var stmts []*admit.Statement
	for _, sql := range sqls {
		st, err := admit.Parse(sql)
		require.NoError(s.t, err, sql)
		stmts = append(stmts, st)
	}
	view, err := s.Pin(s.conn, &s.armed, begin, stmts)
	require.NoError(s.t, err, sqls)
	return view, stmts
}

// admit judges a statement in a round of its own.
func (s *shard) admit(sql string, args ...events.Value) (Traits, *events.Error) {
	s.t.Helper()
	view, stmts := s.pin(sql)
	s.run("ROLLBACK")
	require.Len(s.t, args, stmts[0].Params, sql)
	return view.Admit(stmts[0], args)
}

// expect checks that a statement is refused for the given cause, or admitted if that is empty.
func (s *shard) expect(sql, cause string, args ...events.Value) {
	s.t.Helper()
	_, refusal := s.admit(sql, args...)
	switch {
	case refusal == nil && cause != "":
		s.t.Errorf("%s\nis admitted, but should be refused: %s", sql, cause)
	case refusal != nil && (cause == "" || !strings.Contains(refusal.Message, cause) || refusal.Code != events.CodeInvalid):
		s.t.Errorf("%s\nis refused: %v\nexpected: %q", sql, refusal, cause)
	}
}

type unlimited struct{}

func (unlimited) Allows() bool { return true }
func (unlimited) Note(int)     {}

type conn struct {
	client  *client.Conn
	queries int
	armed   Tripwires
}

func connect(t testing.TB, dsn string) *conn {
	config, err := driver.ParseDSN(dsn)
	require.NoError(t, err)
	c, err := client.Connect(config.Addr, config.User, config.Passwd, config.DBName, func(c *client.Conn) error {
		return errors.Join(c.SetCapability(mysql.CLIENT_MULTI_STATEMENTS), c.SetCapability(mysql.CLIENT_MULTI_RESULTS))
	})
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	opened := &conn{client: c, armed: Tripwires{Allowance: unlimited{}}}
	_, err = opened.Query("SET NAMES utf8mb4; SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE; SET autocommit=0")
	require.NoError(t, err)
	return opened
}

func (c *conn) Query(sql string) (results []resultSet, failure error) {
	c.queries++
	_, err := c.client.ExecuteMultiple(sql, func(r *mysql.Result, err error) {
		if failure = err; err == nil {
			results = append(results, cells(r))
		}
	})
	return results, cmp.Or(failure, err)
}

func cells(r *mysql.Result) (rows resultSet) {
	if r.Resultset == nil {
		return nil
	}
	for _, values := range r.Values {
		row := make([]events.Value, len(values))
		for i := range values {
			switch v := values[i].Value().(type) {
			case nil:
			case []byte:
				row[i] = text(string(v))
			default:
				row[i] = text(fmt.Sprint(v))
			}
		}
		rows = append(rows, row)
	}
	return rows
}

func text(s string) events.Value { return events.Value{Kind: events.KindString, Text: s} }

func number(n int) events.Value { return events.Value{Kind: events.KindNumber, Text: strconv.Itoa(n)} }
