package interactive

import (
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv/proxy"
)

// session is one connection to a gateway.
type session struct {
	*bank
	conn *sql.Conn
}

func (b *bank) session() session { return b.sessionAt(b.gateway) }

// sessionWith takes options of the driver.
func (b *bank) sessionWith(options string) session { return b.dial(b.gateway, options) }

// fragileSession goes through a link of its own.
func (b *bank) fragileSession() (session, *proxy.Proxy) {
	link := startProxy(b.t, b.Config.Gateway.Listen)
	return b.sessionAt(link.Addr()), link
}

func (b *bank) sessionAt(addr string) session { return b.dial(addr, "") }

func (b *bank) dial(addr, options string) session {
	db, err := sql.Open("mysql", strings.Replace(b.GatewayDSN("a"), b.Config.Gateway.Listen, addr, 1)+"?"+options)
	require.NoError(b.t, err)
	conn, err := db.Conn(b.ctx)
	require.NoError(b.t, err)
	b.t.Cleanup(func() { go conn.Close(); db.Close() }) // a statement of a failed test may still run
	return session{b, conn}
}

// try stops at the first error.
func (s session) try(statements ...string) error {
	for _, statement := range statements {
		if _, err := s.conn.ExecContext(s.ctx, statement); err != nil {
			return fmt.Errorf("%.80s: %w", statement, err)
		}
	}
	return nil
}

func (s session) do(statements ...string) {
	s.t.Helper()
	require.NoError(s.t, s.try(statements...))
}

func (s session) start(statements ...string) <-chan error {
	ended := make(chan error, 1)
	go func() { ended <- s.try(statements...) }()
	return ended
}

// row gives a query's first row.
func (s session) row(query string) []string {
	s.t.Helper()
	rows, err := s.conn.QueryContext(s.ctx, query)
	require.NoError(s.t, err)
	defer rows.Close()
	columns, err := rows.Columns()
	require.NoError(s.t, err)
	values, cells := make([]string, len(columns)), make([]sql.NullString, len(columns))
	if rows.Next() {
		targets := make([]any, len(cells))
		for i := range cells {
			targets[i] = &cells[i]
		}
		require.NoError(s.t, rows.Scan(targets...))
	}
	require.NoError(s.t, rows.Err())
	for i, cell := range cells {
		values[i] = cell.String
	}
	return values
}

func (s session) text(query string) string { s.t.Helper(); return s.row(query)[0] }

func (s session) id() string { s.t.Helper(); return s.text("SELECT @@lockstep_transaction_id") }

// awaitState waits until an id has ended, and gives how.
func (s session) awaitState(id string) (state events.State) {
	s.t.Helper()
	s.until(id+" has ended", func() bool {
		state = events.State(strings.ToLower(s.row("SHOW TRANSACTION STATUS FOR '" + id + "'")[1]))
		return state == events.StateCommitted || state == events.StateAborted
	})
	return state
}

func errno(err error) int {
	if own, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return int(own.Number)
	}
	return 0
}

func add(shard string, account, amount int) string {
	return fmt.Sprintf("UPDATE %s.account SET balance = balance + %d WHERE id = %d", shard, amount, account)
}

func balance(shard string, account int) string {
	return fmt.Sprintf("SELECT balance FROM %s.account WHERE id = %d", shard, account)
}

// move begins a transaction that moves an amount of an account from a to b.
func (s session) move(account, amount int) {
	s.t.Helper()
	s.do("BEGIN", add("a", account, -amount), add("b", account, amount))
}
