package catalog

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
)

const plainSchema = `
CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, n INT, tag CHAR(36));
CREATE TABLE bad (id INT PRIMARY KEY, n INT) ENGINE=MyISAM;
CREATE VIEW v AS SELECT id, n FROM t;
CREATE VIEW vv AS SELECT id FROM v;
CREATE FUNCTION f(a INT) RETURNS INT DETERMINISTIC RETURN a;
CREATE TABLE audit (n INT);
CREATE PROCEDURE note(a INT) INSERT INTO audit VALUES (a);
CREATE TABLE watched (id INT PRIMARY KEY);
CREATE TRIGGER watch AFTER INSERT ON watched FOR EACH ROW CALL note(NEW.id);
CREATE TABLE child (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE);
`

const transfer = "UPDATE t SET n = n - 1 WHERE id = 1"

func TestChangesBehindOurBack(t *testing.T) {
	other := newShard(t, false, "").opts.Schema
	for _, c := range []struct {
		name, sql, ddl, cause string
		soleWriter            bool
	}{
		{"engine", "DELETE FROM audit", "ALTER TABLE audit ENGINE=MyISAM", "MyISAM", false},
		{"drop", "SELECT * FROM audit", "DROP TABLE audit", "doesn't exist", false},
		{"drop and create", "DELETE FROM audit", "DROP TABLE audit; CREATE TABLE audit (n INT) ENGINE=MyISAM", "MyISAM", false},
		{"swap", "SELECT * FROM audit", "RENAME TABLE audit TO x, bad TO audit, x TO bad", "MyISAM", false},
		{"table to view", "DELETE FROM audit", "DROP TABLE audit; CREATE VIEW audit AS SELECT n FROM bad", "MyISAM", false},
		{"trigger", transfer, "CREATE TRIGGER x BEFORE UPDATE ON t FOR EACH ROW SET NEW.n = 1", `trigger "x"`, true},
		{"view", "SELECT * FROM v", "CREATE OR REPLACE VIEW v AS SELECT id, n FROM bad", "MyISAM", false},
		{"inner view", "SELECT * FROM vv", "ALTER VIEW v AS SELECT id, n FROM bad", "MyISAM", false},
		{"default", "INSERT INTO t (n) VALUES (1)", "ALTER TABLE t MODIFY tag CHAR(36) DEFAULT (UUID())", "UUID()", true},
		{"key", "DELETE FROM watched ORDER BY id LIMIT 1", "ALTER TABLE watched DROP PRIMARY KEY", "LIMIT", true},
		{"function", "SELECT f(1)", "DROP FUNCTION f; CREATE FUNCTION f(a INT) RETURNS INT DETERMINISTIC RETURN @x", "variables", false},
		{"procedure", "INSERT INTO watched VALUES (1)", "DROP PROCEDURE note; CREATE PROCEDURE note(a INT) DELETE FROM bad", "MyISAM", false},
		{"trigger's table", "INSERT INTO watched VALUES (1)", "CREATE TRIGGER x BEFORE INSERT ON audit FOR EACH ROW SET @x = 1", "variables", false},
		{"child", "DELETE FROM t", "CREATE TABLE OTHER.a (id INT, FOREIGN KEY (id) REFERENCES OURS.t (id) ON DELETE CASCADE)", "another schema", false},
		{"grandchild", "DELETE FROM t", "CREATE TABLE OTHER.b (id INT); " +
			"ALTER TABLE OTHER.b ADD FOREIGN KEY (id) REFERENCES OURS.child (id) ON DELETE SET NULL", "another schema", false},
		{"child moves", "DELETE FROM t", "RENAME TABLE child TO OTHER.c", "another schema", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newShard(t, c.soleWriter, plainSchema)
			second := *s
			second.conn = connect(t, s.server.DSN(s.opts.Schema))
			for _, s := range []*shard{s, &second} {
				s.expect(c.sql, "")
				s.queries = 0
				s.expect(c.sql, "")
				assert.Equal(t, 2, s.queries, "one round trip, and the ROLLBACK")
			}
			s.ddl(strings.NewReplacer("OTHER", other, "OURS", s.opts.Schema).Replace(c.ddl))
			for _, s := range []*shard{s, &second, s} {
				s.expect(c.sql, c.cause)
			}
		})
	}
}

func TestPinHoldsOffDDL(t *testing.T) {
	s := newShard(t, false, plainSchema)
	changes := []string{
		"ALTER TABLE t ADD c INT", "ALTER VIEW v AS SELECT 1 AS id", "DROP VIEW vv", "DROP FUNCTION f", "DROP PROCEDURE note",
		"CREATE TRIGGER x BEFORE INSERT ON audit FOR EACH ROW SET @x = 1", "DROP TRIGGER watch",
	}
	for range 2 { // first while loading, then from the cache
		s.pin("SELECT * FROM vv", "SELECT f(1)", "INSERT INTO watched VALUES (1)")
		var wg sync.WaitGroup
		for _, ddl := range changes {
			wg.Go(func() {
				_, err := s.admin.Exec(ddl)
				assert.ErrorContains(t, err, "Lock wait timeout", ddl)
			})
		}
		wg.Wait()
		s.run("ROLLBACK")
	}
}

func TestPinHoldsAFunctionAlone(t *testing.T) {
	s := newShard(t, false, plainSchema)
	s.pin("SELECT f(1)")
	_, err := s.admin.Exec("DROP FUNCTION f")
	assert.ErrorContains(t, err, "Lock wait timeout")
}

// hook calls after with each query that has run.
type hook struct {
	Querier
	after func(sql string)
}

func (h hook) Query(sql string) ([]resultSet, error) {
	defer h.after(sql)
	return h.Querier.Query(sql)
}

// A trigger made after the first look at information_schema would be invisible on MySQL.
func TestAllIsLockedBeforeTriggersAreRead(t *testing.T) {
	s := newShard(t, false, plainSchema)
	st, err := admit.Parse("INSERT INTO watched VALUES (1)")
	require.NoError(t, err)
	var refused error
	_, err = s.Pin(hook{s.conn, func(sql string) {
		if refused == nil && strings.Contains(sql, "information_schema") {
			_, refused = s.admin.Exec("CREATE TRIGGER x BEFORE INSERT ON audit FOR EACH ROW SET @x = 1")
		}
	}}, &s.armed, begin, []*admit.Statement{st})
	require.NoError(t, err)
	assert.ErrorContains(t, refused, "Lock wait timeout")
}

func TestPinRunsNothingAndLocksNoRows(t *testing.T) {
	s := newShard(t, false, plainSchema+`
INSERT INTO t (id) VALUES (1);
CREATE VIEW total AS SELECT SUM(n) AS n FROM t;
DELIMITER //
CREATE FUNCTION bump() RETURNS INT DETERMINISTIC BEGIN INSERT INTO audit VALUES (1); RETURN 1; END//`)
	for range 2 {
		s.pin("SELECT * FROM total", "SELECT bump()", transfer, "DELETE FROM t", "INSERT INTO watched VALUES (1)")
		s.ddl("UPDATE t SET n = 1; INSERT INTO t () VALUES ()")
		assert.Empty(t, s.run("SELECT * FROM audit UNION SELECT * FROM watched")[0])
		s.run("ROLLBACK")
	}
}

func TestNewIDsAreNoChange(t *testing.T) {
	s := newShard(t, true, plainSchema)
	s.expect(transfer, "")
	s.ddl("INSERT INTO t () VALUES ()")
	s.queries = 0
	s.pin(transfer)
	assert.Equal(t, 1, s.queries)
}

func TestOnlyTheStatementAtFaultIsRefused(t *testing.T) {
	s := newShard(t, false, plainSchema+`
CREATE TABLE gone (n INT); CREATE VIEW broken AS SELECT n FROM gone;
CREATE TABLE mixed (n INT); CREATE TRIGGER m AFTER INSERT ON mixed FOR EACH ROW DELETE FROM bad;
CREATE TABLE lost (n INT); CREATE TRIGGER l AFTER INSERT ON lost FOR EACH ROW DELETE FROM gone;
CREATE TABLE circle (n INT); CREATE TRIGGER c AFTER INSERT ON circle FOR EACH ROW INSERT INTO circle VALUES (1);
CREATE DEFINER = nobody VIEW orphan AS SELECT n FROM t;
DROP TABLE gone;`)
	bad := []string{
		"SELECT * FROM gone", "SELECT * FROM broken", "INSERT INTO mixed VALUES (1)", "INSERT INTO lost VALUES (1)", "SELECT * FROM orphan",
		"SELECT nothing()", "SELECT `😀`()", "SELECT `a `()", "SELECT * FROM `😀`", "SELECT * FROM `t `", "SELECT * FROM `a``;'\\`",
		"SELECT * FROM `#mysql50#t`", "DELETE FROM " + strings.Repeat("x", 300), "DELETE FROM `" + strings.Repeat("€", 64) + "`",
		"SELECT " + strings.Repeat("x", 300) + "()",
	}
	for range 2 {
		view, stmts := s.pin(append(bad, transfer, "INSERT INTO circle VALUES (1)")...)
		for i, st := range stmts {
			_, refusal := view.Admit(st, nil)
			assert.Equal(t, i < len(bad), refusal != nil, "statement %d: %v", i, refusal)
		}
		_, refusal := view.Admit(stmts[0], nil)
		assert.EqualValues(t, mysql.ER_NO_SUCH_TABLE, refusal.MySQLErrno)
		s.run("ROLLBACK")
	}
	s.ddl("CREATE TABLE gone (n INT)")
	s.expect(bad[0], "")
}

func TestPrivileges(t *testing.T) {
	s := newShard(t, false, plainSchema)
	user, schema := "u_"+s.opts.Schema, s.opts.Schema
	s.ddl(fmt.Sprintf("CREATE USER %s IDENTIFIED BY 'p'; GRANT SELECT, UPDATE ON t TO %[1]s; GRANT SELECT ON v TO %[1]s; "+
		"GRANT EXECUTE ON FUNCTION f TO %[1]s", user))
	s.conn = connect(t, fmt.Sprintf("%s:p@tcp(%s)/%s", user, s.server.Addr(), schema))
	s.expect("SELECT * FROM t", "")
	s.expect("SELECT * FROM audit", "denied")
	s.expect("SELECT * FROM v", "denied")
	s.expect("SELECT f(1)", "hidden")
	s.expect(transfer, "GRANT TRIGGER")
	s.ddl("CREATE TRIGGER x BEFORE DELETE ON t FOR EACH ROW SET @x = 1")
	s.ddl(fmt.Sprintf("GRANT TRIGGER, DELETE ON %s.* TO %s", schema, user))
	s.expect(transfer, "")
	s.expect("UPDATE t SET id = 2", map[bool]string{true: "PROCESS"}[s.opts.MariaDB])
	s.expect("DELETE FROM t", "variables")
}

func TestPinInsideXA(t *testing.T) {
	s := newShard(t, false, plainSchema)
	st, err := admit.Parse("INSERT INTO watched SELECT f(id) FROM vv")
	require.NoError(t, err)
	for range 2 {
		view, err := s.Pin(s.conn, &s.armed, begin+"; XA START 'x'", []*admit.Statement{st, st})
		require.NoError(t, err)
		_, refusal := view.Admit(st, nil)
		assert.Nil(t, refusal)
		_, err = s.Pin(s.conn, &s.armed, "XA START 'y'", []*admit.Statement{st})
		require.ErrorContains(t, err, "XAER", "an error from begin is not taken for a refusal")
		assert.Equal(t, "1700000000", s.run("SELECT UNIX_TIMESTAMP(); XA END 'x'; XA ROLLBACK 'x'")[0][0][0].Text)
	}
	_, err = s.Pin(s.conn, &s.armed, begin, nil)
	assert.NoError(t, err)
}

func TestWithoutPreparedStatements(t *testing.T) {
	s := newShard(t, true, plainSchema)
	s.ddl("SET GLOBAL max_prepared_stmt_count = 0")
	defer s.ddl("SET GLOBAL max_prepared_stmt_count = DEFAULT")
	s.expect(transfer, "")
	s.expect(transfer, "")
	s.ddl("CREATE TRIGGER x BEFORE UPDATE ON t FOR EACH ROW SET NEW.n = 1")
	s.expect(transfer, "trigger")
}

func TestConnectionsShareTheCatalogDuringDDL(t *testing.T) {
	s := newShard(t, false, plainSchema)
	st, err := admit.Parse("DELETE FROM audit")
	require.NoError(t, err)
	var wg sync.WaitGroup
	done := make(chan struct{})
	for range 3 {
		c := connect(t, s.server.DSN(s.opts.Schema))
		wg.Go(func() {
			for running := true; running; {
				select {
				case <-done:
					running = false
				default:
				}
				if view, err := s.Pin(c, &c.armed, begin, []*admit.Statement{st}); err != nil {
					assert.ErrorContains(t, err, "Deadlock")
				} else if live, err := c.Query("SHOW CREATE TABLE audit"); assert.NoError(t, err) {
					_, refusal := view.Admit(st, nil)
					assert.Equal(t, strings.Contains(live[0][0][1].Text, "MyISAM"), refusal != nil, refusal)
				}
				_, err := c.Query("ROLLBACK")
				assert.NoError(t, err)
			}
		})
	}
	for range 30 {
		_, err := s.admin.Exec("SET lock_wait_timeout = 60; RENAME TABLE audit TO x, bad TO audit, x TO bad")
		assert.NoError(t, err)
	}
	close(done)
	wg.Wait()
}

func TestAdmitDoesNotAllocate(t *testing.T) {
	s := newShard(t, true, plainSchema)
	view, stmts := s.pin("INSERT INTO t (id, n) VALUES (?, ?)")
	args := []events.Value{number(1), number(2)}
	assert.Zero(t, testing.AllocsPerRun(100, func() { _, _ = view.Admit(stmts[0], args) }))
}

func BenchmarkPin(b *testing.B) {
	for i, sqls := range [][]string{{}, {transfer}, {transfer, "INSERT INTO audit VALUES (1)"}} {
		b.Run(fmt.Sprint(i, " tables"), func(b *testing.B) {
			s := newShard(b, true, plainSchema)
			_, stmts := s.pin(sqls...)
			for b.Loop() {
				_, err := s.Pin(s.conn, &s.armed, "ROLLBACK", stmts)
				require.NoError(b, err)
			}
		})
	}
}
