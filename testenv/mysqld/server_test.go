package mysqld_test

import (
	"database/sql"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/testenv/mysqld"
)

const table = "CREATE TABLE t (id INT PRIMARY KEY);"

func TestMain(m *testing.M) { mysqld.Main(m) }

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
		"character_set_server": "utf8mb4", "character_set_database": "utf8mb4", "max_connections": "1200",
	} {
		assert.Equal(t, want, value(t, db, "SELECT @@"+name), name)
	}
}

func TestAccountIsOrdinary(t *testing.T) {
	s := mysqld.Shared(t)
	require.NoError(t, s.CreateSchema(t.Context(), s.Schema(t, "")+"`é", ""))
	name := s.Schema(t, table)
	lookalike := "testX" + name[len("test_"):]
	execute(t, s.Admin(), "CREATE DATABASE "+lookalike)
	db := open(t, s.DSN(name))
	for _, allowed := range []string{"INSERT INTO t VALUES (1)", "XA RECOVER", "SHOW BINARY LOGS",
		"SELECT * FROM performance_schema.threads", "SELECT * FROM information_schema.innodb_trx"} {
		execute(t, db, allowed)
	}
	for _, denied := range []string{"SET GLOBAL read_only = 0", "SELECT * FROM mysql.user", "USE " + lookalike} {
		_, err := db.ExecContext(t.Context(), denied)
		assert.ErrorContains(t, err, "denied", denied)
	}
}
