package deploy

import (
	"context"
	"crypto/tls"
	"database/sql"
	"errors"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/internal/leak"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

func TestMain(m *testing.M) { mysqld.Main(leak.Check(m)) }

func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func bank(server *mysqld.Server) []testenv.Shard {
	const script = "CREATE TABLE account (id INT PRIMARY KEY, balance BIGINT NOT NULL); INSERT INTO account VALUES (1, 0)"
	return []testenv.Shard{{Name: "a", Script: script, Server: server}, {Name: "b", Script: script, Server: server, SoleWriter: true}}
}

func transfer(id string, amount int) lockstep.Intent {
	return lockstep.NewIntent(id,
		lockstep.SQL("a", "UPDATE account SET balance = balance - ? WHERE id = 1", lockstep.Int(amount)),
		lockstep.SQL("b", "UPDATE account SET balance = balance + ? WHERE id = 1", lockstep.Int(amount)))
}

// transferBySQL moves 1 through a gateway.
func transferBySQL(t *testing.T, addr, password string, secure *tls.Config) error {
	dsn := mysql.NewConfig()
	dsn.User, dsn.Passwd, dsn.Addr, dsn.TLS = testenv.AppUser, password, addr, secure
	connector, err := mysql.NewConnector(dsn)
	require.NoError(t, err)
	db := sql.OpenDB(connector)
	defer db.Close()
	tx, err := db.BeginTx(patiently(t), nil)
	if err != nil {
		return err
	}
	_, debit := tx.Exec("UPDATE a.account SET balance = balance - 1 WHERE id = 1")
	_, credit := tx.Exec("UPDATE b.account SET balance = balance + 1 WHERE id = 1")
	require.NoError(t, errors.Join(debit, credit))
	return tx.Commit()
}

func submit(t *testing.T, cluster *testenv.Cluster, in lockstep.Intent) (lockstep.Outcome, error) {
	client, err := cluster.Client()
	require.NoError(t, err)
	return client.Submit(patiently(t), in)
}

func commit(t *testing.T, cluster *testenv.Cluster, in lockstep.Intent) lockstep.Outcome {
	t.Helper()
	outcome, err := submit(t, cluster, in)
	require.NoError(t, err)
	return outcome
}

func requireMoved(t *testing.T, cluster *testenv.Cluster, amount int) {
	t.Helper()
	for shard, want := range map[string]int{"a": -amount, "b": amount} {
		var balance int
		require.NoError(t, cluster.DB(shard).QueryRow("SELECT balance FROM account").Scan(&balance))
		require.Equal(t, want, balance, shard)
	}
}
