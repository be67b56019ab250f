package gateway_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lockstep/lockstep/testenv/mysqld"
)

// A statement that does not parse commits nothing. One that fails later has committed.
const committingStatements = `ALTER TABLE account ADD COLUMN
	DROP TABLE note note
	CREATE INDEX IF NOT EXISTS i ON account (id)
	CREATE TABLE t1 (id INT, rank INT)
	CREATE TABLE t2 (c VARCHAR(3) CHARSET nope)
	CREATE TABLE t3 (c VARCHAR(3) COLLATE nope)
	CREATE TABLE t4 (c DECIMAL(99, 2))
	CREATE TABLE t5 (c INT, c INT)
	CREATE TABLE t6 SELECT * FROM nothing
	CREATE TABLE t7 SELECT nothing FROM note
	CREATE TABLE t8 SELECT @unset IS NULL AS c, id FROM account
	CREATE TABLE t9 LIKE nothing
	CREATE TABLE t10 LIKE account
	CREATE TABLE account (id INT)
	ALTER TABLE nothing ADD c INT
	ALTER TABLE note ADD c INT, ALGORITHM = nope
	ALTER TABLE account ADD INDEX (balance)
	RENAME TABLE note TO
	TRUNCATE note note
	TRUNCATE note
	CREATE VIEW v1 AS SELECT FROM note
	CREATE VIEW v2 AS SELECT id FROM note
	ALTER VIEW v2 AS SELECT 1
	CREATE PROCEDURE p1() BEGIN SELECT 1 END
	CREATE PROCEDURE p2() BEGIN LEAVE nowhere; END
	CREATE PROCEDURE p3() SELECT 1
	DROP PROCEDURE p3
	CREATE TRIGGER g1 BEFORE INSERT ON note FOR EACH ROW SET NEW.body =
	ANALYZE TABLE note note
	CHECK TABLE note note
	DROP TABLE nothing`

func TestDDLCommitsOnlyWhereMySQLDoes(t *testing.T) {
	server := mysqld.Shared(t)
	cluster := start(t, bank, nil)
	for _, shard := range []string{"a", "b"} {
		plain, gateway := connect(t, server.DSN(server.Schema(t, bank))), connect(t, cluster.GatewayDSN(shard))
		for i, statement := range strings.Split(committingStatements, "\n\t") {
			// try tells the statement's answer, and which of the writes around it outlast a ROLLBACK.
			try := func(c client) []string {
				c.play(fmt.Sprintf("BEGIN\nUPDATE account SET balance = %d WHERE id = 1", i))
				answer := c.ask(statement)
				c.play(fmt.Sprintf("UPDATE account SET balance = %d WHERE id = 2\nROLLBACK", i))
				return []string{answer, c.ask("SELECT balance FROM account ORDER BY id")}
			}
			assert.Equal(t, try(plain), try(gateway), "%s on %s", statement, shard)
		}
	}
}

func TestDDLThatDoesNotParseLeavesOtherShardsUncommitted(t *testing.T) {
	connect(t, start(t, bank, nil).GatewayDSN("a")).play(`
		BEGIN
		UPDATE b.account SET balance = 1
		ALTER TABLE note ADD COLUMN => error 1064
		ROLLBACK
		SELECT balance FROM b.account => 100;100`)
}
