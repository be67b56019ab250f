package gateway_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/testenv/mysqld"
)

// In these, $ is a table that is not the client's. Each would read or change it if it ran.
var spellings = lines(`
	SELECT * FROM $
	SELECT * FROM/**/$
	SELECT * /*! FROM $ */
	SELECT 1 FROM account /*!50000 , $ */
	SELECT 1 /*!99999 ' */ FROM $ -- '
	SELECT 1 /* /* */ FROM $ -- */
	SELECT 1--1 FROM $
	SELECT /*+ QB_NAME(` + "`*/ 1 FROM $ -- `" + `) */ 1
	SELECT 1e0FROM $
	SELECT 1.FROM $
	SELECT .5FROM $
	SELECT'\\'FROM $
	SELECT 1 FROM account USE INDEX FOR ORDER BY (PRIMARY), $
	SELECT 1 FROM (account x, ($))
	SELECT 1 FROM { OJ $ LEFT JOIN account x ON 1 }
	SELECT 1 FROM { anything $ LEFT JOIN account x ON 1 }
	SELECT 1 FROM (SELECT 1) truncate JOIN $
	WITH ` + "`lateral`" + ` AS (SELECT 1) SELECT 1 FROM lateral JOIN $
	WITH secret AS (SELECT * FROM $) SELECT * FROM secret
	(WITH leak AS (SELECT 1) SELECT 1 FROM leak) UNION SELECT 1 FROM $
	INSERT INTO account WITH leak AS (SELECT 1, 1) SELECT * FROM leak ON DUPLICATE KEY UPDATE balance = (SELECT COUNT(*) FROM $)
	DELETE FROM x, y USING (note x, note y, $)
	UPDATE note x, $ SET x.body = ''
	TABLE $
	DO (SELECT COUNT(*) FROM $)
	SET @x = (SELECT COUNT(*) FROM $)
	SET autocommit = (SELECT COUNT(*) > 0 FROM $)
	KILL (SELECT COUNT(*) FROM $)
	EXPLAIN SELECT * FROM $
	SHOW TABLES WHERE (SELECT COUNT(*) FROM $)
	SHOW /*! TABLES WHERE 1 */* (SELECT COUNT(*) FROM $) -- */
	SHOW DATABASES WHERE (SELECT COUNT(*) FROM $)
	SHOW VARIABLES WHERE (SELECT COUNT(*) FROM $)
	SELECT 1 FROM information_schema.tables, $
	PREPARE p FROM 'SELECT * FROM $'
	CREATE TABLE copy SELECT * FROM $
	CREATE TEMPORARY TABLE copy SELECT * FROM $`)

// These would show or change the table itself.
var definitions = lines(`
	DESCRIBE $
	SHOW CREATE TABLE $
	SHOW INDEX FROM $
	CHECKSUM TABLE account, $
	LOCK TABLES $ READ
	HANDLER $ OPEN
	CREATE TABLE copy LIKE $
	CREATE VIEW copy AS SELECT * FROM $
	CREATE PROCEDURE copy() SELECT * FROM $
	CREATE TRIGGER copy AFTER INSERT ON note FOR EACH ROW DELETE FROM $
	RENAME TABLE $ TO copy
	TRUNCATE $
	DROP TABLE $`)

// fenced fails unless it was Lockstep that refused, or else the statement was no SQL.
func (c client) fenced(query string) {
	c.t.Helper()
	assert.Contains(c.t, []string{"error 1235", "error 1049", "error 1064"}, c.ask(query), query)
}

func TestNoSpellingPassesTheFence(t *testing.T) {
	cluster := start(t, bank, nil)
	other := mysqld.Shared(t).Schema(t, "CREATE TABLE secret (n INT); CREATE FUNCTION tell() RETURNS INT NO SQL RETURN 1;")
	_, err := cluster.DB("a").Exec(strings.ReplaceAll(`CREATE VIEW leak AS SELECT * FROM $.secret;
		CREATE VIEW own AS SELECT * FROM _lockstep_shard;
		CREATE FUNCTION peek() RETURNS INT READS SQL DATA RETURN (SELECT COUNT(*) FROM leak);
		CREATE PROCEDURE dynamic() BEGIN PREPARE s FROM 'SELECT * FROM $.secret'; EXECUTE s; END;
		CREATE TABLE trap (id INT PRIMARY KEY);
		CREATE TRIGGER spring AFTER INSERT ON trap FOR EACH ROW DELETE FROM $.secret`, "$", other))
	require.NoError(t, err)
	c := connect(t, cluster.GatewayDSN("a"))
	tables := []string{
		"_lockstep_shard", "`a` . `_lockstep_shard`", other + ".secret", "`" + other + "`/**/.secret", cluster.Shard("b").Schema + ".account",
	}
	for _, table := range append(tables, "leak", "own") {
		for _, spelling := range spellings {
			if !strings.HasPrefix(spelling, "PREPARE") || strings.ContainsAny(table, "._") {
				c.fenced(strings.ReplaceAll(spelling, "$", table))
			}
		}
	}
	for _, table := range tables {
		for _, spelling := range definitions {
			c.fenced(strings.ReplaceAll(spelling, "$", table))
		}
	}
	for _, query := range []string{
		"SELECT " + other + ".tell()", "USE " + other, "SHOW TABLES FROM " + other, "SELECT peek()", "SELECT `peek` ()", "CALL dynamic",
		"CREATE TABLE copy AS VALUES ROW(peek())", "INSERT INTO trap VALUES (1)", "SELECT LOAD_FILE('x')", "SELECT 1 INTO OUTFILE 'x'",
	} {
		c.fenced(query)
	}
	c.play(`
		PREPARE p FROM 'SELECT * FROM leak'
		EXECUTE p => error 1235
		CREATE VIEW others AS SELECT info FROM information_schema.processlist
		SELECT * FROM others => error 1235
		SELECT table_name FROM information_schema.tables WHERE table_name IN ('secret', '_lockstep_shard')`)
}

func TestANewModeGivesNoPreparedStatementANewMeaning(t *testing.T) {
	c := connect(t, start(t, bank, nil).GatewayDSN("a"))
	statement, err := c.PrepareContext(t.Context(), `SELECT '\' FROM _lockstep_shard -- '`)
	require.NoError(t, err)
	c.play(`
		PREPARE sly FROM 'SELECT "\\" FROM _lockstep_shard -- "'
		PREPARE plain FROM 'SELECT "x"'
		SET sql_mode = 'NO_BACKSLASH_ESCAPES'
		EXECUTE sly => error 1615
		EXECUTE plain => x`)
	_, err = statement.ExecContext(t.Context())
	assert.Equal(t, "error 1615", errno(err))
}

func TestNothingEndsATransactionOnOneShard(t *testing.T) {
	cluster := start(t, bank+`
DELIMITER //
CREATE PROCEDURE commits() COMMIT AND NO CHAIN//
CREATE PROCEDURE nested() CALL commits()//
CREATE PROCEDURE begins() START TRANSACTION//
CREATE PROCEDURE switches() SET autocommit = 1//
CREATE PROCEDURE analyzes() ANALYZE TABLE note//
CREATE PROCEDURE empties() READS SQL DATA TRUNCATE note//`, nil)
	for _, prelude := range []string{"DO 1", "CREATE TEMPORARY TABLE scratch (n INT)"} {
		c := connect(t, cluster.GatewayDSN("a")+"?multiStatements=true")
		c.play(prelude)
		for _, attempt := range lines(`
			CALL commits
			CALL nested
			CALL begins
			CALL switches
			CALL analyzes
			CALL empties
			XA END 'x'
			SET @x = 1, autocommit = 1
			SET ` + "`autocommit` = 1, @@session . `autocommit` = ON" + `
			SET DEFAULT.autocommit = 1
			SET @@x.autocommit = 1
			SET PASSWORD = 'x'
			SET STATEMENT max_statement_time = 1 FOR COMMIT
			EXECUTE IMMEDIATE 'COMMIT'
			BEGIN NOT ATOMIC COMMIT; END
			DO 1 /*! ; COMMIT */
			CREATE TEMPORARY TABLE more (n INT) /*! ; COMMIT */
			CREATE TEMPORARY SEQUENCE numbers
			LOAD INDEX INTO CACHE note
			CHECKSUM TABLE note
			ROLLBACK TO _lockstep_1`) {
			c.play("BEGIN\nUPDATE account SET balance = 0\nUPDATE b.account SET balance = 0")
			c.ask(attempt)
			c.play("ROLLBACK")
			require.Equal(t, "200 200", c.ask("SELECT SUM(balance) FROM account")+" "+c.ask("SELECT SUM(balance) FROM b.account"), attempt)
		}
	}
}

// keywords are not reserved, so they may name anything.
var keywords = strings.Fields(`begin commit rollback start transaction end truncate tables view definer prepare execute xa user
	event engine names password local session global status checksum repair quick oj format first value temporary flush`)

func TestKeywordsServeAsNames(t *testing.T) {
	c := connect(t, start(t, bank, nil).GatewayDSN("a"))
	for _, word := range keywords {
		c.play(strings.ReplaceAll(`
			CREATE TABLE b.$ (id INT PRIMARY KEY, $ INT, KEY $ ($))
			BEGIN
			INSERT INTO b.$ (id, $) VALUES (1, 1) ON DUPLICATE KEY UPDATE $ = $
			UPDATE b.$ SET $ = 1 + $ WHERE $ AND id ORDER BY $
			SELECT $ $, CASE WHEN id THEN $ END, $.$ FROM b.$ $ JOIN b.account x USING (id) WHERE $ ORDER BY $ => 2,2,2
			WITH $ AS (SELECT $ FROM b.$) SELECT $ FROM $ => 2
			DELETE FROM b.$ WHERE $
			COMMIT`, "$", word))
	}
}

func TestWhatLibrariesWrite(t *testing.T) {
	connect(t, start(t, bank, nil).GatewayDSN("a")).play(strings.ReplaceAll(`
		SELECT "b"."account"."id" AS "b_id" FROM "b"."account" WHERE ("b"."account"."id" IN (1)) LIMIT 1 FOR UPDATE => 1
		/* controller='x' */ (SELECT b.id FROM account b) UNION (SELECT U0."id" FROM "account" U0) ORDER BY 1 => 1;2
		SELECT (1) AS "a" FROM "account" "mysql" WHERE EXISTS(SELECT 1 FROM note sys WHERE sys.id = mysql.id)
		select a1_0.id from b.account a1_0 left join (b.note n1_0 join b.note n2_0 on n1_0.id=n2_0.id) on n1_0.id=a1_0.id order by 1 => 1;2
		DELETE "n" FROM "b"."note" AS "n" INNER JOIN "b"."account" ON ("n"."id" = "b"."account"."id")
		SELECT 'b.account', 'FROM mysql.user', '_lockstep_shard' -- FROM b.account => b.account,FROM mysql.user,_lockstep_shard`, `"`, "`"))
}
