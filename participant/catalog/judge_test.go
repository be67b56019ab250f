package catalog

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
)

func TestReach(t *testing.T) {
	other := newShard(t, false, "CREATE TABLE t (id INT PRIMARY KEY); CREATE FUNCTION f() RETURNS INT DETERMINISTIC RETURN 1").opts.Schema
	s := newShard(t, false, plainSchema+strings.ReplaceAll(`
CREATE TABLE memory (n INT) ENGINE=MEMORY;
CREATE TABLE parted (id INT PRIMARY KEY) PARTITION BY HASH (id) PARTITIONS 2;
CREATE TABLE disguised (n INT COMMENT '\n) ENGINE=InnoDB') ENGINE=MyISAM COMMENT 'ENGINE=InnoDB';
CREATE TABLE _lockstep_x (id INT, FOREIGN KEY (id) REFERENCES watched (id) ON UPDATE CASCADE);
CREATE TABLE `+"`é-1`"+` (id INT PRIMARY KEY, n INT);
CREATE VIEW to_bad AS SELECT id FROM t WHERE id IN (SELECT id FROM bad);
CREATE VIEW to_own AS SELECT * FROM _lockstep_x;
CREATE VIEW to_other AS SELECT * FROM OTHER.t;
CREATE VIEW to_lock AS SELECT GET_LOCK('a', 0) AS l;
CREATE VIEW to_function AS SELECT f(id) AS id FROM t;
CREATE VIEW checked AS SELECT id FROM watched WHERE id > 0 WITH CHECK OPTION;
CREATE VIEW rich (a, b, c, d, e) AS WITH w AS (SELECT * FROM t) SELECT CAST(w.id AS CHAR), CONCAT(w.tag, 'it''s'), NOW() - INTERVAL 1 DAY,
  CASE WHEN w.n > 1 THEN JSON_EXTRACT('{}', '$.a') END, SUM(w.n) OVER (ORDER BY w.id)
  FROM w LEFT JOIN audit USING (n) WHERE w.tag LIKE 'a%' AND w.tag REGEXP 'b' AND NOT EXISTS (SELECT 1 FROM child) AND TRIM(w.tag) <> '';
CREATE VIEW grouped AS SELECT n, COUNT(*) AS c, GROUP_CONCAT(DISTINCT tag ORDER BY tag) AS g FROM t GROUP BY n UNION SELECT 1, 2, 'x';
CREATE TRIGGER leak AFTER DELETE ON watched FOR EACH ROW SET @x = 1;
CREATE FUNCTION reads_bad() RETURNS INT READS SQL DATA RETURN (SELECT COUNT(*) FROM bad);
CREATE FUNCTION format_bytes(a INT) RETURNS INT DETERMINISTIC RETURN @x;
`, "OTHER", other))
	s.ddl(fmt.Sprintf("CREATE TABLE %s.c (id INT, FOREIGN KEY (id) REFERENCES %s.`é-1` (id) ON DELETE CASCADE)", other, s.opts.Schema))
	for _, c := range [][2]string{
		{"SELECT * FROM " + s.opts.Schema + ".t JOIN v USING (id) JOIN parted USING (id)", ""},
		{"SELECT UUID(), f(1) FROM rich, grouped, to_function LIMIT 1", ""},
		{"INSERT INTO parted VALUES (1)", ""},
		{"INSERT INTO checked VALUES (1)", ""},
		{"UPDATE v SET n = 1", ""},
		{"DELETE FROM t", ""},
		{"UPDATE `é-1` SET n = 1", ""},
		{"SELECT * FROM " + other + ".t", "another schema"},
		{"SELECT * FROM information_schema.tables", "another schema"},
		{"SELECT " + other + ".f()", "another schema"},
		{"SELECT * FROM to_other", "another schema"},
		{"DELETE FROM `é-1`", "another schema"},
		{"REPLACE INTO `é-1` VALUES (1, 1)", "another schema"},
		{"SELECT * FROM bad", "MyISAM"},
		{"DELETE FROM memory", "MEMORY"},
		{"DELETE FROM disguised", "MyISAM"},
		{"SELECT * FROM to_bad", `view "to_bad": table "bad" uses MyISAM`},
		{"SELECT reads_bad()", `stored function "reads_bad": table "bad" uses MyISAM`},
		{"SELECT * FROM to_own", "Lockstep's own"},
		{"UPDATE watched SET id = 1", "Lockstep's own"},
		{"SELECT * FROM to_lock", "GET_LOCK"},
		{"DELETE FROM watched", `trigger "leak": user and system variables`},
		{"DELETE FROM checked", `trigger "leak"`},
		{"REPLACE INTO watched VALUES (1)", `trigger "leak"`},
		{"SELECT " + s.opts.Schema + ".format_bytes(1)", "variables"},
		{"SELECT no_such_function()", "does not exist"},
	} {
		s.expect(c[0], c[1])
	}
}

const ledgerSchema = `
CREATE TABLE account (
  id INT PRIMARY KEY, code VARCHAR(20) NOT NULL UNIQUE, email VARCHAR(50) UNIQUE, kind VARCHAR(9), rate DOUBLE,
  balance DECIMAL(20,2) NOT NULL DEFAULT 0 CHECK (balance >= 0), cents BIGINT AS (balance * 100) STORED,
  changed TIMESTAMP(6) DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6), note TEXT COMMENT 'uuid() NOT NULL, (');
CREATE TABLE entry (
  id BIGINT AUTO_INCREMENT PRIMARY KEY, account INT NOT NULL, ref INT UNIQUE, amount INT,
  FOREIGN KEY (account) REFERENCES account (id) ON DELETE CASCADE);
CREATE TABLE archive LIKE entry;
CREATE TABLE hidden (id INT AUTO_INCREMENT INVISIBLE PRIMARY KEY, n INT);
CREATE TABLE slot (list INT NOT NULL, pos INT NOT NULL, n INT, twice INT AS (n * 2) STORED UNIQUE, PRIMARY KEY (list, pos));
CREATE TABLE node (id INT PRIMARY KEY, parent INT, FOREIGN KEY (parent) REFERENCES node (id) ON DELETE CASCADE);
CREATE TABLE token (n INT, secret CHAR(36) DEFAULT (UUID()));
CREATE TABLE watched (n INT);
CREATE TRIGGER watch BEFORE UPDATE ON watched FOR EACH ROW SET NEW.n = 1;
CREATE VIEW rich AS SELECT id, balance FROM account WHERE balance > 100;
CREATE VIEW lucky AS SELECT RAND() AS r;
CREATE VIEW sample AS SELECT id FROM account LIMIT 3;
CREATE FUNCTION fee(a INT) RETURNS INT READS SQL DATA RETURN (SELECT balance FROM account WHERE id = a LIMIT 1);
CREATE FUNCTION stamp() RETURNS DATETIME NO SQL RETURN SYSDATE();
CREATE FUNCTION latest() RETURNS INT NO SQL RETURN LAST_INSERT_ID();
DELIMITER //
CREATE FUNCTION bump() RETURNS INT DETERMINISTIC BEGIN UPDATE slot SET n = 1; RETURN 1; END//
`

func TestSoleWriterAdmitsOrdinarySQL(t *testing.T) {
	s := newShard(t, true, ledgerSchema)
	for _, sql := range []string{
		"UPDATE account SET balance = balance - 1, note = NOW() WHERE balance > 5",
		"UPDATE account SET rate = RAND() WHERE id = 1",
		"UPDATE account SET rate = RAND() ORDER BY id",
		"UPDATE account SET kind = 'a' ORDER BY id LIMIT 1",
		"UPDATE account SET kind = 'a' WHERE email = 'x' LIMIT 1",
		"UPDATE account SET email = NULL WHERE kind = 'closed'",
		"UPDATE account SET email = LOWER(email) WHERE code = 'a'",
		"UPDATE account SET balance = LAST_INSERT_ID(balance + 1) WHERE id = 1",
		"UPDATE account SET balance = (SELECT SUM(amount) FROM entry WHERE entry.account = account.id)",
		"UPDATE account a SET balance = (SELECT amount FROM entry WHERE account = a.id ORDER BY id DESC LIMIT 1)",
		"UPDATE account SET balance = balance - fee(1)",
		"UPDATE slot SET pos = pos + 1 WHERE list = 1 ORDER BY pos DESC",
		"UPDATE entry e JOIN account a ON a.id = e.account SET amount = balance",
		"UPDATE account a JOIN entry e ON a.id = e.account SET a.kind = 'used'",
		"UPDATE account a JOIN (SELECT account, SUM(amount) AS s FROM entry GROUP BY account) e ON e.account = a.id SET balance = e.s",
		"DELETE FROM account WHERE kind = 'closed'",
		"DELETE FROM entry WHERE account = 1 ORDER BY amount, id LIMIT 10",
		"DELETE e FROM entry e JOIN account a ON a.id = e.account",
		"DELETE FROM node WHERE id = 1",
		"DELETE FROM node ORDER BY id DESC",
		"INSERT INTO account (id, code) VALUES (1, 'a'), (2, 'b') ON DUPLICATE KEY UPDATE balance = balance + VALUES(balance)",
		"INSERT INTO account (id, code, rate) VALUES (1, 'a', RAND())",
		"INSERT INTO entry (account, ref) VALUES (1, 1) ON DUPLICATE KEY UPDATE id = LAST_INSERT_ID(id), amount = amount + 1",
		"INSERT INTO entry (account, ref) VALUES (1, 1) ON DUPLICATE KEY UPDATE id = id",
		"INSERT IGNORE INTO entry (account, ref) VALUES (1, 1), (1, 2)",
		"INSERT INTO entry (account, amount) SELECT id, balance FROM account WHERE id = 1",
		"INSERT INTO entry (account, amount) SELECT 1, COUNT(*) FROM account",
		"INSERT INTO entry (account) SELECT 1 FROM DUAL WHERE NOT EXISTS (SELECT 1 FROM slot LIMIT 1)",
		"INSERT INTO archive SELECT * FROM entry WHERE amount = 0",
		"INSERT INTO node SELECT id, NULL FROM account",
		"INSERT INTO token VALUES (1, 'x')",
		"INSERT INTO watched VALUES (1)",
		"REPLACE INTO node SELECT id, NULL FROM account ORDER BY id",
		"SELECT * FROM rich ORDER BY id LIMIT 5 FOR UPDATE",
	} {
		s.expect(sql, "")
		s.run("EXPLAIN " + sql + "; ROLLBACK")
	}
}

func TestSoleWriterRefusesWhatCannotBeReplayed(t *testing.T) {
	strict, lax := newShard(t, true, ledgerSchema), newShard(t, false, ledgerSchema)
	for _, c := range [][2]string{
		{"SELECT UUID()", "UUID(); pass the value as an argument"},
		{"UPDATE account SET note = CURRENT_USER", "CURRENT_USER"},
		{"SELECT stamp()", "SYSDATE()"},
		{"SELECT * FROM lucky", "RAND()"},
		{"SELECT bump()", "a write from stored code"},
		{"INSERT INTO token (n) VALUES (1)", `default of "token.secret"`},
		{"INSERT INTO token VALUES (1, 'x'), (2, DEFAULT)", "UUID()"},
		{"INSERT INTO token VALUES ()", "UUID()"},
		{"UPDATE token SET secret = DEFAULT", "UUID()"},
		{"UPDATE watched SET n = 2", `trigger "watch"`},
		{"UPDATE rich SET balance = 0", "write to its table"},
		{"INSERT INTO entry (account) SELECT id FROM account", "INSERT … SELECT"},
		{"INSERT INTO entry (id, account) SELECT n, 1 FROM slot", "neither all generated"},
		{"INSERT INTO entry SET id = 1 - 1, account = 1", "neither all generated"},
		{"INSERT INTO entry (id, account) VALUES (NULL, 1), (5, 1)", "neither all generated"},
		{"INSERT INTO entry (account, ref) VALUES (1, 1), (1, 2) ON DUPLICATE KEY UPDATE amount = 1", "upsert of several rows"},
		{"INSERT INTO entry (account, ref) VALUES (1, 1) ON DUPLICATE KEY UPDATE amount = VALUES(id)", "the generated id"},
		{"INSERT INTO entry (account, ref) VALUES (1, 1) ON DUPLICATE KEY UPDATE amount = LAST_INSERT_ID(amount + 1)", "hides"},
		{"INSERT IGNORE INTO node SELECT account, NULL FROM entry", "add ORDER BY"},
		{"INSERT INTO slot (list, pos, n) SELECT 1, 1, SUM(rate) FROM account", "DECIMAL"},
		{"UPDATE token SET secret = (SELECT MIN(kind) FROM account)", "MIN()"},
		{"UPDATE token SET secret = (SELECT GROUP_CONCAT(code) FROM account)", "GROUP_CONCAT()"},
		{"UPDATE account SET kind = 'a' LIMIT 1", "add ORDER BY"},
		{"UPDATE account SET kind = 'a' ORDER BY email LIMIT 1", "LIMIT"},
		{"UPDATE account SET kind = 'a' WHERE code = 1 LIMIT 1", "LIMIT"},
		{"UPDATE account SET kind = 'a' WHERE id = 1 OR id = 2 LIMIT 1", "LIMIT"},
		{"UPDATE account SET rate = RAND()", "RAND()"},
		{"UPDATE slot SET pos = pos + 1 WHERE list = 1", "unique key in several rows"},
		{"UPDATE slot SET n = n + 1", "unique key in several rows"},
		{"UPDATE IGNORE account SET email = 'x'", "unique key in several rows"},
		{"UPDATE account a JOIN entry e ON a.id = e.account SET balance = amount", "join on a unique key"},
		{"UPDATE account a JOIN account b ON b.id = a.cents SET a.rate = b.rate", "both sets and reads"},
		{"DELETE FROM node", "refer to each other"},
		{"DELETE FROM entry WHERE account IN (SELECT id FROM sample)", `view "sample"`},
		{"SELECT * FROM entry WHERE account = (SELECT id FROM account LIMIT 1)", "LIMIT"},
	} {
		strict.expect(c[0], c[1])
		lax.expect(c[0], "")
	}
}

func TestArgumentsDecide(t *testing.T) {
	s := newShard(t, true, ledgerSchema)
	const byCode, two = "DELETE FROM account WHERE code = ? LIMIT 1", "INSERT INTO entry (id, account) VALUES (?, 1), (?, 1)"
	s.expect(byCode, "", text("1"))
	s.expect(byCode, "LIMIT", number(1))
	s.expect(two, "", number(1), text("2"))
	s.expect(two, "", events.Value{}, number(0))
	s.expect(two, "neither all generated", number(1), number(0))
}

func TestTraits(t *testing.T) {
	s := newShard(t, true, ledgerSchema)
	generates, sees, loose := Traits{GeneratesID: true}, Traits{SeesLastInsertID: true}, Traits{LooseRows: true}
	for sql, want := range map[string]Traits{
		"INSERT INTO entry (account) VALUES (1), (2)":         generates,
		"INSERT INTO entry VALUES (0, 1, 1, 1)":               generates,
		"INSERT INTO hidden VALUES (5)":                       generates,
		"INSERT INTO entry VALUES (7, 1, 1, 1)":               {},
		"INSERT INTO node VALUES (1, NULL)":                   {},
		"INSERT INTO node VALUES (LAST_INSERT_ID(), NULL)":    sees,
		"SELECT latest()":                                     sees,
		"SELECT * FROM account":                               {},
		"SELECT * FROM account ORDER BY id LIMIT 1":           {},
		"SELECT SUM(balance), MAX(code) FROM account":         {},
		"SELECT account, COUNT(*) FROM entry GROUP BY 1":      {},
		"SELECT * FROM account ORDER BY kind LIMIT 1":         loose,
		"SELECT SUM(rate) FROM account":                       loose,
		"SELECT DISTINCT kind FROM account":                   loose,
		"SELECT id, RAND() FROM account":                      loose,
		"SELECT id, ROW_NUMBER() OVER () FROM account":        loose,
		"SELECT * FROM account ORDER BY RAND() LIMIT 1":       loose,
		"SELECT GROUP_CONCAT(amount) FROM entry GROUP BY ref": loose,
	} {
		traits, refusal := s.admit(sql)
		assert.Nil(t, refusal, sql)
		assert.Equal(t, want, traits, sql)
	}
}

// What is admitted must give the same rows when replayed with its first id, wherever the counter stands.
func TestAdmittedInsertsReplay(t *testing.T) {
	s := newShard(t, true, ledgerSchema+"DELIMITER ;\nINSERT INTO account (id, code) VALUES (1, 'a'); INSERT INTO entry VALUES (1, 1, 1, 0);")
	for _, sql := range []string{
		"INSERT INTO entry (account) VALUES (1), (1), (1)",
		"INSERT IGNORE INTO entry (account, ref) VALUES (1, 1), (9, 5), (1, 2), (1, 2), (9, 6), (1, 3)",
		"REPLACE INTO entry (account, ref) VALUES (1, 2), (1, 1), (1, 2)",
		"INSERT INTO entry (account, ref) VALUES (1, 1) ON DUPLICATE KEY UPDATE amount = 5",
		"INSERT INTO entry (account, ref) VALUES (1, 1) ON DUPLICATE KEY UPDATE id = LAST_INSERT_ID(id)",
		"INSERT INTO entry (account) SELECT id FROM account WHERE id = 1",
	} {
		s.expect(sql, "")
		first, err := s.client.Execute(sql)
		require.NoError(t, err)
		want := s.run("SELECT * FROM entry ORDER BY id; ROLLBACK")[0]
		replayed, err := connect(t, s.server.DSN(s.opts.Schema)).Query(
			fmt.Sprintf("SET insert_id = %d; %s; SELECT * FROM entry ORDER BY id; ROLLBACK", first.InsertId, sql))
		require.NoError(t, err)
		assert.Equal(t, want, replayed[2], sql)
	}
}

func TestSQLMode(t *testing.T) {
	const mode = "ANSI_QUOTES,STRICT_ALL_TABLES,NO_BACKSLASH_ESCAPES,PIPES_AS_CONCAT,HIGH_NOT_PRECEDENCE,NO_AUTO_VALUE_ON_ZERO"
	assert.Equal(t, "STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO", SessionSQLMode(mode))
	s := newShard(t, true, plainSchema)
	s.opts.ServerSQLMode = mode
	s.Catalog = New(s.opts)
	s.expect(`SELECT "n" FROM t`, "ANSI_QUOTES")
	s.expect(`SELECT 'a\n'`, "NO_BACKSLASH_ESCAPES")
	s.expect(`SELECT 1 || 2`, "PIPES_AS_CONCAT")
	s.expect(`SELECT NOT 1 = 2`, "HIGH_NOT_PRECEDENCE")
	s.expect(`SELECT 'it''s', NOT (1 = 2)`, "")
	traits, _ := s.admit("INSERT INTO t (id) VALUES (0)")
	assert.False(t, traits.GeneratesID)
}

func TestSeesTriggers(t *testing.T) {
	for grants, want := range map[string]bool{
		"GRANT ALL PRIVILEGES ON *.* TO `u`@`%`":                                            true,
		"GRANT SELECT, TRIGGER ON `my\\_db`.* TO `u`@`%`":                                   true,
		"GRANT TRIGGER ON `my%`.* TO `role`":                                                true,
		"GRANT TRIGGER ON `my_db`.`t` TO `u`@`%`":                                           true,
		"GRANT TRIGGER ON `my_db`.`other` TO `u`@`%`":                                       false,
		"GRANT SELECT ON `my_db`.* TO `u`@`%`\nGRANT TRIGGER ON `my%`.* TO `u`@`%`":         false,
		"GRANT TRIGGER ON *.* TO `u`@`%`\nREVOKE TRIGGER ON `my_db`.* FROM `u`@`%`":         false,
		"GRANT USAGE ON *.* TO `u`@`%`\nGRANT `role` TO `u`\nGRANT TRIGGER ON `x`.* TO `u`": false,
	} {
		var rows resultSet
		for line := range strings.Lines(grants) {
			rows = append(rows, []events.Value{text(line)})
		}
		assert.Equal(t, want, Grants{Rows: rows}.Give("TRIGGER", "my_db", "t"), grants)
	}
}
