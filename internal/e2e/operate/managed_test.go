package operate

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/binlogcheck"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

func startServer(t *testing.T, opts mysqld.Options) *mysqld.Server {
	server, err := mysqld.Start(t.Context(), opts)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
	return server
}

// startReader gives a server with all that the writer has, on which only innodb_read_only is set.
func (r *rig) startReader(writer *mysqld.Server) *mysqld.Server {
	dir := r.t.TempDir()
	replica, err := writer.StartReplica(r.ctx, mysqld.ReplicaOptions{Dir: dir})
	require.NoError(r.t, err)
	defer replica.Close()
	require.NoError(r.t, replica.Promote(r.ctx))
	require.NoError(r.t, replica.Shutdown(r.ctx))
	require.NoError(r.t, replica.Close())
	return startServer(r.t, mysqld.Options{Dir: dir, Flags: []string{"--innodb-read-only"}})
}

func TestAReaderIsNotThePrimary(t *testing.T) {
	t.Parallel()
	writer := startServer(t, mysqld.Options{})
	r := newRig(t, testenv.Options{Shards: []testenv.Shard{{Name: "a", Script: script, Server: writer}, shared(t, "b", true)}})
	r.commit(transfer("first", 0))
	var reader *mysqld.Server
	r.restart(func() {
		reader = r.startReader(writer)
		a := r.Config.Shards["a"]
		a.DSN, a.Failover = strings.Replace(a.DSN, writer.Addr(), reader.Addr(), 1), []string{writer.Addr()}
		r.Config.Shards["a"] = a
		require.NoError(t, r.WriteConfig(r.ConfigFile))
		assert.Contains(t, r.lockstep(0, "doctor"), fmt.Sprintf("shard a at %s: ok\n  (it is read-only", reader.Addr()))
	})
	var flags string
	require.NoError(t, reader.Admin().QueryRowContext(r.ctx, "SELECT CONCAT(@@read_only + 0, @@innodb_read_only + 0)").Scan(&flags))
	require.Equal(t, "01", flags)

	r.commit(transfer("second", 0))
	r.requireMoved(2)
	report := r.binlogcheck()
	assert.Equal(t, binlogcheck.Pass, report.Verdict, report.Violations)
	assert.Equal(t, writer.Addr(), report.Shards[0].Server)

	reparent := []string{"reparent", "--shard", "a", "--admin-dsn", writer.AdminDSN(""), "--to"}
	assert.Contains(t, r.lockstep(0, append(reparent, writer.Addr())...), "already")
	assert.Contains(t, r.lockstep(2, append(reparent, reader.Addr())...), "only its service can promote it")
	r.commit(transfer("third", 0))
}

func TestCapitalsOnAServerThatIgnoresThem(t *testing.T) {
	t.Parallel()
	server := startServer(t, mysqld.Options{Flags: append(mysqld.Permissive(), mysqld.LowerCaseNames)})
	r := newRig(t, testenv.Options{Gateway: true, Shards: []testenv.Shard{
		{Name: "a", Script: script, SoleWriter: true, Server: server, Schema: "MyBank"}, shared(t, "b", false),
	}})
	assert.NotContains(t, r.lockstep(0, "doctor"), "advice")
	credit := func(sql string) lockstep.Intent {
		return lockstep.NewIntent("", lockstep.SQL("a", sql).Expect(1), add("b", 0, -1))
	}
	r.commit(credit("UPDATE MyBank.Account SET ACCOUNT.balance = balance + 1 WHERE account.id = 0"))
	r.commit(credit("UPDATE ACCOUNT X JOIN Rich y ON x.id = Y.id SET x.balance = X.balance + 1"))
	_, err := r.client.Submit(r.ctx, credit("UPDATE Account X, Account Y SET x.balance = y.balance WHERE x.id = 0"))
	require.ErrorContains(t, err, "replay", "which of Y's rows it takes is open, however Y is spelled")

	conn, err := r.gateway("A").Conn(r.ctx)
	require.NoError(t, err)
	defer conn.Close()
	run := func(statements ...string) {
		t.Helper()
		for _, statement := range statements {
			_, err := conn.ExecContext(r.ctx, statement)
			require.NoError(t, err, statement)
		}
	}
	run("BEGIN", "UPDATE a.Account SET balance = balance + 1 WHERE id = 1", "UPDATE b.account SET balance = balance - 1 WHERE id = 1", "COMMIT",
		"LOCK TABLES Note WRITE", "INSERT INTO A.NOTE (body) VALUES ('x')", "UNLOCK TABLES",
		"CREATE TABLE a.Extra (id INT PRIMARY KEY)", "CREATE VIEW a.Seen AS SELECT * FROM a.EXTRA", "INSERT INTO extra VALUES (1)")
	r.lockstep(0, "ddl", "--shard", "a", "ALTER TABLE EXTRA ADD n INT")
	for query, want := range map[string]string{
		"SELECT DATABASE()":               "DATABASE()=a",
		"SELECT id FROM a.SEEN":           "id=1",
		"SHOW TABLES FROM a LIKE 'extra'": "Tables_in_a (extra)=extra",
		"SHOW CREATE DATABASE a":          "Create Database=CREATE DATABASE `a`",
		"CHECK TABLE Extra":               "Table=a.extra",
		"SELECT * FROM Missing":           "Table 'a.missing' doesn't exist",
		"SELECT * FROM B.account":         "Unknown database 'B'",
		"SELECT * FROM a._LOCKSTEP_SHARD": "Lockstep's own",
		"SELECT view_definition AS v FROM information_schema.views WHERE table_schema = 'a' AND table_name = 'seen'": "from `a`.`extra`",
	} {
		assert.Contains(t, r.firstRow(conn, query), want, query)
	}

	r.lockstep(0, "tables", "deny", "--shard", "a", "ACCOUNT")
	assert.Contains(t, r.firstRow(conn, "SELECT * FROM Rich"), "is denied")
	_, err = r.client.Submit(r.ctx, transfer("", 0))
	require.ErrorContains(t, err, "is denied")
	r.lockstep(0, "tables", "allow", "--shard", "a", "Account")
	r.commit(transfer("", 0))
	r.requireMoved(-2)
	report := r.binlogcheck()
	assert.Zero(t, report.Verdict.ExitCode(), report.Violations)
}

// firstRow gives a query's first row as name=value pairs, or its error.
func (r *rig) firstRow(conn *sql.Conn, query string) (text string) {
	rows, err := conn.QueryContext(r.ctx, query)
	if err != nil {
		return err.Error()
	}
	defer rows.Close()
	names, err := rows.Columns()
	require.NoError(r.t, err)
	cells := make([]any, len(names))
	for i := range cells {
		cells[i] = new(sql.NullString)
	}
	require.True(r.t, rows.Next(), "%s: %v", query, rows.Err())
	require.NoError(r.t, rows.Scan(cells...))
	for i, name := range names {
		text += name + "=" + cells[i].(*sql.NullString).String + " "
	}
	return text
}

// managedAdmin has what RDS, Aurora and Azure all list for their first account.
const managedAdmin = `CREATE USER master IDENTIFIED BY 'master';
GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, RELOAD, PROCESS, REFERENCES, INDEX, ALTER, SHOW DATABASES,
CREATE TEMPORARY TABLES, LOCK TABLES, EXECUTE, REPLICATION SLAVE, REPLICATION CLIENT, CREATE VIEW, SHOW VIEW,
CREATE ROUTINE, ALTER ROUTINE, CREATE USER, EVENT, TRIGGER ON *.* TO master WITH GRANT OPTION`

func TestTheAdminOfAManagedServerCanGrantAllThatIsNeeded(t *testing.T) {
	t.Parallel()
	server := startServer(t, mysqld.Options{Flags: []string{"--performance-schema=OFF"}})
	own := testenv.Shard{Name: "a", Script: script + "CREATE FUNCTION unit() RETURNS INT DETERMINISTIC RETURN 1", Server: server, Schema: "bank"}
	r := newRig(t, testenv.Options{Idle: true, Shards: []testenv.Shard{own}, Configure: func(c *testenv.Config) {
		a := c.Shards["a"]
		a.DSN, a.SoleWriter = fmt.Sprintf("app:app@tcp(%s)/bank", server.Addr()), true
		c.Shards["a"] = a
	}})
	r.exec("a", managedAdmin+"; CREATE USER app IDENTIFIED BY 'app'; GRANT SELECT ON bank.* TO app")
	master, err := sql.Open("mysql", fmt.Sprintf("master:master@tcp(%s)/?multiStatements=true", server.Addr()))
	require.NoError(t, err)
	defer master.Close()
	grant := func(statements string) {
		t.Helper()
		_, err := master.ExecContext(r.ctx, statements)
		require.NoError(t, err, statements)
	}
	grant(r.lockstep(0, "doctor", "--print-grants"))
	report := r.lockstep(0, "doctor")
	if !server.MariaDB() {
		assert.Contains(t, report, "advice: performance_schema is OFF")
		assert.Regexp(t, `advice: .* routines .*GRANT SHOW_ROUTINE .*, or grant SELECT ON \*\.\*`, report)
		assert.Regexp(t, "advice: .*cannot be replayed; fix: GRANT XA_RECOVER_ADMIN", report)
		assert.Regexp(t, "advice: .*temporary tables.*GRANT SESSION_VARIABLES_ADMIN", report)
		r.exec("a", "SET GLOBAL xa_detach_on_prepare = OFF; CREATE ROLE recovers; GRANT XA_RECOVER_ADMIN ON *.* TO recovers; "+
			"GRANT recovers TO app; SET DEFAULT ROLE recovers TO app")
	}
	grant("GRANT SELECT ON *.* TO app")
	assert.NotContains(t, r.lockstep(0, "doctor"), "may not")

	require.NoError(t, r.Serve(r.ctx))
	r.connect()
	r.commit(lockstep.NewIntent("", lockstep.SQL("a", "UPDATE account SET balance = unit() WHERE id = 0").Expect(1)))
}
