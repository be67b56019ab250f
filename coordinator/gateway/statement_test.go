package gateway_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

var scripts = map[string]string{
	"routing": `
		SELECT a.balance FROM b.account a WHERE a.id = 1 => 100
		SELECT b.account.id FROM b.account, b.note WHERE FALSE
		SELECT 1 FROM account JOIN b.account x => error 1235
		SELECT 1 FROM mysql.user => error 1049
		SELECT * FROM _lockstep_shard => error 1235
		SELECT * FROM nothing => error 1146
		SHOW ERRORS => Error,1146,Table 'a.nothing' doesn't exist
		SELECT FROM => error 1064
		SELEKT 1 => error 1064
		SELECT 1; SELECT 2 => error 1064
		USE c => error 1049
		USE b
		SELECT DATABASE(), CONCAT(SCHEMA(), '!'), USER() => b,b!,app@127.0.0.1
		SELECT /*!40001 SQL_NO_CACHE */ id /*!99999 , 1 */ FROM account FOR UPDATE SKIP LOCKED => 1;2`,
	"ids": `
		SELECT @@lockstep_transaction_id => NULL
		SET lockstep_transaction_id = 'early' => error 1235
		BEGIN
		SET lockstep_transaction_id = 'once'
		SELECT @@lockstep_transaction_id => once
		UPDATE account SET balance = 1
		COMMIT
		BEGIN
		SET @@lockstep_transaction_id = 'once'
		UPDATE b.account SET balance = 2
		COMMIT => error 1062
		SELECT balance FROM b.account => 100;100
		SHOW TRANSACTION STATUS FOR 'never' => never,unknown,,
		SHOW UNRESOLVED TRANSACTIONS`,
	"modes": `
		SET transaction_mode = 'other' => error 1231
		SET transaction_mode = 'SINGLE'
		BEGIN
		SELECT 1 + 1, NOW() > 0, LENGTH(UUID()) > 0 => 2,1,1
		SELECT id FROM b.account => 1;2
		SELECT id FROM account => error 1235
		COMMIT
		SET transaction_mode = onephase
		SELECT id FROM b.account => error 1235
		SET transaction_mode = DEFAULT
		SELECT @@transaction_mode, @@transaction_isolation => twopc,SERIALIZABLE`,
	"read-only": `
		START TRANSACTION READ ONLY, WITH CONSISTENT SNAPSHOT
		SET TRANSACTION READ WRITE => error 1568
		DELETE FROM account => error 1792
		COMMIT AND CHAIN
		DELETE FROM b.account => error 1792
		ROLLBACK
		SET TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY
		DELETE FROM note => error 1792
		DELETE FROM note
		SET SESSION transaction_read_only = ON
		DELETE FROM note => error 1792
		DROP TABLE note => error 1792
		SELECT COUNT(*) FROM account => 2`,
	"settings": `
		SET time_zone = 'nowhere' => error 1298
		SET no_such_thing = 1 => error 1193
		SET GLOBAL time_zone = '+01:00' => error 1235
		SET sql_log_bin = 0 => error 1235
		SET NAMES gbk => error 1235
		SET time_zone = '+03:00', @n = (SELECT MAX(id) FROM b.account), @s := 'x'
		SELECT FROM_UNIXTIME(0), @@time_zone, @n - 5, @s, @unset FROM account LIMIT 1 => 1970-01-01 03:00:00,+03:00,-3,x,NULL
		SET sql_mode = CONCAT(@@sql_mode, ',ANSI,NO_BACKSLASH_ESCAPES')
		SELECT "id" || 'a\' FROM "b"."account" WHERE id = 1 => 1a\
		SET sql_mode = DEFAULT
		SELECT "id" => id
		SHOW VARIABLES LIKE 'autocommit' => autocommit,ON
		SET NAMES latin1
		` + "INSERT INTO note (body, data) VALUES ('\xe9\x80', '\xe9\x81')\nSELECT body, HEX(body), HEX(data) FROM note => \xe9\x80,C3A9E282AC,E981" + `
		SET NAMES utf8mb4
		` + "SELECT body, HEX('\xff\\0'), HEX(_binary'\xfe') FROM note => é€,FF00,FE",
	"bytes in a variable": "SET @v = 'a\xff'\nSELECT HEX(@v) FROM b.account LIMIT 1 => 61FF",
	"schema": `
		SHOW DATABASES LIKE 'b' => b
		SHOW TABLES FROM b => account;note
		SHOW FULL TABLES WHERE Tables_in_a = 'note' => note,BASE TABLE
		SHOW COLUMNS FROM _lockstep_shard => error 1235
		SHOW COLUMNS FROM account WHERE (SELECT 1 FROM _lockstep_shard) => error 1235
		SHOW COLUMNS FROM account FROM mysql => error 1049
		SHOW TABLE STATUS LIKE '\_%'
		SHOW BINARY LOGS => error 1235
		EXPLAIN SELECT * FROM _lockstep_shard => error 1235
		SELECT table_schema, table_name FROM information_schema.tables t WHERE t.table_schema = 'b' ORDER BY 2 => b,account;b,note
		SELECT table_schema, COUNT(*) FROM information_schema.tables WHERE table_type = 'BASE TABLE' GROUP BY 1 ORDER BY 1 => a,2;b,2
		SELECT schema_name FROM information_schema.schemata ORDER BY 1 => a;b;information_schema
		SELECT 1 FROM information_schema.processlist => error 1235
		SELECT id FROM information_schema.tables, account WHERE table_name = 'note' AND table_schema = 'b' ORDER BY 1 => 1;2`,
	"ddl": `
		CREATE TABLE b.extra (id INT PRIMARY KEY, a INT, FOREIGN KEY (a) REFERENCES b.account (id) ON DELETE CASCADE) /*! ENGINE = innodb */
		CREATE INDEX k ON b.extra (a, id)
		CREATE VIEW b.rich AS SELECT a.id FROM b.account a
		INSERT INTO b.extra SELECT id, id FROM b.rich
		ALTER TABLE b.extra ADD c INT DEFAULT 7, RENAME TO b.more
		SELECT c FROM b.more => 7;7
		TRUNCATE b.more
		DROP TABLE IF EXISTS b.more, note => error 1235
		DROP TABLE b.more
		CREATE TABLE m (id INT) ENGINE=MyISAM => error 1235
		CREATE TABLE m SELECT * FROM account
		SELECT COUNT(*) FROM m => 2
		CREATE DATABASE a => error 1007
		CREATE DATABASE IF NOT EXISTS a
		DROP TABLE _lockstep_shard => error 1235
		DROP DATABASE a => error 1235
		BEGIN
		UPDATE account SET balance = 1
		UPDATE b.account SET balance = 2
		DROP TABLE note
		ROLLBACK
		SELECT SUM(balance) FROM account => 2
		SELECT SUM(balance) FROM b.account => 4`,
}

func TestStatements(t *testing.T) {
	for name, script := range scripts {
		t.Run(name, func(t *testing.T) { connect(t, start(t, bank, nil).GatewayDSN("a")).play(script) })
	}
}

func TestSettingsStayWithTheirClient(t *testing.T) {
	cluster := start(t, bank, nil)
	one, other := connect(t, cluster.GatewayDSN("a")), connect(t, cluster.GatewayDSN(""))
	const probe = "SELECT FROM_UNIXTIME(0), 1 / 3 FROM a.account"
	before := other.ask(probe)
	one.play("SET time_zone = '+05:45', div_precision_increment = 9\nSET time_zone = 'x' => error 1298\nSHOW TABLES => account;note")
	assert.NotEqual(t, before, one.ask(probe))
	assert.Equal(t, before, other.ask(probe))
	other.play("SELECT 1 FROM account => error 1046\nWITH c AS (SELECT 5) SELECT * FROM c => 5")
}
