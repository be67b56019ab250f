package binlog_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/internal/binlog"
	"github.com/lockstep/lockstep/internal/leak"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

func TestMain(m *testing.M) { mysqld.Main(leak.Check(m)) }

// The last transaction is larger than any socket's buffer, and the reader stops
// before it, so the connection is lost with that transaction partly sent.
func TestALostConnectionRepeatsAndLosesNothing(t *testing.T) {
	const small, large = 10, 48
	ctx, host := t.Context(), mysqld.Shared(t)
	schema := host.Schema(t, "CREATE TABLE t (id INT PRIMARY KEY, v LONGBLOB)")
	other := host.Schema(t, "CREATE TABLE t (id INT PRIMARY KEY)")
	dsn, err := mysql.ParseDSN(host.DSN(schema))
	require.NoError(t, err)
	server, err := binlog.Open(ctx, dsn)
	require.NoError(t, err)
	defer server.Close()
	from, err := server.End(ctx)
	require.NoError(t, err)

	script := ""
	var want []string
	for id := range small + large {
		size := 1
		if want = append(want, strconv.Itoa(id)); id >= small {
			size = 1 << 20
		}
		if id == small {
			script += "BEGIN;"
		}
		script += fmt.Sprintf("INSERT INTO %s.t VALUES (%d, REPEAT('x', %d)); INSERT INTO %s.t VALUES (%[2]d);", schema, id, size, other)
	}
	_, err = host.Admin().ExecContext(ctx, script+"COMMIT")
	require.NoError(t, err)
	end, err := server.End(ctx)
	require.NoError(t, err)

	reader := server.NewReader(from)
	defer reader.Close()
	var got []string
	for n := 0; ; n++ {
		txn, err := reader.Read(ctx, end)
		require.NoError(t, err)
		if txn == nil {
			require.Equal(t, small+1, n)
			break
		}
		for change := range txn.Changes() {
			got = append(got, string(change.After.Cell(0).Text))
		}
		require.NoError(t, txn.Err())
		if txn.Close(); n == 0 {
			killed, err := host.KillConnections(ctx)
			require.NoError(t, err)
			require.Positive(t, killed)
		}
	}
	require.Equal(t, want, got)
	require.Equal(t, end, reader.Position())
}
