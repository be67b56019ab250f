package interactive

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/participant/ddl"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

var busyClients = flag.Int("busy-clients", 200, "how many busy clients queue for a stock server's connections")

// stock is a bank whose shards all live on one server with MySQL's own limits.
type stock struct {
	*bank
	server *mysqld.Server
	// admin stays connected however full the server is.
	admin *sql.Conn
	// clients has the gateway's.
	clients *sql.DB
}

// openStock runs each shard in a node of its own if apart, and spells the server's address differently for b.
func openStock(t *testing.T, server *mysqld.Server, apart bool, more string, configure func(*testenv.Config)) stock {
	b := &bank{t: t, link: startProxy(t, server.Addr()), beats: new(sync.Map), apart: apart}
	b.Cluster = testenv.New(t, testenv.Options{
		Gateway: true, Idle: apart,
		Shards: []testenv.Shard{
			{Name: "a", Script: script + more, SoleWriter: true, Server: server},
			{Name: "b", Script: script + more, SoleWriter: true, Server: server},
		},
		Configure: func(c *testenv.Config) {
			shard := c.Shards["b"]
			shard.DSN = strings.Replace(shard.DSN, server.Addr(), b.link.Addr(), 1)
			if c.Shards["b"] = shard; configure != nil {
				configure(c)
			}
		},
	})
	var cancel context.CancelFunc
	b.ctx, cancel = context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	b.gateway = b.Config.Gateway.Listen
	if apart {
		for _, roles := range []testenv.Roles{{Server: true}, {Shards: []string{"a"}}, {Shards: []string{"b"}}, {Coordinator: true, Gateway: true}} {
			require.NoError(t, b.Run(roles).WaitReady(b.ctx))
		}
	}
	b.connect()
	admin, err := server.Admin().Conn(b.ctx)
	require.NoError(t, err)
	clients, err := sql.Open("mysql", b.GatewayDSN("a"))
	require.NoError(t, err)
	t.Cleanup(func() { admin.Close(); clients.Close() })
	s := stock{b, server, admin, clients}
	// The first shard began alone, and learns of the second when it next reads the server's status.
	began, own := s.status("Com_show_status"), 0
	s.until("both shards have their budgets", func() bool { own++; return s.status("Com_show_status")-began-own >= 4 })
	s.do("FLUSH STATUS")
	return s
}

func smallest(c *testenv.Config) {
	for name, shard := range c.Shards {
		shard.MaxConnections = 10
		c.Shards[name] = shard
	}
}

func (s stock) do(statement string) {
	s.t.Helper()
	_, err := s.admin.ExecContext(s.ctx, statement)
	require.NoError(s.t, err)
}

func (s stock) status(name string) int {
	var value int
	require.NoError(s.t, s.admin.QueryRowContext(s.ctx, "SHOW GLOBAL STATUS LIKE '"+name+"'").Scan(&name, &value))
	return value
}

// together runs each client's statements on a connection of its own.
func (s stock) together(clients int, statements func(client int) []string) *errgroup.Group {
	var running errgroup.Group
	for client := range clients {
		conn, err := s.clients.Conn(s.ctx)
		require.NoError(s.t, err)
		s.t.Cleanup(func() { conn.Close() })
		running.Go(func() error { return session{s.bank, conn}.try(statements(client)...) })
	}
	return &running
}

// notes is a transaction that begins on either shard, and locks nothing that another wants.
func notes(client int) []string {
	insert := [2]string{"INSERT INTO a.note () VALUES ()", "INSERT INTO b.note () VALUES ()"}
	return []string{"BEGIN", insert[client%2], insert[1-client%2], "COMMIT"}
}

func (s stock) submit(query string, args ...lockstep.Value) {
	s.t.Helper()
	outcome, err := s.client.Submit(s.ctx, lockstep.NewIntent("", lockstep.SQL("a", query, args...), lockstep.SQL("b", query, args...)))
	require.NoError(s.t, err)
	require.Equal(s.t, events.StateCommitted, outcome.State)
}

// limitAccount sets how many connections Lockstep's account may have. Zero is no limit.
func limitAccount(t *testing.T, server *mysqld.Server, limit int) {
	_, err := server.Admin().Exec(fmt.Sprint("ALTER USER lockstep WITH MAX_USER_CONNECTIONS ", limit))
	require.NoError(t, err)
}

// fill takes every connection that a DSN can get, and any that comes free, until it is told to leave.
func (s stock) fill(dsn string) (leave func()) {
	db, err := sql.Open("mysql", dsn)
	require.NoError(s.t, err)
	db.SetMaxIdleConns(0)
	ctx, cancel := context.WithCancel(s.ctx)
	var refusals atomic.Int32
	var filling sync.WaitGroup
	filling.Go(func() {
		for ctx.Err() == nil {
			if conn, err := db.Conn(ctx); err == nil {
				context.AfterFunc(ctx, func() { conn.Close() })
			} else if errno(err) != 0 {
				refusals.Add(1)
				time.Sleep(20 * time.Millisecond)
			}
		}
	})
	leave = func() { cancel(); filling.Wait(); db.Close() }
	s.t.Cleanup(leave)
	s.until("the server refuses a connection", func() bool { return refusals.Load() > 0 })
	return leave
}

func TestBudget(t *testing.T) {
	t.Parallel()
	server, err := mysqld.Start(t.Context(), mysqld.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { server.Close() })
	for name, test := range map[string]func(*testing.T, *mysqld.Server){
		"a crowd in one node":     func(t *testing.T, s *mysqld.Server) { testCrowd(t, s, false) },
		"a crowd in several":      func(t *testing.T, s *mysqld.Server) { testCrowd(t, s, true) },
		"one holder":              testOneHolder,
		"a full server":           testFullServer,
		"an account's limit":      testAccountLimit,
		"the order of the queue":  testQueueOrder,
		"a cycle through a queue": testQueueCycle,
		"a held table":            testHeldTable,
		"DDL behind its waiters":  testDDLBehindItsWaiters,
		"idle holders":            testIdleHolders,
		"slow intents":            testSlowIntents,
		"pinned connections":      testPinLimit,
		"prepared statements":     testStatementBudget,
		"no room for a statement": testNoRoomForStatements,
	} {
		t.Run(name, func(t *testing.T) { test(t, server) })
	}
}

func testCrowd(t *testing.T, server *mysqld.Server, apart bool) {
	s := openStock(t, server, apart, "", nil)
	running := s.together(*busyClients, func(client int) []string {
		if client%10 == 9 {
			return []string{"START TRANSACTION READ ONLY", balance("b", 1), balance("a", 1), "COMMIT", balance("a", 1)}
		}
		return append(notes(client), notes(client+1)...)
	})
	s.submit("UPDATE account SET balance = balance + 1 WHERE id = 2")
	require.NoError(t, running.Wait())
	assert.Equal(t, strconv.Itoa(2*(*busyClients-*busyClients/10)), s.stored("b", "SELECT COUNT(*) FROM note"))
	assert.Less(t, s.status("Max_used_connections"), 130, "other programs have room")
	s.wantNoTakeover()
}

func testOneHolder(t *testing.T, server *mysqld.Server) {
	s := openStock(t, server, false, "", nil)
	holder, reader := s.session(), s.session()
	holder.do("BEGIN", add("a", 1, 1))
	running := s.together(170, func(int) []string { return []string{"BEGIN", add("a", 1, 1), "COMMIT"} })
	s.until("the waiters have many connections", func() bool { return s.status("Innodb_row_lock_current_waits") > 25 })

	assert.Equal(t, "100", reader.text(balance("a", 1)), "a read waits for no transaction")
	s.submit("UPDATE account SET balance = balance + 1 WHERE id = 2")
	third := testenv.New(t, testenv.Options{Shards: []testenv.Shard{{Name: "c", Script: script, Server: server}}})
	require.NoError(t, third.Close())
	holder.do(add("b", 1, 1), "COMMIT")
	require.NoError(t, running.Wait())
	assert.Equal(t, "271 101", s.balances(1))
	assert.Less(t, s.status("Max_used_connections"), 130)
	s.until("idle connections have closed", func() bool { return s.status("Threads_connected") < 20 })
	s.wantNoTakeover()
}

func testFullServer(t *testing.T, server *mysqld.Server) {
	s := openStock(t, server, false, "", nil)
	s.submit("UPDATE account SET balance = balance + 1 WHERE id = 2")
	s.session().do(notes(0)...)
	leave := s.fill(server.DSN(""))
	first := s.session()
	first.do("BEGIN", add("a", 1, 1))
	refused := s.status("Aborted_connects") + s.status("Connection_errors_max_connections")
	running := s.together(20, func(int) []string { return []string{"BEGIN", add("a", 1, 1), "COMMIT"} })
	s.until("more are refused", func() bool {
		return s.status("Aborted_connects")+s.status("Connection_errors_max_connections") > refused+20
	})
	s.submit("UPDATE account SET balance = balance + 1 WHERE id = 2")
	first.do("COMMIT")
	require.NoError(t, running.Wait(), "they take turns on what connections there are")
	leave()
	require.NoError(t, s.together(20, notes).Wait())
	assert.Equal(t, "121 100", s.balances(1))
	s.wantNoTakeover()
}

func testAccountLimit(t *testing.T, server *mysqld.Server) {
	limitAccount(t, server, 40)
	defer limitAccount(t, server, 0)
	s := openStock(t, server, false, "", nil)
	require.NoError(t, s.together(100, notes).Wait())
	assert.Less(t, s.status("Max_used_connections"), 40, "the account has room for a spare")
	s.wantNoTakeover()
}

func testQueueOrder(t *testing.T, server *mysqld.Server) {
	s := openStock(t, server, false, "", smallest)
	first, second := s.session(), s.session()
	first.do("BEGIN", add("a", 1, 1))
	second.do("BEGIN", add("a", 2, 1)) // no more may begin there
	running := func(count int) func() bool {
		return func() bool { return s.listed(first, "INSERT") == count }
	}

	leaver, link := s.fragileSession()
	left := leaver.start("INSERT INTO a.note (body) VALUES ('left')")
	s.until("one queues", running(1))
	snapshot := s.session().start("START TRANSACTION WITH CONSISTENT SNAPSHOT", "COMMIT")
	s.submit("UPDATE account SET balance = balance + 1 WHERE id = 3")
	s.session().do("BEGIN", add("b", 4, 1), add("a", 4, 1), "COMMIT") // it holds something, and goes first
	link.Close()
	require.Error(t, <-left)
	s.until("it has left the queue", running(0))

	first.do("COMMIT")
	require.NoError(t, <-snapshot)
	second.do("COMMIT")
	assert.Equal(t, "0", s.stored("a", "SELECT COUNT(*) FROM note"))
}

// The last connection of a goes to one that waits for a row of b, whose holder queues on a.
func testHeldTable(t *testing.T, server *mysqld.Server) {
	s := openStock(t, server, false, "", smallest)
	locker, bystander := s.session(), s.session()
	locker.do("LOCK TABLES a.note WRITE")
	running := s.together(20, func(client int) []string {
		return []string{[]string{"SELECT COUNT(*) FROM a.note", "INSERT INTO a.note () VALUES ()"}[client%2]}
	})
	s.until("all wait", func() bool { return s.listed(bystander, "SELECT COUNT")+s.listed(bystander, "INSERT") == 20 })

	bystander.do(add("a", 1, 1))
	assert.Equal(t, "101", bystander.text(balance("a", 1)))
	assert.Equal(t, "0", locker.text("SELECT COUNT(*) FROM a.note"))
	locker.do("UNLOCK TABLES")
	require.NoError(t, running.Wait())
	assert.Equal(t, "10", s.stored("a", "SELECT COUNT(*) FROM note"))
}

func testDDLBehindItsWaiters(t *testing.T, server *mysqld.Server) {
	s := openStock(t, server, false, "", smallest)
	admin, err := s.ConnectAdmin()
	require.NoError(t, err)
	// The hold comes into force only once the blocker has ended, and by then its waiters have every connection.
	blocker, watcher := s.session(), s.session()
	blocker.do("BEGIN", "INSERT INTO a.note () VALUES ()")
	altered := make(chan error, 1)
	go func() {
		altered <- ddl.Run(s.ctx, admin, s.log, "a", "ALTER TABLE note ADD extra INT", time.Minute, events.Note{})
	}()
	s.until("the hold is logged", func() bool { return len(logged[*events.Barrier](s.bank)) > 0 })
	running := s.together(8, func(client int) []string {
		return []string{"BEGIN", add("a", client, 1), "INSERT INTO a.note () VALUES ()", "COMMIT"}
	})
	s.until("clients queue", func() bool { return s.listed(watcher, "UPDATE") > 0 && s.listed(watcher, "INSERT") > 0 })
	blocker.do("COMMIT")
	require.NoError(t, <-altered)
	require.NoError(t, running.Wait())
	assert.Equal(t, "9", s.stored("a", "SELECT COUNT(*) FROM note WHERE extra IS NULL"))
}

func testQueueCycle(t *testing.T, server *mysqld.Server) {
	s := openStock(t, server, false, "", smallest)
	s.session().do("BEGIN", add("a", 1, 1))
	s.session().do("BEGIN", add("a", 2, 1))
	older, younger := s.session(), s.session()
	older.do("BEGIN", add("b", 3, 1))
	younger.do("BEGIN", add("b", 4, 1), add("a", 4, 1))
	waiting := younger.start(add("b", 3, 1))
	older.do(add("a", 3, 1), "COMMIT")
	assert.Equal(t, events.ErrnoRetry, errno(<-waiting))
	assert.Equal(t, "101 101", s.balances(3))
}

// listed counts the gateway's sessions that run a kind of statement.
func (s stock) listed(asker session, verb string) (count int) {
	rows, err := asker.conn.QueryContext(s.ctx, "SHOW FULL PROCESSLIST")
	require.NoError(s.t, err)
	defer rows.Close()
	for rows.Next() {
		var other, statement sql.NullString
		require.NoError(s.t, rows.Scan(&other, &other, &other, &other, &other, &other, &other, &statement))
		if strings.HasPrefix(statement.String, verb) {
			count++
		}
	}
	require.NoError(s.t, rows.Err())
	return count
}

func testPinLimit(t *testing.T, server *mysqld.Server) {
	setLimit := func(limit string) {
		_, err := server.Admin().Exec("SET GLOBAL max_connections = " + limit)
		require.NoError(t, err)
	}
	setLimit("64")
	defer setLimit("DEFAULT")
	s := openStock(t, server, false, "", nil)
	var last session
	var err error
	pins := 0
	for ; err == nil; pins++ {
		last = s.session()
		err = last.try(fmt.Sprintf("DO GET_LOCK('lock %d', 0)", pins))
	}
	assert.Equal(t, events.ErrnoRefused, errno(err))
	require.ErrorContains(t, err, "temporary tables or named locks")
	assert.Greater(t, pins, 24, "they are not held to the shard's part")
	assert.Less(t, s.status("Max_used_connections"), 64)
	last.do(notes(0)...)
}

func testSlowIntents(t *testing.T, server *mysqld.Server) {
	s := openStock(t, server, false, "", smallest)
	holder := s.session()
	holder.do("BEGIN", add("b", 1, 1))
	const intents, deposit = 12, "UPDATE account SET balance = balance + 1 WHERE id = 1"
	var calls []*lockstep.Call
	for range intents {
		calls = append(calls, s.client.Start(s.ctx, lockstep.NewIntent("", lockstep.SQL("a", deposit), lockstep.SQL("b", deposit))))
	}
	s.until("one finds no connection", func() bool {
		return slices.ContainsFunc(logged[*events.Vote](s.bank), func(v *events.Vote) bool { return v.Stall == events.StallBusy })
	})
	s.session().do(notes(0)...)
	holder.do("COMMIT")
	for _, call := range calls {
		outcome, err := call.Wait()
		require.NoError(t, err)
		assert.Equal(t, events.StateCommitted, outcome.State)
	}
	assert.Equal(t, "112 113", s.balances(1))
}

func testIdleHolders(t *testing.T, server *mysqld.Server) {
	s := openStock(t, server, false, "", func(c *testenv.Config) { smallest(c); c.Gateway.IdleTime = time.Second })
	first, second := s.session(), s.session()
	first.do("BEGIN", add("a", 1, 1))
	second.do("BEGIN", add("a", 2, 1))
	s.session().do(add("a", 3, 1))
	assert.ErrorContains(t, errors.Join(first.try("COMMIT"), second.try("COMMIT")), "gateway.idle_time")
}

func testStatementBudget(t *testing.T, server *mysqld.Server) {
	const tables, limit = 12, 100
	var more strings.Builder
	for i := range tables {
		fmt.Fprintf(&more, "CREATE TABLE t%d (id INT PRIMARY KEY);", i)
	}
	_, err := server.Admin().Exec(fmt.Sprint("SET GLOBAL max_prepared_stmt_count = ", limit))
	require.NoError(t, err)
	s := openStock(t, server, false, more.String(), nil)
	defer s.do("SET GLOBAL max_prepared_stmt_count = DEFAULT")
	var sessions []session
	for range 12 {
		sessions = append(sessions, s.session())
	}
	for id, client := range sessions {
		client.do("BEGIN")
		for i := range tables {
			_, err := client.conn.ExecContext(s.ctx, fmt.Sprintf("INSERT INTO a.t%d VALUES (?)", i), id)
			require.NoError(t, err)
		}
	}
	assert.Less(t, s.status("Prepared_stmt_count"), limit/2)
	for _, client := range sessions {
		client.do("COMMIT")
	}
}

func testNoRoomForStatements(t *testing.T, server *mysqld.Server) {
	s := openStock(t, server, false, "", nil)
	s.submit("DELETE FROM note")
	client := s.session()
	prepared := func(format string) {
		client.do("BEGIN")
		for _, shard := range []string{"a", "b"} {
			_, err := client.conn.ExecContext(s.ctx, fmt.Sprintf(format, shard), 1)
			require.NoError(t, err)
		}
		client.do("COMMIT")
	}
	prepared("DELETE FROM %s.note WHERE id = ?")
	defer s.do("SET GLOBAL max_prepared_stmt_count = DEFAULT")
	s.do(fmt.Sprint("SET GLOBAL max_prepared_stmt_count = ", s.status("Prepared_stmt_count")))
	_, err := s.admin.ExecContext(s.ctx, "PREPARE one FROM 'DO 0'")
	require.Equal(t, 1461, errno(err))

	s.submit("UPDATE account SET balance = balance + ABS(?) WHERE id = 1", lockstep.String("1"))
	prepared("UPDATE %s.account SET balance = balance + ? WHERE id = 1")
	assert.Equal(t, "102 102", client.text(balance("a", 1))+" "+client.text(balance("b", 1)))
}
