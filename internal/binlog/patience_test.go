package binlog

import (
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

func TestASilentConnectionWaitsOnlyWhileItsThreadWorks(t *testing.T) {
	const silence = time.Second
	host := mysqld.Shared(t)
	dsn, err := mysql.ParseDSN(host.DSN(host.Schema(t, "CREATE TABLE t (id INT)")))
	require.NoError(t, err)
	server, err := Open(t.Context(), dsn)
	require.NoError(t, err)
	defer server.Close()
	conn, err := server.DB.Conn(t.Context())
	require.NoError(t, err)
	defer conn.Close()
	var thread uint32
	require.NoError(t, conn.QueryRowContext(t.Context(), "SELECT CONNECTION_ID()").Scan(&thread))

	// The probes keep their own limit, so that a starved CPU does not fail them.
	server.dialer.silence = silence
	_, err = conn.ExecContext(t.Context(), "DO SLEEP(?)", 2.5*silence.Seconds())
	require.NoError(t, err)
	require.Eventually(t, func() bool { return !server.dialer.working(t.Context(), thread) }, time.Minute, timing.Beat)
}
