package tools

import (
	"database/sql"
	"net"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/internal/leak"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

func TestMain(m *testing.M) { mysqld.Main(leak.Check(m)) }

// site is two empty databases at one address: schemas of one server, or shards behind a gateway.
type site struct {
	gateway   bool
	databases [2]database
}

// database is one of a site's two.
type database struct {
	site *site
	// login is how a tool reaches the database.
	login *mysql.Config
	// direct reaches its schema past any gateway, to see what a tool really left there.
	direct *sql.DB
}

var usualNames = [2]string{"shop", "depot"}

// onSites runs a trial on plain MySQL, and through the gateway.
func onSites(t *testing.T, trial func(*testing.T, *site)) {
	t.Run("plain", func(t *testing.T) { trial(t, newPlainSite(t, usualNames, mysqld.Shared(t))) })
	t.Run("gateway", func(t *testing.T) { trial(t, newGatewaySite(t, usualNames, mysqld.Shared(t), startServer(t))) })
}

// onDatabases runs a trial that needs one database: on plain MySQL, and through the gateway on each kind of shard.
func onDatabases(t *testing.T, trial func(*testing.T, database)) {
	onNamedDatabases(t, usualNames, trial)
}

func onNamedDatabases(t *testing.T, names [2]string, trial func(*testing.T, database)) {
	t.Run("plain", func(t *testing.T) { trial(t, newPlainSite(t, names, mysqld.Shared(t)).databases[0]) })
	t.Run("gateway", func(t *testing.T) {
		s := newGatewaySite(t, names, mysqld.Shared(t), startServer(t))
		t.Run("sole_writer", func(t *testing.T) { trial(t, s.databases[0]) })
		t.Run("default", func(t *testing.T) { trial(t, s.databases[1]) })
	})
}

func startServer(t *testing.T) *mysqld.Server {
	server, err := mysqld.Start(t.Context(), mysqld.Options{Flags: mysqld.Permissive()})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Close()) })
	return server
}

func newPlainSite(t *testing.T, names [2]string, server *mysqld.Server) *site {
	s := &site{}
	for i, name := range names {
		require.NoError(t, server.CreateSchema(t.Context(), name, ""))
		t.Cleanup(func() {
			_, err := server.Admin().Exec("DROP DATABASE " + name)
			require.NoError(t, err)
		})
		dsn := server.AdminDSN(name)
		s.databases[i] = database{site: s, login: parseDSN(t, dsn), direct: open(t, dsn)}
	}
	return s
}

// newGatewaySite gives sole_writer to the first shard alone. Neither shard has its schema's name, which is random.
func newGatewaySite(t *testing.T, names [2]string, first, second *mysqld.Server) *site {
	cluster := testenv.New(t, testenv.Options{Gateway: true, Shards: []testenv.Shard{
		{Name: names[0], Server: first, SoleWriter: true},
		{Name: names[1], Server: second},
	}})
	s := &site{gateway: true}
	for i, name := range names {
		s.databases[i] = database{site: s, login: parseDSN(t, cluster.GatewayDSN(name)), direct: cluster.DB(name)}
	}
	return s
}

func parseDSN(t *testing.T, dsn string) *mysql.Config {
	config, err := mysql.ParseDSN(dsn)
	require.NoError(t, err)
	return config
}

func open(t *testing.T, dsn string) *sql.DB {
	db, err := sql.Open("mysql", dsn)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func (d database) hostAndPort(t *testing.T) (host, port string) {
	host, port, err := net.SplitHostPort(d.login.Addr)
	require.NoError(t, err)
	return host, port
}

// rows asks the server itself. Each row is its values with "|" between them.
func (d database) rows(t *testing.T, query string, args ...any) []string {
	t.Helper()
	result, err := d.direct.QueryContext(t.Context(), query, args...)
	require.NoError(t, err, query)
	defer result.Close()
	columns, err := result.Columns()
	require.NoError(t, err)

	var rows []string
	for result.Next() {
		targets := make([]any, len(columns))
		for i := range targets {
			targets[i] = &sql.NullString{}
		}
		require.NoError(t, result.Scan(targets...))
		values := make([]string, len(columns))
		for i, target := range targets {
			values[i] = "NULL"
			if value := target.(*sql.NullString); value.Valid {
				values[i] = value.String
			}
		}
		rows = append(rows, strings.Join(values, "|"))
	}
	require.NoError(t, result.Err())
	return rows
}

// columns names a table's columns, and none if there is no such table.
func (d database) columns(t *testing.T, table string) []string {
	t.Helper()
	return d.rows(t, `SELECT column_name FROM information_schema.columns
		WHERE table_schema = DATABASE() AND table_name = ? ORDER BY ordinal_position`, table)
}
