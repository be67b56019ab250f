package gateway_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/packet"
	driver "github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

// waitsFor checks that a statement ends only once release has been called.
func (c client) waitsFor(query string, release func()) {
	c.t.Helper()
	ended := make(chan error, 1)
	go func() { _, _, err := c.read(context.Background(), query); ended <- err }()
	select {
	case err := <-ended:
		c.t.Fatalf("%q did not wait (%v)", query, err)
	case <-time.After(150 * time.Millisecond):
	}
	release()
	require.NoError(c.t, <-ended, query)
}

func TestNamedLocks(t *testing.T) {
	cluster := start(t, bank, nil)
	one, other := connect(t, cluster.GatewayDSN("a")), connect(t, cluster.GatewayDSN("b"))
	one.play(`
		SELECT GET_LOCK('job', 0), GET_LOCK('job', 0) => 1,1
		BEGIN
		UPDATE b.account SET balance = 0
		SELECT GET_LOCK('more', 0) => 1
		ROLLBACK
		SELECT IS_USED_LOCK('job') = CONNECTION_ID() => 1
		SELECT GET_LOCK('x', 0) FROM account => error 1235`)
	other.play("SELECT GET_LOCK('job', 0), IS_FREE_LOCK('more'), RELEASE_LOCK('job'), RELEASE_LOCK('none') => 0,0,0,NULL")
	other.waitsFor("SELECT GET_LOCK('job', 30)", func() { one.play("SELECT RELEASE_ALL_LOCKS() => 3") })
	one.waitsFor("SELECT GET_LOCK('job', 30)", func() { other.Close() })
	one.play("SELECT RELEASE_LOCK('job') => 1")
}

func TestLockTables(t *testing.T) {
	cluster := start(t, bank, nil)
	one, other := connect(t, cluster.GatewayDSN("a")), connect(t, cluster.GatewayDSN("a"))
	unlock := func() { one.play("UNLOCK TABLES") }
	one.play(`
		LOCK TABLES nothing READ => error 1146
		LOCK TABLES account READ, b.account WRITE
		UPDATE b.account SET balance = 1
		UPDATE account SET balance = 1 => error 1099
		SELECT * FROM note => error 1100`)
	other.play("SELECT COUNT(*) FROM account => 2\nDELETE FROM note")
	other.waitsFor("SELECT * FROM b.account", unlock)
	one.play("LOCK TABLES account READ")
	other.waitsFor("UPDATE account SET balance = 2", func() { one.play("BEGIN\nCOMMIT") })
	one.play("FLUSH TABLES\nFLUSH TABLES account, b.note\nFLUSH TABLES WITH READ LOCK\nDELETE FROM note => error 1223")
	other.play("SELECT COUNT(*) FROM b.account => 2")
	other.waitsFor("DELETE FROM b.note", unlock)
	one.play("FLUSH TABLES b.note WITH READ LOCK")
	other.waitsFor("DELETE FROM b.note", func() { one.Close() })
}

func TestLoadData(t *testing.T) {
	driver.RegisterReaderHandler("rows", func() io.Reader { return strings.NewReader("3\t30\n4\t40\n") })
	connect(t, start(t, bank, nil).GatewayDSN("a")).play(`
		BEGIN
		LOAD DATA LOCAL INFILE 'Reader::rows' INTO TABLE account
		LOAD DATA LOCAL INFILE 'Reader::rows' INTO TABLE b.account (id, @n) SET balance = 2 * @n
		COMMIT
		SELECT SUM(balance) FROM account => 270
		SELECT SUM(balance), @n FROM b.account => 340,40
		LOAD DATA LOCAL INFILE 'Reader::rows' INTO TABLE nothing => error 1146
		LOAD DATA INFILE 'rows' INTO TABLE account => error 1235`)
}

func TestStoredCode(t *testing.T) {
	connect(t, start(t, bank, nil).GatewayDSN("a")).play(`
		CREATE DEFINER = 'root'@'localhost' FUNCTION b.fee(n INT) RETURNS INT DETERMINISTIC BEGIN DECLARE x INT; SET x = n; RETURN x + 1; END
		CREATE TRIGGER b.noted AFTER UPDATE ON b.account FOR EACH ROW BEGIN INSERT INTO note (body) VALUES (@who); SET @last = NEW.id; END
		CREATE PROCEDURE b.pay(n INT) BEGIN START TRANSACTION; UPDATE account SET balance = fee(n) WHERE id = 2; COMMIT; END
		SET @who = 'me'
		CALL b.pay(6)
		SELECT body, @last, balance FROM b.note, b.account WHERE account.id = 2 => me,2,7
		BEGIN
		CALL b.pay(1) => error 1235
		ROLLBACK
		DROP TRIGGER b.noted
		DROP FUNCTION b.fee
		CALL b.pay(1) => error 1305
		DROP PROCEDURE b.pay
		SELECT COUNT(*) FROM information_schema.routines => 0`)
}

func TestReports(t *testing.T) {
	cluster := start(t, bank, nil)
	c := connect(t, cluster.GatewayDSN("a"))
	c.play(`
		SELECT SQL_CALC_FOUND_ROWS id FROM b.account ORDER BY id LIMIT 1 => 1
		SELECT FOUND_ROWS() => 2`)
	assert.Regexp(t, `^b\.account,\d+;b\.note,0$`, c.ask("CHECKSUM TABLE b.account, b.note"))
	assert.Contains(t, c.ask("SHOW FULL PROCESSLIST"), "SHOW FULL PROCESSLIST")
	if !mysqld.Shared(t).MariaDB() {
		assert.Contains(t, c.ask("EXPLAIN ANALYZE SELECT * FROM b.account"), "actual time")
		c.play("SELECT /*+ SET_VAR(group_concat_max_len = 4) */ GROUP_CONCAT(balance) FROM b.account => 100,")
	}
}

func TestInformationSchemaNamesColumnsAsTheServerDoes(t *testing.T) {
	cluster := start(t, bank, nil)
	headings := func(dsn, shards string) (names []string) {
		columns, _, err := connect(t, dsn).read(t.Context(),
			"SELECT c.column_name, data_type AS data_type, extra e FROM information_schema.columns c WHERE table_schema "+shards)
		require.NoError(t, err)
		for _, column := range columns {
			names = append(names, column.Name())
		}
		return names
	}
	for _, shards := range []string{"= 'b'", "IN ('a', 'b')"} {
		assert.Equal(t, headings(mysqld.Shared(t).DSN(cluster.Shard("a").Schema), shards), headings(cluster.GatewayDSN("a"), shards))
	}
}

func TestCommentsReachTheServer(t *testing.T) {
	cluster := start(t, bank, nil)
	one, other := connect(t, cluster.GatewayDSN("a")), connect(t, cluster.GatewayDSN("a"))
	one.play("BEGIN\nUPDATE account SET balance = 0")
	other.waitsFor("DELETE /* trace=7 */ FROM account", func() {
		assert.Eventually(t, func() bool {
			const query = "SELECT 1 FROM information_schema.PROCESSLIST WHERE DB = DATABASE() AND INFO LIKE 'DELETE /* trace=7 */%'"
			return cluster.DB("a").QueryRow(query).Scan(new(int)) == nil
		}, replyTime, 5*time.Millisecond)
		one.play("ROLLBACK")
	})
}

func TestUserHasItsOwnIsolation(t *testing.T) {
	cluster := start(t, bank, func(c *testenv.Config) {
		user := c.Users[testenv.AppUser]
		user.Isolation = "READ-COMMITTED"
		c.Users[testenv.AppUser] = user
	})
	one, other := connect(t, cluster.GatewayDSN("a")), connect(t, cluster.GatewayDSN("a"))
	one.play("BEGIN\nSELECT COUNT(*), @@transaction_isolation FROM account => 2,READ-COMMITTED")
	other.play("DELETE FROM account")
	one.play("SELECT COUNT(*) FROM account => 0")
}

func TestEitherPluginLogsIn(t *testing.T) {
	cluster := start(t, bank, nil)
	password := []byte(cluster.Config.Users[testenv.AppUser].Password)
	for plugin, prove := range map[string]func(salt, password []byte) []byte{
		mysql.AUTH_NATIVE_PASSWORD: mysql.CalcNativePassword, mysql.AUTH_CACHING_SHA2_PASSWORD: mysql.CalcCachingSha2Password,
	} {
		socket, err := new(net.Dialer).DialContext(t.Context(), "tcp", cluster.Config.Gateway.Listen)
		require.NoError(t, err)
		t.Cleanup(func() { socket.Close() })
		conn := packet.NewConn(socket)
		greeting, err := conn.ReadPacket()
		require.NoError(t, err)
		_, rest, _ := bytes.Cut(greeting, []byte{0})
		proof := prove(slices.Concat(rest[4:12], rest[31:43]), password)
		hello := binary.LittleEndian.AppendUint32(make([]byte, 4), mysql.CLIENT_PROTOCOL_41|mysql.CLIENT_SECURE_CONNECTION|mysql.CLIENT_PLUGIN_AUTH)
		hello = fmt.Appendf(append(hello, make([]byte, 28)...), "%s\x00%c%s%s\x00", testenv.AppUser, len(proof), proof, plugin)
		require.NoError(t, conn.WritePacket(hello))
		reply, err := conn.ReadPacket()
		if plugin == mysql.AUTH_CACHING_SHA2_PASSWORD {
			require.Equal(t, []byte{mysql.MORE_DATE_HEADER, mysql.CACHE_SHA2_FAST_AUTH}, reply)
			reply, err = conn.ReadPacket()
		}
		require.NoError(t, err)
		assert.Equal(t, mysql.OK_HEADER, reply[0], plugin)
	}
}

func TestChangeUser(t *testing.T) {
	cluster := start(t, bank, nil)
	w := dialWire(t, cluster.GatewayDSN("a"), "utf8mb4_bin")
	require.False(t, failed(w.query("SET @v = 1; CREATE TEMPORARY TABLE b.scratch (n INT); DO GET_LOCK('mine', 0); BEGIN; DELETE FROM b.account")))
	require.NoError(t, w.ChangeUser(testenv.AdminUser, cluster.Config.Users[testenv.AdminUser].Password, "b"))
	assert.Contains(t, w.query("SELECT CONCAT_WS(' ', CURRENT_USER(), @v, COUNT(*)) FROM account"), `row "\tadmin@% 2"`)
	assert.Contains(t, w.query("SELECT IS_FREE_LOCK('mine')"), `row "\x011"`)
	assert.Contains(t, w.query("SELECT * FROM scratch")[0], "error 1146")
	assert.ErrorContains(t, w.ChangeUser(testenv.AppUser, "wrong", "a"), "1045")
}

func TestTooLargeAPacket(t *testing.T) {
	w := dialWire(t, start(t, bank, nil).GatewayDSN("a"), "utf8mb4_bin")
	w.send(mysql.COM_QUERY, "DO '", strings.Repeat("x", 64<<20), "'")
	assert.Contains(t, errorLine(w.next()), "error 1153")
}

func TestClientsLeaveNothingOnAConnection(t *testing.T) {
	cluster := start(t, bank+`
DELIMITER //
CREATE PROCEDURE litter() BEGIN SET @inner = 1, time_zone = '+04:00', foreign_key_checks = 0; END//
CREATE FUNCTION peek() RETURNS INT NO SQL RETURN @inner//`, nil)
	const probe = `SELECT @v, peek(), LAST_INSERT_ID(), @@time_zone, @@foreign_key_checks, @@sql_mode, @@collation_connection,
		YEAR(NOW()) > 2001, COUNT(*) FROM account`
	other := connect(t, cluster.GatewayDSN("a"))
	look := func() string {
		alone := other.ask(probe)
		other.play("BEGIN")
		defer other.play("COMMIT")
		return alone + other.ask(probe)
	}
	before := look()
	for _, litter := range lines(`
		SET @v = 1
		SELECT @v := id FROM account FOR UPDATE
		CALL litter
		INSERT INTO note () VALUES ()
		SET timestamp = 1000, sql_mode = 'ANSI', NAMES latin1
		CREATE TEMPORARY TABLE account (n INT)`) {
		one := connect(t, cluster.GatewayDSN("a"))
		require.NotContains(t, one.ask(litter), "error")
		one.play("DELETE FROM note\nSELECT * FROM note")
		assert.Equal(t, before, look(), litter)
		one.Close()
		assert.Equal(t, before, look(), litter)
	}
}
