package gateway_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
)

const everyType = `CREATE TABLE t (id INT PRIMARY KEY, n BIGINT UNSIGNED, small TINYINT NOT NULL DEFAULT 0, d DECIMAL(36,18),
	f DOUBLE, r FLOAT, s VARCHAR(8), old CHAR(8) CHARACTER SET latin1, bin VARBINARY(8), body TEXT, data BLOB, at DATETIME(6),
	ts TIMESTAMP NULL, day DATE, span TIME(3), y YEAR, e ENUM('x','y'), tags SET('x','y'), bits BIT(9), j JSON, place POINT,
	padded MEDIUMINT(5) ZEROFILL, UNIQUE (s), CHECK (small <> 13));
INSERT INTO t (id, n, d, r, s) VALUES (1, 9007199254740993, 1000.000000000000000001, 0.1, 'abc'), (2, 3, -1, 7.7654321, 'É');
CREATE TABLE serial (id INT AUTO_INCREMENT PRIMARY KEY, v INT);
CREATE TABLE audited (id INT PRIMARY KEY, who VARCHAR(40));
CREATE VIEW low AS SELECT id, s FROM t WHERE id < 4;
DELIMITER //
CREATE TRIGGER stamp BEFORE INSERT ON audited FOR EACH ROW BEGIN SET NEW.who = @who; SET @w = NEW.id; END//
CREATE FUNCTION twice(x INT) RETURNS INT DETERMINISTIC NO SQL RETURN 2 * x//
CREATE PROCEDURE report(k INT) BEGIN SELECT id, s FROM t WHERE id <= k ORDER BY id; SELECT COUNT(*) AS n FROM serial; END//
CREATE PROCEDURE tally(INOUT total INT, OUT label VARCHAR(9)) BEGIN
	INSERT INTO serial (v) VALUES (total); SET total = total + 1, label = 'é';
END//
CREATE PROCEDURE halfway(k INT) BEGIN
	UPDATE t SET small = k WHERE id = 1; SET @w = 'halfway'; SELECT k; SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'stop';
END//`

// A template is a line. In it, $ is a shard's qualifier, and # with a letter is a value: see generator.value.

// harmless templates take no locks and wait for none, if they run with autocommit on.
var harmless = lines(`
	SET time_zone = '+02:00'
	SET @@session.time_zone = '-07:30', div_precision_increment = #k
	SET time_zone = DEFAULT, group_concat_max_len = 3 + #k
	SET sql_mode = ''
	SET sql_mode = 'TRADITIONAL'
	SET sql_mode = DEFAULT
	SET sql_mode = 'ANSI_QUOTES,PIPES_AS_CONCAT,PAD_CHAR_TO_FULL_LENGTH'
	SET sql_mode = CONCAT(@@sql_mode, ',NO_BACKSLASH_ESCAPES,NO_AUTO_VALUE_ON_ZERO')
	SET NAMES utf8mb4
	SET NAMES utf8mb4 COLLATE utf8mb4_bin
	SET NAMES utf8mb3
	SET NAMES latin1 COLLATE latin1_german2_ci
	SET NAMES ascii
	SET NAMES binary
	SET CHARACTER SET cp1251
	SET character_set_results = NULL
	SET collation_connection = utf8mb4_unicode_ci
	SET foreign_key_checks = 0, auto_increment_increment = #k, lc_time_names = 'de_DE'
	SET sql_select_limit = 1
	SET sql_select_limit = DEFAULT, sql_safe_updates = 0
	SET time_zone = '+09:00', sql_mode = 'no such mode'
	SET div_precision_increment = 1, no_such_variable = 1
	SET NAMES nothing
	SET autocommit = 1, lc_time_names = 'none'
	SET autocommit = 7
	SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED
	SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ
	SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE
	SET @v = #k
	SET @v = #v
	SET @v = #v, @W := @v
	SET @v = _utf8mb4'é😀' COLLATE utf8mb4_bin, @w = _latin1 X'e9'
	SET @v = BINARY 'ABC', @w = CAST(#k AS UNSIGNED)
	SET @v = 2 / 3, @w = 1e-3
	SET @v = NULL, @w = X'ff00'
	SELECT @v, @w, @never IS NULL, COLLATION(@v), HEX(@w), @v + 1, @w * 3
	SELECT id, @v, @w FROM $t WHERE s = @v OR id = @v OR r = @v ORDER BY id
	SELECT @w := id FROM $t ORDER BY id
	SELECT at, bits INTO @v, @w FROM $t WHERE id = #k
	SELECT @@time_zone, @@sql_mode, @@div_precision_increment, @@collation_connection, @@character_set_client, @@character_set_results
	SHOW VARIABLES LIKE 'time\_zone'
	SELECT * FROM $t ORDER BY id
	SELECT * FROM $t WHERE id >= #k ORDER BY id LIMIT #k
	SELECT * FROM $audited ORDER BY id
	SELECT low.*, $twice(id) FROM $low ORDER BY id
	SELECT $t.id + 1, DAYNAME(day), 1 / 3 FROM $t ORDER BY id
	SELECT COUNT(*),  SUM(d)  +  1, MAX(a.s) top, EXTRACT(YEAR FROM MAX(a.at)), GROUP_CONCAT(a.id ORDER BY a.id) FROM $t AS a
	WITH c AS (SELECT id FROM $t) SELECT c.id FROM c, $serial b WHERE b.id = c.id UNION SELECT 0 ORDER BY 1
	SELECT id, ROW_NUMBER() OVER w FROM $t WINDOW w AS (ORDER BY id DESC) ORDER BY id
	SELECT SQL_CALC_FOUND_ROWS id FROM $t ORDER BY id LIMIT 1
	SELECT /*+ MAX_EXECUTION_TIME(60000) */ id FROM $t /*!50700 WHERE id > 1 */ /*!99999 AND FALSE */ ORDER BY id
	SELECT id, "s" || 'x' FROM $t WHERE s LIKE #s OR s LIKE 'a\_%' ORDER BY id
	SELECT CAST(s AS SIGNED) FROM $t ORDER BY id
	SELECT #v AS one, #v AS other, HEX(#s) AS bytes, 'a' = 'A', 1 / 0
	SELECT nothing FROM $t
	SELECT * FROM $nothing
	SELECT $nothing(1)
	DO LAST_INSERT_ID(#k)
	SHOW COLUMNS FROM $serial
	PREPARE q FROM 'SELECT id FROM $t WHERE id IN (? + 0, ? + 1) ORDER BY id'
	PREPARE q FROM 'SELECT * FROM $nothing'
	EXECUTE q USING @k, @k
	SET @k = #k, @who = CONCAT('user ', #k)
	PREPARE p FROM 'SELECT CAST(? AS CHAR(40)), CAST(HEX(?) AS CHAR(80)) FROM $t WHERE id = 1'; EXECUTE p USING @v, @w
	EXECUTE q
	DEALLOCATE PREPARE q`)

var locking = lines(`
	BEGIN
	BEGIN
	START TRANSACTION
	COMMIT; SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; START TRANSACTION WITH CONSISTENT SNAPSHOT
	COMMIT
	COMMIT
	COMMIT WORK
	COMMIT AND CHAIN
	ROLLBACK
	ROLLBACK
	SET autocommit = 0
	SET autocommit = 1
	SET @@autocommit = ON, @v = #k
	COMMIT; SET TRANSACTION ISOLATION LEVEL READ COMMITTED
	SET @v = (SELECT r FROM $t WHERE id = #k), @w = (SELECT d FROM $t WHERE id = 1)
	SAVEPOINT p
	SAVEPOINT q
	ROLLBACK TO p
	ROLLBACK TO SAVEPOINT q
	RELEASE SAVEPOINT p
	INSERT INTO $t (id, n, small, d, f, r, s) VALUES (#k, #n, #n, #d, #f, #f, #s)
	INSERT IGNORE INTO $t (id, s, old, bin, body, data) VALUES (#k, #s, #s, #b, #l, #l), (#k, NULL, '', X'00ff', #s, #b)
	INSERT INTO $t (id, small) VALUES (#k, #k) ON DUPLICATE KEY UPDATE small = #k
	REPLACE INTO $t (id, at, ts, day, span, y) VALUES (#k, #t, #t, #t, #h, 2030)
	REPLACE INTO $t (id, e, tags, bits, j, place, padded) VALUES (#k, 'y', 'x,y', 257, _utf8mb4'{"a": 1.50}', POINT(1, #k), #k)
	INSERT INTO $serial (v) VALUES (#n), (LAST_INSERT_ID())
	INSERT INTO $serial (id, v) VALUES (#k, 0) ON DUPLICATE KEY UPDATE v = LAST_INSERT_ID(v + 1)
	INSERT IGNORE INTO $serial VALUES (#k, #v), (NULL, 1)
	INSERT INTO $serial (v) SELECT id FROM $t WHERE id <= #k ORDER BY id
	REPLACE INTO $audited (id) VALUES (#k)
	UPDATE $t SET small = small + #k, d = d - #d, f = #f / 7 WHERE id <= #k
	UPDATE $t SET n = n + #d, s = #s WHERE id = #k
	UPDATE IGNORE $t SET data = #v, body = #v, f = #v WHERE id = #k
	UPDATE $t SET data = @v, small = (@w := id) WHERE id = #k
	UPDATE $t SET small = small
	UPDATE $low SET s = #s WHERE id = #k
	UPDATE $t a JOIN $t b ON a.id = b.id + 1 SET a.e = 'x'
	DELETE FROM $t WHERE id = #k
	DELETE FROM $t WHERE s = @v
	DELETE FROM $serial WHERE id > 6
	SELECT * FROM $serial ORDER BY id FOR UPDATE
	CALL $report(#k)
	CALL $tally(@v, @w)
	CALL $tally(#o, #o)
	CALL $halfway(#k)
	CREATE TEMPORARY TABLE $scratch (id INT PRIMARY KEY, s VARCHAR(8)); COMMIT
	REPLACE INTO $scratch SELECT id, s FROM $t
	SELECT * FROM $scratch ORDER BY id
	DROP TEMPORARY TABLE $scratch; COMMIT
	CREATE TABLE $made AS SELECT id, @v AS v FROM $t
	SELECT * FROM $made ORDER BY id
	DROP TABLE IF EXISTS $made
	TRUNCATE $audited
	UPDATE $t SET small = 1 WHERE id = 2; SELECT ';' AS semicolon; SET @v = 3
	SELECT 1; INSERT INTO $t (id) VALUES (1), (1); DELETE FROM $t`)

func lines(text string) (all []string) {
	for line := range strings.Lines(strings.TrimSpace(text)) {
		all = append(all, strings.TrimSpace(line))
	}
	return all
}

type generator struct{ *rand.Rand }

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// fill gives a template's text, and its parameters if it is to be prepared.
func (g generator) fill(template string, prepared bool) (text string, params []param) {
	rest := strings.ReplaceAll(template, "$", pick(g, "", "a.", "b.", "`b` . "))
	for {
		before, after, found := strings.Cut(rest, "#")
		if text += before; !found {
			return text, params
		}
		p, literal := g.value(after[0])
		if prepared {
			params, literal = append(params, p), "?"
		}
		text, rest = text+literal, after[1:]
	}
}

func (g generator) value(kind byte) (p param, literal string) {
	switch kind {
	case 'k': // a key
		return integer(1 + g.Int64N(6))
	case 'o': // an OUT parameter
		p, _ = integer(1)
		return p, pick(g, "@v", "@w")
	case 'n':
		return integer(pick[int64](g, 0, 1, 13, 127, 128, -1))
	case 'u':
		return param{kind: mysql.MYSQL_TYPE_LONGLONG, unsigned: true, data: strings.Repeat("\xff", 8)}, fmt.Sprint(uint64(math.MaxUint64))
	case 'f':
		f := pick(g, 0, 1, 0.1, -12.5, 1e30)
		return param{kind: mysql.MYSQL_TYPE_DOUBLE, data: eightBytes(math.Float64bits(f))}, fmt.Sprintf("%e", f)
	case 'd': // a decimal, which many drivers send as a string
		literal = pick(g, "2", "0.1", "-3.000000000000000007")
		return sized(pick(g, mysql.MYSQL_TYPE_NEWDECIMAL, mysql.MYSQL_TYPE_VAR_STRING), literal), literal
	case 's':
		s := pick(g, "", "é😀", "it's", `\\`, "far too long", "7", "?", "ABC", "\xe9")
		return sized(mysql.MYSQL_TYPE_VAR_STRING, s), "'" + strings.ReplaceAll(s, "'", "''") + "'"
	case 'b', 'l': // bytes, and those as long data
		s := pick(g, "\xff\xd8\x00", "😀", "plain")
		if p = sized(pick(g, mysql.MYSQL_TYPE_BLOB, mysql.MYSQL_TYPE_STRING), s); kind == 'l' {
			p.long, p.data = true, s
		}
		return p, fmt.Sprintf("X'%x'", s)
	case 't':
		if g.IntN(2) == 0 {
			return sized(mysql.MYSQL_TYPE_DATE, "\xee\x07\x02\x1c"), "DATE'2030-02-28'"
		}
		return sized(mysql.MYSQL_TYPE_DATETIME, "\xee\x07\x01\x02\x03\x04\x05\x10\x00\x00\x00"), "'2030-01-02 03:04:05.000016'"
	case 'h':
		return sized(mysql.MYSQL_TYPE_TIME, "\x01\x02\x00\x00\x00\x01\x02\x03"), "'-49:02:03'"
	case 'a':
		return sized(mysql.MYSQL_TYPE_VAR_STRING, "ABC"), "'ABC'"
	case '0':
		return param{kind: mysql.MYSQL_TYPE_NULL}, "NULL"
	}
	return g.value(pick(g, []byte("nufdath0")...))
}

func integer(n int64) (param, string) {
	return param{kind: mysql.MYSQL_TYPE_LONGLONG, data: eightBytes(uint64(n))}, fmt.Sprint(n)
}

func eightBytes(n uint64) string { return string(binary.LittleEndian.AppendUint64(nil, n)) }

func sized(kind byte, data string) param {
	return param{kind: kind, data: string(mysql.PutLengthEncodedString([]byte(data)))}
}
