package mysqld_test

import (
	"database/sql"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/internal/leak"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

const table = "CREATE TABLE t (id INT PRIMARY KEY);"

func TestMain(m *testing.M) {
	if os.Getenv(parentVariable) != "" {
		log.Fatal(beParent())
	}
	mysqld.Main(leak.Check(m))
}

func open(t *testing.T, dsn string) *sql.DB {
	t.Helper()
	db, err := sql.Open("mysql", dsn)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func execute(t *testing.T, db *sql.DB, query string) {
	t.Helper()
	_, err := db.ExecContext(t.Context(), query)
	require.NoError(t, err, query)
}

func value(t *testing.T, db *sql.DB, query string) (result string) {
	t.Helper()
	require.NoError(t, db.QueryRowContext(t.Context(), query).Scan(&result), query)
	return result
}

func TestSettingsAreDurable(t *testing.T) {
	s := mysqld.Shared(t)
	db := open(t, s.DSN(s.Schema(t, "")))
	for name, want := range map[string]string{
		"binlog_format": "ROW", "binlog_row_image": "FULL", "binlog_row_metadata": "FULL", "log_bin": "1",
		"sync_binlog": "1", "innodb_flush_log_at_trx_commit": "1", "bind_address": "127.0.0.1",
		"character_set_server": "utf8mb4", "character_set_database": "utf8mb4",
	} {
		assert.Equal(t, want, value(t, db, "SELECT @@"+name), name)
	}
}

func TestLimitsAreStockUnlessRaised(t *testing.T) {
	const query = "SELECT CONCAT_WS(' ', @@max_connections, @@max_connect_errors, @@innodb_buffer_pool_size >> 20, @@log_bin_trust_function_creators + 0)"
	assert.Equal(t, "151 100 128 0", value(t, start(t, mysqld.Options{}).Admin(), query))
	assert.Equal(t, "1200 4294967295 256 1", value(t, start(t, mysqld.Options{Flags: mysqld.Tuned()}).Admin(), query))
}

func TestAccountIsOrdinary(t *testing.T) {
	s := mysqld.Shared(t)
	require.NoError(t, s.CreateSchema(t.Context(), s.Schema(t, "")+"`é", ""))
	name := s.Schema(t, table)
	lookalike := "testX" + name[len("test_"):]
	execute(t, s.Admin(), "CREATE DATABASE "+lookalike)
	db := open(t, s.DSN(name))
	mysql.RegisterReaderHandler(name, func() io.Reader { return strings.NewReader("2\n") })
	for _, allowed := range []string{
		"INSERT INTO t VALUES (1)", "XA RECOVER", "SHOW BINARY LOGS", "SELECT * FROM information_schema.innodb_trx",
		"CREATE TEMPORARY TABLE scratch (id INT)", "LOAD DATA LOCAL INFILE 'Reader::" + name + "' INTO TABLE t",
		"CREATE FUNCTION one() RETURNS INT RETURN 1", "DROP FUNCTION one", "CREATE PROCEDURE p() SELECT 1", "DROP PROCEDURE p",
		"CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.id = 3", "DROP TRIGGER g",
	} {
		execute(t, db, allowed)
	}
	for _, denied := range []string{"SET GLOBAL read_only = 0", "SELECT * FROM mysql.user", "USE " + lookalike} {
		_, err := db.ExecContext(t.Context(), denied)
		assert.ErrorContains(t, err, "denied", denied)
	}
}

// start starts a server for one test.
func start(t *testing.T, opts mysqld.Options) *mysqld.Server {
	t.Helper()
	s, err := mysqld.Start(t.Context(), opts)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

func ids(t *testing.T, s *mysqld.Server, schema string) string {
	t.Helper()
	return value(t, s.Admin(), "SELECT COALESCE(GROUP_CONCAT(id ORDER BY id), '') FROM "+schema+".t")
}

func TestDirKeepsDataAndAccounts(t *testing.T) {
	t.Parallel()
	opts := mysqld.Options{
		Dir:   filepath.Join(t.TempDir(), "with space", strings.Repeat("long", 30)),
		Flags: []string{"--max-connections=77", "--sql-mode=NO_BACKSLASH_ESCAPES", "--local-infile=0"},
	}
	s := start(t, opts)
	name := s.Schema(t, table+"INSERT INTO t VALUES (1)")
	assert.Equal(t, "77", value(t, s.Admin(), "SELECT @@max_connections"))
	assert.Equal(t, "NO_BACKSLASH_ESCAPES", value(t, s.Admin(), "SELECT @@sql_mode"))
	assert.Equal(t, "0", value(t, s.Admin(), "SELECT @@local_infile"))
	s.Halt()
	require.NoError(t, s.Restart(t.Context()))
	_, err := mysqld.Start(t.Context(), opts)
	require.ErrorContains(t, err, "in use by another server")
	require.NoError(t, s.Close())
	require.ErrorContains(t, s.Restart(t.Context()), "closed")

	assert.Equal(t, "1", value(t, open(t, start(t, opts).DSN(name)), "SELECT id FROM t"))
}

func TestStartNamesTheCause(t *testing.T) {
	t.Parallel()
	foreign := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(foreign, "data"), 0o700))
	for want, opts := range map[string]mysqld.Options{
		"no-such-flag":                {Flags: []string{"--no-such-flag=1"}},
		"must name a mysqld":          {Binary: filepath.Join(foreign, "missing")},
		"neither mysqld nor mariadbd": {Binary: "true"},
		"choose another folder":       {Dir: foreign},
	} {
		_, err := mysqld.Start(t.Context(), opts)
		assert.ErrorContains(t, err, want)
	}
}
