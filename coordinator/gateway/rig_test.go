package gateway_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/internal/leak"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

func TestMain(m *testing.M) { mysqld.Main(leak.Check(m)) }

const bank = `CREATE TABLE account (id INT PRIMARY KEY, balance BIGINT NOT NULL); INSERT INTO account VALUES (1, 100), (2, 100);
CREATE TABLE note (id INT AUTO_INCREMENT PRIMARY KEY, body LONGTEXT, data LONGBLOB);`

// twoShards gives a, which has sole_writer, and b, which has not.
func twoShards(server *mysqld.Server, script string) testenv.Options {
	return testenv.Options{Gateway: true, Shards: []testenv.Shard{
		{Name: "a", Script: script, Server: server, SoleWriter: true}, {Name: "b", Script: script, Server: server},
	}}
}

func start(t *testing.T, script string, configure func(*testenv.Config)) *testenv.Cluster {
	options := twoShards(mysqld.Shared(t), script)
	options.Configure = configure
	return testenv.New(t, options)
}

// serveApart runs the gateway as a node of its own.
func serveApart(t *testing.T, cluster *testenv.Cluster) {
	require.NoError(t, cluster.Run(testenv.Roles{Server: true, Coordinator: true, Shards: []string{"a", "b"}}).WaitReady(t.Context()))
	require.NoError(t, cluster.Run(testenv.Roles{Gateway: true}).WaitReady(t.Context()))
}

// client is one connection.
type client struct {
	*sql.Conn
	t *testing.T
}

func dial(t *testing.T, dsn string) (client, error) {
	db, err := sql.Open("mysql", dsn)
	require.NoError(t, err)
	db.SetMaxIdleConns(0)
	t.Cleanup(func() { db.Close() })
	conn, err := db.Conn(t.Context())
	if err == nil {
		t.Cleanup(func() { conn.Close() })
	}
	return client{conn, t}, err
}

func connect(t *testing.T, dsn string) client {
	c, err := dial(t, dsn)
	require.NoError(t, err)
	return c
}

// ask gives a statement's rows as "1,x;2,y", or its error as "error 1062".
func (c client) ask(query string, args ...any) string {
	_, rows, err := c.read(c.t.Context(), query, args...)
	if err != nil {
		return errno(err)
	}
	return rows
}

func errno(err error) string {
	if own, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return fmt.Sprint("error ", own.Number)
	}
	return fmt.Sprint(err)
}

func (c client) read(ctx context.Context, query string, args ...any) (columns []*sql.ColumnType, _ string, err error) {
	rows, err := c.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, "", err
	}
	defer rows.Close()
	var lines []string
	for more := true; more; more = rows.NextResultSet() {
		columns, _ = rows.ColumnTypes() // a statement with no result has none
		for rows.Next() {
			cells, targets := make([]string, len(columns)), make([]any, len(columns))
			for i := range targets {
				targets[i] = new(sql.NullString)
			}
			if err := rows.Scan(targets...); err != nil {
				return nil, "", err
			}
			for i, target := range targets {
				if cells[i] = "NULL"; target.(*sql.NullString).Valid {
					cells[i] = target.(*sql.NullString).String
				}
			}
			lines = append(lines, strings.Join(cells, ","))
		}
	}
	return columns, strings.Join(lines, ";"), rows.Err()
}

// play runs a statement a line, and checks the answer that follows " => ", or that there is none.
func (c client) play(script string) {
	c.t.Helper()
	for line := range strings.Lines(strings.TrimSpace(script)) {
		query, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
		_, got, err := c.read(c.t.Context(), query)
		if err != nil {
			got = errno(err)
		}
		if got != want {
			c.t.Errorf("%q gave %q, not %q (%v)", query, got, want, err)
		}
	}
}
