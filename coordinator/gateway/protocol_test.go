package gateway_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	raw "github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/testenv"
)

func dialRaw(t *testing.T, c *testenv.Cluster) *raw.Conn {
	conn, err := raw.Connect(c.Config.Gateway.Listen, testenv.AppUser, c.Config.Users[testenv.AppUser].Password, "a")
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func command(t *testing.T, conn *raw.Conn, payload ...byte) {
	conn.ResetSequence()
	require.NoError(t, conn.WritePacket(append(make([]byte, 4), payload...)))
}

func TestLogin(t *testing.T) {
	cluster := start(t, bank, nil)
	dsn := cluster.GatewayDSN("a")
	for dsn, want := range map[string]string{
		strings.Replace(dsn, ":", ":x", 1): "error 1045", "x" + dsn: "error 1045", dsn + "x": "error 1049", dsn + "?collation=gbk_chinese_ci": "error 1235",
	} {
		_, err := dial(t, dsn)
		assert.Equal(t, want, errno(err))
	}
}

func TestTLSAndConnectionLimit(t *testing.T) {
	server := httptest.NewTLSServer(nil) // for its certificate
	server.Close()
	pair, dir := server.TLS.Certificates[0], t.TempDir()
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	require.NoError(t, err)
	for kind, der := range map[string][]byte{"CERTIFICATE": pair.Certificate[0], "PRIVATE KEY": key} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, kind), pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
	}
	cluster := start(t, bank, func(c *testenv.Config) {
		c.Gateway.TLS.Cert, c.Gateway.TLS.Key, c.Gateway.MaxConnections = filepath.Join(dir, "CERTIFICATE"), filepath.Join(dir, "PRIVATE KEY"), 2
	})
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	conn, err := raw.Connect(cluster.Config.Gateway.Listen, testenv.AppUser, cluster.Config.Users[testenv.AppUser].Password, "a", func(c *raw.Conn) error {
		c.SetTLSConfig(&tls.Config{RootCAs: roots, ServerName: "127.0.0.1"})
		return nil
	})
	require.NoError(t, err)
	defer conn.Close()

	_, err = dial(t, cluster.GatewayDSN("a"))
	assert.Equal(t, "error 3159", errno(err))
	var second client
	require.Eventually(t, func() bool {
		second, err = dial(t, cluster.GatewayDSN("a")+"?tls=skip-verify")
		return err == nil
	}, time.Minute, time.Millisecond)
	second.play("SELECT SLEEP(0.05) => 0\nSELECT id FROM account => 1;2") // long enough for its socket to be watched
	_, err = dial(t, cluster.GatewayDSN("a"))
	assert.Equal(t, "error 1040", errno(err))
}

func TestCommands(t *testing.T) {
	cluster := start(t, bank, nil)
	conn := dialRaw(t, cluster)
	fields, err := conn.FieldList("account", "")
	require.NoError(t, err)
	assert.Equal(t, "a.balance", string(fields[1].Schema)+"."+string(fields[1].Name))

	require.NoError(t, conn.Begin())
	_, err = conn.Execute("DELETE FROM account")
	require.NoError(t, err)
	assert.True(t, conn.IsInTransaction())
	command(t, conn, mysql.COM_RESET_CONNECTION)
	_, err = conn.ReadOKPacket()
	require.NoError(t, err)
	assert.False(t, conn.IsInTransaction())

	connect(t, cluster.GatewayDSN("a")+"?multiStatements=true").play(`
		SELECT COUNT(*) FROM account; DO 1; SELECT ';' /* ; */; => 2;;
		SELECT 1; SELECT nothing; DELETE FROM account => error 1054
		SELECT COUNT(*) FROM account => 2`)
}

func TestMalformedPackets(t *testing.T) {
	cluster := start(t, bank, nil)
	conn, random := dialRaw(t, cluster), rand.New(rand.NewPCG(1, 2))
	_, err := conn.Prepare("DO ?, ?")
	require.NoError(t, err)
	for range 300 {
		packet := []byte{mysql.COM_STMT_EXECUTE, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, byte(random.IntN(17)), 0, byte(245 + random.IntN(11)), 0}
		for range 12 {
			packet = append(packet, byte(random.IntN(1+random.IntN(256))))
		}
		command(t, conn, packet[:1+random.IntN(len(packet))]...)
		reply, err := conn.ReadPacket()
		require.NoError(t, err)
		require.Contains(t, []byte{mysql.OK_HEADER, mysql.ERR_HEADER}, reply[0])
	}
	assert.NoError(t, conn.Ping())
}

func TestLargeValues(t *testing.T) {
	cluster := start(t, bank, nil)
	c, data := connect(t, cluster.GatewayDSN("a")+"?maxAllowedPacket=1048576"), strings.Repeat("\xff\x00'", 1<<20)
	c.play("BEGIN\nDELETE FROM b.note")
	assert.Empty(t, c.ask("INSERT INTO note (data) VALUES (?)", data), "sent as long data")
	c.play("COMMIT")
	c = connect(t, cluster.GatewayDSN("a"))
	assert.True(t, strings.Repeat(data, 6) == c.ask("SELECT REPEAT(data, 6) FROM note"), "a row of two packets")
	assert.Empty(t, c.ask("INSERT INTO note (body) VALUES ('')"+strings.Repeat(", ('some forty letters of text, or a little less')", 20_000)))
	assert.Equal(t, 20_002, 1+strings.Count(c.ask("SELECT id, body FROM note"), ";"))
}

func awaitLockWaits(t *testing.T, cluster *testenv.Cluster, want int) {
	require.Eventually(t, func() bool {
		var n int
		err := cluster.DB("a").QueryRow("SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE DB = DATABASE() AND INFO LIKE 'UPDATE account%'").Scan(&n)
		return err == nil && n == want
	}, 30*time.Second, 5*time.Millisecond)
}

func TestWaitingClientIsStopped(t *testing.T) {
	cluster := start(t, bank, nil)
	dsn := cluster.GatewayDSN("a")
	connect(t, dsn).play("BEGIN\nUPDATE account SET balance = 0 WHERE id = 1")
	for _, how := range []string{"leave", "KILL QUERY", "KILL"} {
		waiter, other := connect(t, dsn), connect(t, dsn)
		id := waiter.ask("SELECT CONNECTION_ID()")
		waiter.play("BEGIN\nUPDATE b.account SET balance = 0")
		ctx, leave := context.WithCancel(t.Context())
		ended := make(chan error)
		go func() { _, err := waiter.ExecContext(ctx, "UPDATE account SET balance = 1"); ended <- err }()
		awaitLockWaits(t, cluster, 1)
		admin := testenv.AdminUser + ":" + cluster.Config.Users[testenv.AdminUser].Password + dsn[strings.IndexByte(dsn, '@'):]
		connect(t, admin).play("KILL " + id + " => error 1095")
		if how == "leave" {
			leave()
		} else {
			other.play(how + " " + id)
		}
		require.Error(t, <-ended)
		if leave(); how == "KILL QUERY" {
			waiter.play("COMMIT => error 1213")
		}
		other.play("SELECT balance FROM b.account FOR UPDATE => 100;100")
		awaitLockWaits(t, cluster, 0)
	}
}

func TestIdleTransactionIsRolledBack(t *testing.T) {
	cluster := start(t, bank, func(c *testenv.Config) { c.Gateway.IdleTime = 300 * time.Millisecond })
	idler, other := connect(t, cluster.GatewayDSN("a")), connect(t, cluster.GatewayDSN("a"))
	for _, next := range []string{"COMMIT", "UPDATE b.account SET balance = 0"} {
		idler.play("BEGIN\nUPDATE account SET balance = 0")
		other.play("SELECT balance FROM account FOR UPDATE => 100;100")
		idler.play(next + " => error 1213\nROLLBACK")
	}
}

func TestStopRollsBack(t *testing.T) {
	cluster := start(t, bank, nil)
	connect(t, cluster.GatewayDSN("a")).play("BEGIN\nDELETE FROM account\nDELETE FROM b.account")
	require.NoError(t, cluster.Stop())
	var n int
	require.NoError(t, cluster.DB("b").QueryRow("SELECT COUNT(*) FROM account FOR UPDATE NOWAIT").Scan(&n))
	assert.Equal(t, 2, n)
}
