package binlogcheck_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/binlogcheck"
	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

// alteration has a table t, with rows 1 to 3, whose column v has a type and a value.
type alteration struct {
	column, value, ddl string
	// tamper is the SET of an outside change after the DDL.
	tamper string
}

var alterations = []alteration{
	{"INT", "5", "ALTER TABLE t FORCE", "v = 6"},
	{"INT", "5", "ALTER TABLE t ADD INDEX (v)", "v = 6"},
	{"INT", "5", "ALTER TABLE t ADD w INT FIRST", "w = 6"},
	{"INT", "5", "ALTER TABLE t ADD w INT FIRST; ALTER TABLE t DROP w", "v = 6"},
	{"INT", "5", "ALTER TABLE t ADD w DECIMAL(6, 2) NOT NULL DEFAULT -1.5 AFTER id, ADD x INT NOT NULL, ADD y BOOL DEFAULT TRUE", "w = 6"},
	{"INT", "5", "ALTER TABLE t ADD w VARCHAR(9) DEFAULT 'new', ADD x CHAR(2) NOT NULL, ADD y ENUM('a', 'b') DEFAULT 'b'", "y = 'a'"},
	{"INT", "5", "ALTER TABLE t ADD w TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP, ADD x DATETIME(3) DEFAULT '2020-01-01'", "x = NULL"},
	{"INT", "5", "ALTER TABLE t ADD w INT AS (v + 1) STORED, ADD x INT AS (v + 2)", "v = 6"},
	{"INT", "5", "ALTER TABLE t ADD w BIT(3) NOT NULL DEFAULT b'101'", "w = 0"},
	{"INT", "5", "ALTER TABLE t DROP v; ALTER TABLE t ADD v INT DEFAULT 7", "v = 5"},
	{"INT", "5", "ALTER TABLE t MODIFY v INT FIRST, MODIFY id BIGINT AFTER n", "v = 6"},
	{"INT", "5", "ALTER TABLE t CHANGE v n INT, CHANGE n v INT", "v = 6"},
	{"BINARY(4)", "'a'", "ALTER TABLE t RENAME COLUMN v TO w", "w = 'b'"},
	{"INT", "-5", "ALTER TABLE t MODIFY v DECIMAL(9, 2)", "v = 6"},
	{"DECIMAL(9, 2)", "-2.5", "ALTER TABLE t MODIFY v TINYINT; ALTER TABLE t MODIFY v DECIMAL(9, 2)", "v = -2.5"},
	{"INT", "5", "ALTER TABLE t MODIFY v VARCHAR(20)", "v = 6"},
	{"VARCHAR(9)", "'05'", "ALTER TABLE t MODIFY v INT", "v = 6"},
	{"FLOAT", "0.1", "ALTER TABLE t MODIFY v DOUBLE", "v = 0.1"},
	{"VARCHAR(200)", "REPEAT('é', 100)", "ALTER TABLE t MODIFY v TEXT", "v = REPEAT('é', 99)"},
	{"VARCHAR(9)", "'a  '", "ALTER TABLE t MODIFY v CHAR(9)", "v = 'b'"},
	{"TEXT CHARSET latin1", "REPEAT('é€', 50)", "ALTER TABLE t CONVERT TO CHARACTER SET utf8mb4", "v = 'é'"},
	{"DATE", "'2026-01-02'", "ALTER TABLE t MODIFY v DATETIME(3)", "v = '2026-01-03'"},
	{"TIME", "'01:00:00'", "ALTER TABLE t MODIFY v TIME(2)", "v = '02:00:00'"},
	{"ENUM('a', 'b')", "'b'", "ALTER TABLE t MODIFY v ENUM('c', 'a', 'b')", "v = 'a'"},
	{"SET('a', 'b')", "'a,b'", "ALTER TABLE t MODIFY v SET('c', 'b', 'a')", "v = 'c,b'"},
	{"ENUM('a', 'b')", "'b'", "ALTER TABLE t MODIFY v VARCHAR(9)", "v = 'a'"},
	{"INT", "5", "ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (v, id)", "n = 6"},
	{"INT", "5", "ALTER TABLE t DROP PRIMARY KEY; ALTER TABLE t ADD w INT DEFAULT 3, ADD PRIMARY KEY (w, id)", "v = 6"},
	{"INT", "5", "ALTER TABLE t MODIFY id DECIMAL(5, 1)", "v = 6"},
	{"INT", "5", "RENAME TABLE t TO t_old; ALTER TABLE t_old ADD w INT, RENAME TO t", "v = 6"},
	{"INT", "5", "CREATE TABLE t_new LIKE t; INSERT INTO t_new SELECT * FROM t; RENAME TABLE t TO t_old, t_new TO t; DROP TABLE t_old", "v = 6"},
	{"INT", "5", "TRUNCATE t; INSERT INTO t VALUES (1, 0, 0), (2, 0, 0), (3, 0, 0)", "v = 6"},
}

// Row 1 is changed again after the DDL, and row 2 is only seen live.
func TestRowsAreFollowedAcrossDDL(t *testing.T) {
	t.Run("FULL", func(t *testing.T) { followAcross(t, "FULL", alterations) })
	// This logs neither members nor names, so those must come from CREATE TABLE.
	t.Run("MINIMAL", func(t *testing.T) {
		followAcross(t, "MINIMAL", slices.DeleteFunc(slices.Clone(alterations), func(a alteration) bool {
			return strings.HasSuffix(a.column, "'b')") || strings.Contains(a.ddl, " LIKE ")
		}))
	})
}

func followAcross(t *testing.T, metadata string, alterations []alteration) {
	// on gives each alteration a table of its own.
	on := func(i int, sql string) string {
		name := fmt.Sprint(" t", i)
		return strings.NewReplacer(" t_", name+"_", " t ", name+" ", " t;", name+";", " t,", name+",").Replace(sql + ";")
	}
	each := func(sql func(alteration) string) (script string) {
		for i, a := range alterations {
			script += on(i, sql(a))
		}
		return script
	}
	r := newRig(t, each(func(a alteration) string { return "CREATE TABLE t (id INT PRIMARY KEY, v " + a.column + ", n INT)" }))
	r.exec("a", "SET GLOBAL binlog_row_metadata = '"+metadata+"'")
	defer r.exec("a", "SET GLOBAL binlog_row_metadata = 'FULL'")
	commit := func(id string, sql func(alteration) string) {
		var statements []string
		for i, a := range alterations {
			statements = append(statements, "a", strings.TrimSuffix(on(i, sql(a)), ";"))
		}
		r.commit(intent(id, statements...))
	}
	commit("before", func(a alteration) string {
		return fmt.Sprintf("INSERT INTO t VALUES (1, %s, 0), (2, %[1]s, 0), (3, %[1]s, 0)", a.value)
	})
	next, stop := r.follow()
	next(func(p binlogcheck.Progress) bool { return p.RowChanges > 0 })
	r.exec("a", each(func(a alteration) string { return a.ddl })+"DO 0")
	report := r.check()
	r.expect(report, binlogcheck.Pass)
	r.Equal(3*len(alterations), report.Shards[0].LiveRows)
	commit("after", func(alteration) string { return "DELETE FROM t WHERE id = 3" })
	r.expect(r.check(), binlogcheck.Pass)
	r.expect(stop(), binlogcheck.Pass)

	r.execUnlogged("a", each(func(a alteration) string { return "UPDATE t SET " + a.tamper })+"DO 0")
	commit("tampered", func(alteration) string { return "DELETE FROM t WHERE id = 1" })
	report = r.check()
	r.Equal(map[binlogcheck.Kind]int{binlogcheck.UnloggedChange: 2 * len(alterations)}, report.Counts, text(report))
	r.Empty(report.Limits)
}

func TestTamperingBeforeDDLIsFound(t *testing.T) {
	for _, ddl := range []string{
		"ALTER TABLE account ADD note INT FIRST, MODIFY balance DECIMAL(9, 2)",
		"ALTER TABLE account DROP PRIMARY KEY, MODIFY id VARCHAR(9), ADD note INT DEFAULT 1, ADD PRIMARY KEY (note, id)",
		"RENAME TABLE account TO other",
	} {
		r := newRig(t, bank)
		r.commit(transfer("t", 1, 5))
		r.execUnlogged("a", "UPDATE account SET balance = 7 WHERE id = 1")
		r.exec("a", ddl)
		r.expectOnly(r.check(), binlogcheck.UnloggedChange, "a", "balance=7")
	}
}

func TestARowThatSurvivesTruncateIsFound(t *testing.T) {
	r := newRig(t, bank)
	r.commit(transfer("t", 1, 5))
	r.exec("a", "TRUNCATE account")
	r.expect(r.check(), binlogcheck.Pass)
	r.execUnlogged("a", "INSERT INTO account VALUES (1, 95)")
	r.expectOnly(r.check(), binlogcheck.UnloggedChange, "a", "balance=95")
}

const family = bank + `CREATE TABLE card (account INT, n INT, spent INT, PRIMARY KEY (account, n),
	FOREIGN KEY (account) REFERENCES account (id) ON DELETE CASCADE ON UPDATE CASCADE);
CREATE TABLE charge (id INT PRIMARY KEY, account INT, card INT, amount INT,
	CONSTRAINT owner FOREIGN KEY (account, card) REFERENCES card (account, n) ON DELETE SET NULL ON UPDATE CASCADE);
INSERT INTO card VALUES (1, 1, 0), (1, 2, 0), (2, 1, 0), (3, 1, 0), (4, 1, 0);
INSERT INTO charge VALUES (1, 1, 1, 0), (2, 2, 1, 0), (3, 3, 1, 0);
`

func TestRowsAreFollowedThroughCascades(t *testing.T) {
	r := newRig(t, family)
	r.commit(intent("move", "a", "UPDATE account SET id = 20 WHERE id = 2"))
	next, stop := r.follow()
	next(func(p binlogcheck.Progress) bool { return p.RowChanges > 0 })
	r.exec("a", "ALTER TABLE charge ADD note INT FIRST", "RENAME TABLE card TO pass")
	r.commit(intent("remove", "a", "DELETE FROM account WHERE id = 1", "a", "UPDATE pass SET spent = 1 WHERE account = 20"))
	r.exec("a", "SET foreign_key_checks = 0", "DELETE FROM account WHERE id = 4", "SET foreign_key_checks = 1")
	r.exec("a", "ALTER TABLE charge DROP FOREIGN KEY owner")
	r.commit(intent("orphan", "a", "DELETE FROM account WHERE id = 20"))
	r.expect(r.check(), binlogcheck.Pass)
	r.expect(stop(), binlogcheck.Pass)

	r.execUnlogged("a", "INSERT INTO pass VALUES (3, 2, 0); DELETE FROM pass WHERE account = 4; UPDATE charge SET amount = 9 WHERE id = 1;"+
		"UPDATE charge SET account = NULL, card = NULL WHERE id = 2; SET foreign_key_checks = 0; INSERT INTO pass VALUES (1, 2, 0); SET foreign_key_checks = 1")
	report := r.check()
	r.Equal(map[binlogcheck.Kind]int{binlogcheck.UnloggedChange: 5}, report.Counts, text(report))
}

func TestAForeignKeyThatIsOlderThanTheBinlogIsFollowed(t *testing.T) {
	r := newRig(t, bank+`SET sql_log_bin = 0;
		CREATE TABLE card (id INT PRIMARY KEY, account INT, FOREIGN KEY (account) REFERENCES account (id) ON DELETE CASCADE);
		SET sql_log_bin = 1; INSERT INTO card VALUES (1, 1), (2, 2);`)
	r.commit(intent("t", "a", "DELETE FROM account WHERE id = 1"))
	r.expect(r.check(), binlogcheck.Pass)
	r.execUnlogged("a", "DELETE FROM card")
	r.expectOnly(r.check(), binlogcheck.UnloggedChange, "a", "card (id=2")
}

func TestRowsAreFollowedThroughTriggers(t *testing.T) {
	r := newRig(t, bank+`CREATE TABLE audit (id INT PRIMARY KEY, n INT); INSERT INTO audit VALUES (0, 0);
		CREATE TRIGGER early BEFORE UPDATE ON account FOR EACH ROW UPDATE audit SET n = n + 1 WHERE id = 0;
		CREATE TRIGGER late AFTER DELETE ON account FOR EACH ROW INSERT INTO audit VALUES (OLD.id, OLD.balance);`)
	r.commit(transfer("t", 1, 5), intent("u", "a", "DELETE FROM account WHERE id = 2", "a", "INSERT INTO audit VALUES (9, 9)"))
	r.exec("a", "DROP TRIGGER late")
	r.expect(r.check(), binlogcheck.Pass)

	for i, extra := range []string{"INSERT INTO audit VALUES (10, 0)", "UPDATE account SET balance = 0 WHERE id = 3"} {
		g := r.decided(transfer(fmt.Sprint("extra", i), 1, 5))
		g.sql["a"] = append(g.sql["a"], extra)
		r.apply(g, "a", "b")
	}
	r.execUnlogged("a", "DELETE FROM audit WHERE id = 2")
	report := r.check()
	r.Equal(map[binlogcheck.Kind]int{binlogcheck.WrongCount: 2, binlogcheck.UnloggedChange: 1}, report.Counts, text(report))
}

// A replica lists a statement's tables in another order.
func TestTriggersAndCascadesAreFollowedOnAPromotedReplica(t *testing.T) {
	t.Parallel()
	old := ownServer(t)
	r := rigOn(t, old, family+`CREATE TABLE audit (id INT PRIMARY KEY); CREATE TABLE tally (id INT PRIMARY KEY);
		CREATE TRIGGER audit AFTER DELETE ON account FOR EACH ROW INSERT INTO audit VALUES (OLD.id);
		CREATE TRIGGER tally BEFORE INSERT ON audit FOR EACH ROW INSERT INTO tally VALUES (NEW.id);`)
	replica, err := old.StartReplica(t.Context(), mysqld.ReplicaOptions{})
	r.NoError(err)
	defer replica.Close()
	r.commit(intent("t", "a", "DELETE FROM account WHERE id < 3", "a", "INSERT INTO audit VALUES (9)"))
	r.NoError(replica.CatchUp(t.Context()))
	r.NoError(replica.Promote(t.Context()))
	r.cfg.Shards["a"] = config.Shard{DSN: replica.DSN(r.schemas["a"])}
	r.expect(r.check(), binlogcheck.Pass, replica.Addr())
}

func TestACascadeThroughRowsFromBeforeTheBinlogIsALimit(t *testing.T) {
	r := newRig(t, "SET sql_log_bin = 0;"+family+"SET sql_log_bin = 1; UPDATE charge SET amount = 1;")
	r.commit(intent("t", "a", "DELETE FROM account WHERE id = 1"))
	// A server that logs cascades leaves nothing to doubt.
	if report := r.check(); report.Verdict != binlogcheck.Pass {
		r.expect(report, binlogcheck.Partial, "a cascade through rows of table card")
	}
	r.execUnlogged("a", "UPDATE charge SET amount = 2 WHERE id = 3")
	r.expectOnly(r.check(), binlogcheck.UnloggedChange, "a", "amount=2")
}

func TestAStatementThatWritesMoreTablesThanVotedIsFound(t *testing.T) {
	r := newRig(t, bank+"CREATE TABLE audit (id INT PRIMARY KEY, n INT); INSERT INTO audit VALUES (1, 0);")
	g := r.decided(transfer("t", 1, 5))
	g.sql["a"] = []string{"UPDATE account JOIN audit USING (id) SET balance = 95, n = 1"}
	r.apply(g, "a", "b")
	r.expectOnly(r.check(), binlogcheck.WrongCount, "a", "in audit")
}
