package sqltext_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/sqltext"
)

// reached spells what a text names: tables, with ! if written, then other objects and functions.
func reached(t *testing.T, text string, dialect events.Dialect) string {
	reading, err := sqltext.Read(text, dialect)
	require.NoError(t, err, text)
	var names []string
	for _, ref := range reading.Refs {
		name := strings.TrimPrefix(ref.Database+"."+ref.Name, ".")
		if ref.Written {
			name += "!"
		}
		if ref.Kind <= sqltext.Qualifier {
			names = append(names, name)
		}
	}
	for _, name := range reading.Functions {
		names = append(names, name+"()")
	}
	return strings.Join(names, " ")
}

func checkReached(t *testing.T, dialect events.Dialect, cases string) {
	for line := range strings.Lines(strings.TrimSpace(cases)) {
		text, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
		assert.Equal(t, want, reached(t, text, dialect), text)
	}
}

func TestReadFindsEveryTable(t *testing.T) {
	checkReached(t, mySQL, `
		SELECT 1 FROM t, a.u x JOIN (v, (w)) ON x.id IN (1, 2), z => t a.u v w z
		SELECT 1e0FROM a . /* */ t => a.t
		SELECT 1.FROM t USE INDEX FOR ORDER BY (k), u STRAIGHT_JOIN v => t u v
		SELECT (TABLE t), EXISTS(SELECT 1 FROM u) => t u
		SELECT 1 FROM t, LATERAL (SELECT 1 FROM u) x, JSON_TABLE('1', '$' COLUMNS (c INT PATH '$')) j, v => t u v
		SELECT 1 FROM { OJ t LEFT JOIN u ON 1 } => t u
		SELECT 1 FROM (SELECT 1) truncate JOIN v => v
		SELECT a.t.c, a.f(1), g (2), x.c FROM t x => a.t a.f t f() g()
		WITH t AS (SELECT * FROM t) SELECT * FROM t, a.t => t a.t
		WITH RECURSIVE t (n) AS (SELECT * FROM t), u AS (TABLE t) TABLE u
		(WITH t AS (SELECT 1) TABLE t) UNION TABLE t => t
		INSERT t WITH v AS (SELECT 1) TABLE v ON DUPLICATE KEY UPDATE c = (TABLE v), d = 1 => t! v
		UPDATE IGNORE t, u SET c = 1, d = (SELECT 1 FROM v) => t! u! v
		DELETE x, a.y.* FROM t x JOIN a.y USING (id, c) => a.y! t! a.y!
		DELETE FROM x, y USING (t x, u y, a.v) => t! u! a.v!
		LOAD DATA LOCAL INFILE 'f' REPLACE INTO TABLE a.t (c, @d) SET e = f(@d) => a.t! f()
		CREATE TABLE t (c INT REFERENCES a.u (id)) SELECT f() FROM v => t! a.u! v f()
		CREATE TABLE t AS VALUES ROW(f()) => t! f()
		CREATE TABLE t (LIKE a.u) => t! a.u
		ALTER TABLE t EXCHANGE PARTITION p WITH TABLE a.u => t! a.u!
		RENAME TABLE t TO a.u, v TO w => t! a.u! v! w!
		TRUNCATE a.t => a.t!
		CREATE PROCEDURE p() READS SQL DATA TRUNCATE t => p t!
		CREATE TRIGGER x AFTER UPDATE ON t FOR EACH ROW BEGIN CALL a.p(); DELETE FROM u; END => x t! a.p u!`)
	checkReached(t, mariaDB, `
		SELECT \NFROM t => t
		SELECT 1 FROM { x a.t } => a.t
		SELECT 1 FROM lateral JOIN a.t => lateral a.t
		DELETE FROM t RETURNING c, d => t!`)
}

func TestReadTakesNothingElseForATable(t *testing.T) {
	checkReached(t, mySQL, `
		SELECT TRIM(BOTH x FROM y), EXTRACT(DAY FROM z), 'FROM u' FROM t GROUP BY c, d WITH ROLLUP => t
		SELECT t.from, t.select FROM t ORDER BY c, d => t
		SELECT NTH_VALUE(c, 2) FROM FIRST OVER w FROM t WINDOW w AS (), x AS () => t
		SELECT COUNT(*) FROM first => first
		SELECT CASE WHEN 1 THEN truncate END, checksum tables, c FROM t => t
		SELECT 1 FROM t FOR UPDATE OF t, u => t
		SELECT 1 FROM t INTO c, d => t
		SELECT 1 FROM t EXCEPT VALUES ROW(1), ROW(2) => t
		SELECT INSERT('a', 1, 1, 'b'), REPLACE('a', 'b', 'c'), TRUNCATE(1, 2) FROM DUAL
		INSERT INTO t (c, d) VALUES (1, 2), (3, 4) ON DUPLICATE KEY UPDATE c = VALUES(c), d = 1 => t!
		CREATE TABLE t (view INT, function INT, at TIMESTAMP ON UPDATE NOW(), KEY k (view), CHECK (t.view > 0)) => t!
		CREATE INDEX view ON t (c) => t!
		ALTER TABLE t ADD view INT, DROP c, RENAME COLUMN d TO e => t!`)
	checkReached(t, mariaDB, "SELECT * FROM (VALUES (1), (NULL)) v")
}

func TestReadTellsTraits(t *testing.T) {
	for text, want := range map[string]events.Traits{
		"SELECT commit FROM t WHERE commit AND rollback ORDER BY commit": 0,
		"SELECT start transaction FROM t":                                0,
		"UPDATE t SET c = commit":                                        events.Updates,
		"REPLACE t VALUES (RAND())":                                      events.Inserts | events.Deletes | events.UsesRand,
		"SELECT @a := 1 FROM t LOCK IN SHARE MODE":                       events.Assigns | events.LocksRows,
		"SELECT SQL_CALC_FOUND_ROWS LAST_INSERT_ID()":                    events.CountsRows | events.UsesInsertID,
		"DO GET_LOCK('x', 1)":                                            events.NamesLocks,
		"DROP TEMPORARY TABLE t":                                         events.Temporary,
		"CHECK TABLE t":                                                  0,
		"CREATE PROCEDURE p() ROLLBACK TO s":                             0,
		"CREATE PROCEDURE p() COMMIT NO RELEASE":                         events.Commits,
		"CREATE PROCEDURE p() BEGIN SELECT 1; START TRANSACTION; END":    events.Commits,
		"CREATE PROCEDURE p() IF (SELECT 1) THEN DROP TABLE t; END IF":   events.Commits | events.UsesClock,
		"CREATE PROCEDURE p() ANALYZE TABLE t":                           events.Commits,
	} {
		reading, err := sqltext.Read(text, mySQL)
		require.NoError(t, err)
		assert.Equal(t, want, reading.Traits, text)
	}
}

func TestReadTellsWhatIsUnfitToStore(t *testing.T) {
	for body, unfit := range map[string]bool{
		"PREPARE s FROM @s": true, "EXECUTE IMMEDIATE 'DO 1'": true, "XA END 'x'": true, "SET GLOBAL x = 1": true, "SHOW TABLES": true,
		"SELECT prepare p FROM t": false, "SELECT CASE WHEN 1 THEN xa END": false, "SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'x'": false,
	} {
		reading, err := sqltext.Read("CREATE PROCEDURE p() "+body, mySQL)
		require.NoError(t, err)
		assert.Equal(t, unfit, reading.Unfit != "", body)
	}
}

func TestReadSplitsASet(t *testing.T) {
	const text = "SET @`A` := IF(@b, ?, 2), SESSION Time_Zone = 'x', @@local . `sql_mode` = DEFAULT, NAMES utf8"
	reading, err := sqltext.Read(text, mySQL)
	require.NoError(t, err)
	var parts []string
	for _, a := range reading.Assignments {
		parts = append(parts, a.Name+":"+text[a.ValueStart:a.ValueEnd])
	}
	assert.Equal(t, []string{": IF(@b, ?, 2)", "time_zone: 'x'", "sql_mode: DEFAULT", ": utf8"}, parts)
	assert.Equal(t, []string{"a", "b"}, reading.Variables)
	assert.Equal(t, 1, reading.Params)
}

func TestReadRefuses(t *testing.T) {
	for _, text := range []string{
		"TABLE _lockstep_shard", "TABLE a.`_LOCKSTEP_shard`", "DO @'_lockstep_sql'", "DO `load_file` ('x')", "SELECT 1 INTO OUTFILE 'x'",
		"DO 'x", "DO /* x", "DO " + strings.Repeat("(", 2000),
	} {
		_, err := sqltext.Read(text, mySQL)
		assert.Error(t, err, text)
	}
}

func FuzzRead(f *testing.F) {
	f.Add("DELETE FROM x USING a.t x WHERE c = '\\'' /*!50000 AND @`v` */; SET @@a.b = .5")
	f.Fuzz(func(t *testing.T, text string) {
		first, _ := sqltext.Cut(text, mariaDB)
		settled := sqltext.Settle(first, mariaDB)
		reading, err := sqltext.Read(settled, mariaDB)
		if err != nil {
			return
		}
		sqltext.Shape(settled, mariaDB)
		for _, ref := range reading.Refs {
			require.LessOrEqual(t, ref.Start, ref.End)
			require.LessOrEqual(t, ref.End, len(settled))
		}
	})
}
