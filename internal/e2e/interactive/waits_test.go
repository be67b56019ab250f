package interactive

import (
	"flag"
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/participant/ddl"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

var queueLength = flag.Int("waiters", 80, "how many transactions wait for one row in the tests of long queues")

const family = `
CREATE TABLE parent (id INT PRIMARY KEY, n INT);
CREATE TABLE child (id INT PRIMARY KEY, parent INT, n INT, FOREIGN KEY (parent) REFERENCES parent (id));
INSERT INTO parent VALUES (1,0),(2,0);
INSERT INTO child VALUES (1,2,0);`

// watched is a bank whose graphs of waits are followed.
type watched struct {
	*bank
	server *mysqld.Server
	// graphs counts those that had edges, and edges is the size of shard a's last.
	graphs, edges *atomic.Int64
}

// openWatched puts both shards on a server of their own.
func openWatched(t *testing.T, flags ...string) watched {
	flags = append(flags, fmt.Sprint("--max-connections=", 200+10**queueLength))
	server, err := mysqld.Start(t.Context(), mysqld.Options{Flags: flags})
	require.NoError(t, err)
	t.Cleanup(func() { server.Close() })
	w := watched{bank: &bank{t: t, beats: new(sync.Map)}, server: server, graphs: new(atomic.Int64), edges: new(atomic.Int64)}
	w.Cluster = testenv.New(t, testenv.Options{Gateway: true, Shards: []testenv.Shard{
		{Name: "a", Script: script + family, SoleWriter: true, Server: server},
		{Name: "b", Script: script, SoleWriter: true, Server: server},
	}})
	w.ctx, w.gateway = patience(t), w.Config.Gateway.Listen
	w.connect()
	admin, err := w.ConnectAdmin()
	require.NoError(t, err)
	_, err = eventlog.Listen(admin, w.Config.Name.Waits(), func(graph *events.WaitGraph) {
		if len(graph.Edges) > 0 {
			w.graphs.Add(1)
		}
		if graph.Shard == "a" {
			w.edges.Store(int64(len(graph.Edges) * graph.Pages))
		}
	})
	require.NoError(t, err)
	return w
}

func (w watched) run(t *testing.T, tests map[string]func(*testing.T, watched)) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			own := w
			own.bank = w.in(t)
			test(t, own)
		})
	}
	assert.Len(t, logged[*events.Takeover](w.with(t)), 2, "one for each shard")
}

// outlast waits until the waits have been reported for longer than any takes to count.
func (w watched) outlast() {
	const rounds = 16
	from := w.graphs.Load()
	w.until("the waits have been reported many times", func() bool { return w.graphs.Load() >= from+rounds })
}

// inState waits until one of the server's connections is in a state.
func (w watched) inState(state string) {
	w.t.Helper()
	const query = "SELECT COUNT(*) > 0 FROM information_schema.PROCESSLIST WHERE STATE = ?"
	w.until(state, func() (reached bool) {
		require.NoError(w.t, w.server.Admin().QueryRowContext(w.ctx, query, state).Scan(&reached))
		return reached
	})
}

// oneVictim wants one of some transactions to end with error 1213, and the others to commit.
func oneVictim(t *testing.T, ends ...<-chan error) {
	t.Helper()
	victims := 0
	for _, end := range ends {
		if err := <-end; err != nil {
			assert.Equal(t, events.ErrnoRetry, errno(err), "%v", err)
			assert.ErrorContains(t, err, "Deadlock")
			victims++
		}
	}
	assert.Equal(t, 1, victims)
}

func noVictim(t *testing.T, ends ...<-chan error) {
	t.Helper()
	for _, end := range ends {
		assert.NoError(t, <-end)
	}
}

func forUpdate(shard string, account int) string { return balance(shard, account) + " FOR UPDATE" }

func deposit(shard string, account int) string { return add(shard, account, 1) }

// cross makes a deadlock beside an older transaction that has other rows of the same tables.
func cross(lock func(shard string, account int) string) func(*testing.T, watched) {
	return func(t *testing.T, w watched) {
		bystander, first, second := w.session(), w.session(), w.session()
		bystander.do("BEGIN", lock("a", 5), lock("b", 5))
		first.do("BEGIN", lock("a", 1))
		second.do("BEGIN", lock("b", 1))
		oneVictim(t, first.start(deposit("b", 1), "COMMIT"), second.start(deposit("a", 1), "COMMIT"))
		bystander.do("COMMIT")
	}
}

// crowd makes a queue for one row, whose members have rows of the other shard.
func crowd(lock func(shard string, account int) string) func(*testing.T, watched) {
	return func(t *testing.T, w watched) {
		holder, rival := w.session(), w.session()
		holder.do("BEGIN", lock("a", 1))
		var ends []<-chan error
		for range *queueLength {
			ends = append(ends, w.session().start("BEGIN", "INSERT INTO b.note (body) VALUES ('')", deposit("a", 1), "COMMIT"))
		}
		w.until("all wait", func() bool { return w.edges.Load() >= int64(2**queueLength) })
		w.outlast()
		assert.Len(t, w.beat("a").Waits, min(*queueLength, events.MaxWaits))
		assert.Less(t, w.edges.Load(), int64(5**queueLength), "the graph grows with the queue, not with its square")

		// The queue hides no deadlock.
		rival.do("BEGIN", lock("b", 1))
		oneVictim(t, rival.start(deposit("a", 1), "COMMIT"), holder.start(deposit("b", 1), "COMMIT"))
		noVictim(t, ends...)
	}
}

// readersAndWriters queues writers for a row that as many readers hold.
func readersAndWriters(t *testing.T, w watched) {
	readers := make([]session, *queueLength/2)
	for i := range readers {
		readers[i] = w.session()
		readers[i].do("BEGIN", balance("a", 1))
	}
	var ends []<-chan error
	for range readers {
		ends = append(ends, w.session().start(deposit("a", 1)))
	}
	w.until("all wait", func() bool { return len(w.beat("a").Waits) == min(len(readers), events.MaxWaits) })
	w.outlast()
	assert.Less(t, w.edges.Load(), int64(5**queueLength))
	for _, reader := range readers {
		reader.do("COMMIT")
	}
	noVictim(t, ends...)
}

// overflow has so many wait for a wide row that InnoDB's monitor leaves some of them out.
func overflow(t *testing.T, w watched) {
	const columns, waiters, write = 900, 40, "UPDATE a.wide SET c0 = c0 + 1 WHERE id = 1"
	var definitions strings.Builder
	for i := range columns {
		fmt.Fprintf(&definitions, ", c%d INT NOT NULL DEFAULT 0", i)
	}
	holder, rival := w.session(), w.session()
	holder.do("CREATE TABLE wide (id INT PRIMARY KEY"+definitions.String()+")", "INSERT INTO wide (id) VALUES (1)", "BEGIN", write)
	var ends []<-chan error
	for range waiters {
		ends = append(ends, w.session().start(write))
	}
	w.until("all wait", func() bool { return len(w.beat("a").Waits) == waiters })
	var engine, name, monitor string
	require.NoError(t, w.server.Admin().QueryRowContext(w.ctx, "SHOW ENGINE INNODB STATUS").Scan(&engine, &name, &monitor))
	require.Less(t, strings.Count(monitor, "\nLOCK WAIT "), waiters)

	rival.do("BEGIN", deposit("b", 1))
	oneVictim(t, rival.start(write, "COMMIT"), holder.start(deposit("b", 1), "COMMIT"))
	noVictim(t, ends...)
}

var rowWaits = map[string]func(*testing.T, watched){
	"a deadlock of writers":            cross(deposit),
	"a deadlock of locking reads":      cross(forUpdate),
	"a deadlock of plain reads":        cross(balance),
	"a long queue behind a writer":     crowd(deposit),
	"a long queue behind a reader":     crowd(balance),
	"a long queue behind many readers": readersAndWriters,
	"a queue too long for the monitor": overflow,
	"four transactions":                func(t *testing.T, w watched) { ring(t, w.bank, 4) },
	"an intent in a deadlock": func(t *testing.T, w watched) {
		deadlocks["a younger intent is tried again unseen"](t, w.bank)
	},
	"waits that cross are no deadlock": func(t *testing.T, w watched) {
		holder, first, second := w.session(), w.session(), w.session()
		holder.do("BEGIN", deposit("a", 1), deposit("b", 1))
		first.do("BEGIN", deposit("a", 2))
		second.do("BEGIN", deposit("b", 2))
		ends := []<-chan error{first.start(deposit("b", 1), "COMMIT"), second.start(deposit("a", 1), "COMMIT")}
		w.outlast()
		holder.do("COMMIT")
		noVictim(t, ends...)
	},
	"a long statement waits for nothing": func(t *testing.T, w watched) {
		slow, other := w.session(), w.session()
		slow.do("BEGIN", forUpdate("a", 1))
		other.do("BEGIN", forUpdate("b", 2))
		noVictim(t, slow.start("SELECT SLEEP(1.2) FROM b.account WHERE id = 3", "COMMIT"), other.start(deposit("a", 1), "COMMIT"))
	},
}

// aroundDDL makes the DDL wait for a transaction that waits for another, which then comes to wait for the DDL.
func aroundDDL(write string, alter func(w watched, sql string) error) func(*testing.T, watched) {
	return func(t *testing.T, w watched) {
		first, second, altered := w.session(), w.session(), make(chan error, 1)
		first.do("BEGIN", "UPDATE a.parent SET n = n + 1 WHERE id = 1")
		second.do("BEGIN", deposit("b", 1))
		go func() { altered <- alter(w, "ALTER TABLE child MODIFY n INT, ALGORITHM = COPY") }()
		w.inState("Waiting for table metadata lock")
		oneVictim(t, first.start(deposit("b", 1), "COMMIT"), second.start(write, "COMMIT"))
		noVictim(t, altered)
	}
}

func byGateway(w watched, sql string) error { return w.session().try(sql) }

func byOutsider(w watched, sql string) error {
	_, err := w.DB("a").ExecContext(w.ctx, sql)
	return err
}

func byCommand(w watched, sql string) error {
	admin, err := w.ConnectAdmin()
	if err != nil {
		return err
	}
	return ddl.Run(w.ctx, admin, w.log, "a", sql, w.Config.Limits.IntentTime, events.Note{})
}

const writeParent, writeChild = "UPDATE a.parent SET n = n + 1 WHERE id = 2", "UPDATE a.child SET n = n + 1"

var otherWaits = map[string]func(*testing.T, watched){
	"the gateway's DDL, and a metadata lock": aroundDDL(writeParent, byGateway),
	"the gateway's DDL, and its hold":        aroundDDL(writeChild, byGateway),
	"the command's DDL, and a metadata lock": aroundDDL(writeParent, byCommand),
	"the command's DDL, and its barrier":     aroundDDL(writeChild, byCommand),
	"another program's DDL":                  aroundDDL(writeParent, byOutsider),
	"a wait for DDL is no deadlock": func(t *testing.T, w watched) {
		holder, waiter := w.session(), w.session()
		holder.do("BEGIN", writeChild)
		waiter.do("BEGIN", deposit("b", 1))
		altered := w.session().start("ALTER TABLE child COMMENT 'new'")
		w.blocked()
		ends := []<-chan error{altered, waiter.start(writeChild, "COMMIT")}
		w.outlast()
		holder.do("COMMIT")
		noVictim(t, ends...)
	},
	"LOCK TABLES": func(t *testing.T, w watched) {
		writer := w.session()
		writer.do("BEGIN", deposit("b", 1))
		locked := w.session().start("LOCK TABLES a.account WRITE, b.account WRITE", "UNLOCK TABLES")
		w.blocked()
		oneVictim(t, locked, writer.start(deposit("a", 1), "COMMIT"))
	},
	"a named lock": func(t *testing.T, w watched) {
		first, second := w.session(), w.session()
		first.do("BEGIN", deposit("b", 1))
		second.do("DO GET_LOCK('x', 0)", "BEGIN")
		locked := first.start("DO GET_LOCK('x', 60)", "COMMIT", "DO RELEASE_LOCK('x')")
		oneVictim(t, second.start(deposit("b", 1)))
		second.do("ROLLBACK", "DO RELEASE_LOCK('x')")
		noVictim(t, locked)
	},
}

func TestWaitsWithPerformanceSchema(t *testing.T) {
	t.Parallel()
	openWatched(t, "--performance-schema=ON").run(t, rowWaits)
}

func TestWaitsWithoutPerformanceSchema(t *testing.T) {
	t.Parallel()
	w := openWatched(t, "--performance-schema=OFF")
	require.Equal(t, "0", w.stored("a", "SELECT @@performance_schema"))
	w.run(t, rowWaits)
}

func TestWaitsWithNoRightToPerformanceSchema(t *testing.T) {
	t.Parallel()
	w := openWatched(t)
	if !w.server.MariaDB() { // which is never asked
		const holders = `SELECT GROUP_CONCAT(QUOTE(user), '@', QUOTE(host)) FROM mysql.db WHERE db = 'performance_schema' AND user LIKE 'lockstep%'`
		var accounts string
		require.NoError(t, w.server.Admin().QueryRowContext(w.ctx, holders).Scan(&accounts))
		_, err := w.server.Admin().ExecContext(w.ctx, "REVOKE SELECT ON performance_schema.* FROM "+accounts)
		require.NoError(t, err)
	}
	tests := maps.Clone(rowWaits)
	maps.DeleteFunc(tests, func(name string, _ func(*testing.T, watched)) bool { return strings.Contains(name, "long") })
	w.run(t, tests)
}

func TestWaitsForDDLAndLocksOfOtherKinds(t *testing.T) {
	t.Parallel()
	openWatched(t, "--performance-schema=OFF").run(t, otherWaits)
}
