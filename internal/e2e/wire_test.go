package e2e

import (
	"fmt"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/node"
	"github.com/lockstep/lockstep/testenv"
)

func (b *bank) nats() *nats.Conn {
	nc, err := b.Connect()
	require.NoError(b.t, err)
	return nc
}

func (b *bank) request(nc *nats.Conn, subject, body string) string {
	b.t.Helper()
	reply, err := nc.RequestWithContext(b.ctx, subject, []byte(body))
	require.NoError(b.t, err)
	return string(reply.Data)
}

func (b *bank) next(sub *nats.Subscription) string {
	b.t.Helper()
	m, err := sub.NextMsgWithContext(b.ctx)
	require.NoError(b.t, err)
	return string(m.Data)
}

func order(id string, amount int) string {
	return fmt.Sprintf(`{"id": %q, "statements": [
  {"shard": "a", "sql": "UPDATE account SET balance = balance - ? WHERE id = ? AND balance >= ?", "args": [%d, 1, %[2]d], "expect_rows": 1},
  {"shard": "b", "sql": "UPDATE account SET balance = balance + ? WHERE id = ?", "args": [%[2]d, 1], "expect_rows": 1}]}`, id, amount)
}

func TestSubjects(t *testing.T) {
	t.Parallel()
	b := newBank(t, true)
	nc := b.nats()
	outcomes, err := nc.SubscribeSync("lockstep.outcome.*")
	require.NoError(t, err)

	const committed = `{"id": "order-1042", "state": "committed", "results": [{"rows_affected": 1}, {"rows_affected": 1}]}`
	assert.JSONEq(t, committed, b.request(nc, "lockstep.submit", order("order-1042", 30)))
	assert.JSONEq(t, committed, b.next(outcomes))
	assert.JSONEq(t, committed, b.request(nc, "lockstep.status", `{"id": "order-1042"}`))
	assert.JSONEq(t, `{"id": "nobody", "state": "unknown"}`, b.request(nc, "lockstep.status", `{"id": "nobody"}`))

	js, err := jetstream.New(nc)
	require.NoError(t, err)
	_, err = js.Publish(b.ctx, "lockstep.intents", []byte(order("order-1043", 71)))
	require.NoError(t, err)
	assert.JSONEq(t, `{"id": "order-1043", "state": "aborted", "error":
		{"code": "expect_rows", "shard": "a", "statement": 0, "message": "matched 0 rows, expected 1"}}`, b.next(outcomes))

	assert.JSONEq(t, `{"id": "read", "state": "committed", "results": [{"rows_affected": 1, "columns": ["balance"], "rows": [[70]]}]}`,
		b.request(nc, "lockstep.submit", `{"id": "read", "statements": [{"shard": "a", "sql": "SELECT balance FROM account WHERE id = 1"}]}`))
	assert.JSONEq(t, `{"id": "read", "state": "committed", "results": [{"rows_affected": 1}]}`, b.next(outcomes))
}

func TestPublishedIntentsOutliveTheCoordinator(t *testing.T) {
	t.Parallel()
	b := openBank(t, testenv.Options{Shards: sharedShards(t, 2, true, ""), Idle: true})
	require.NoError(t, b.Run(node.Roles{Server: true, Shards: []string{"a", "b"}}).WaitReady(b.ctx))
	first := b.Run(node.Roles{Coordinator: true})
	require.NoError(t, first.WaitReady(b.ctx))
	require.NoError(t, first.Stop())
	b.connect()
	for i := range 100 {
		_, err := b.client.Enqueue(b.ctx, transfer(fmt.Sprint("t", i%50), 1, 1))
		require.NoError(t, err)
	}
	b.requireMoved(1, 0)

	b.Run(node.Roles{Coordinator: true})
	b.Run(node.Roles{Coordinator: true})
	admin, err := b.ConnectAdmin()
	require.NoError(t, err)
	js, err := jetstream.New(admin)
	require.NoError(t, err)
	b.until("the stream of intents is empty", func() bool {
		stream, err := js.Stream(b.ctx, "lockstep_intents")
		return err == nil && stream.CachedInfo().State.Msgs == 0
	})
	b.requireMoved(1, 50)
}

func TestValuesAreExact(t *testing.T) {
	t.Parallel()
	b := openBank(t, testenv.Options{Shards: sharedShards(t, 1, true, `
CREATE TABLE v (id BIGINT UNSIGNED PRIMARY KEY, edge BIGINT, padded INT(6) ZEROFILL, money DECIMAL(40,20), f DOUBLE, yes BOOL,
  t TEXT, raw VARBINARY(8), bits BIT(9), at DATETIME(6), e ENUM('x','y'), nothing INT);`)})
	nc := b.nats()
	assert.Equal(t, `{"id":"v","state":"committed","results":[{"rows_affected":1},{"rows_affected":1,`+
		`"columns":["id","edge","padded","money","f","yes","t","raw","bits","at","e","nothing"],`+
		`"rows":[["18446744073709551615",-9007199254740992,42,"12345678901234567890.10000000000000000001",0.25,1,`+
		`"😀 '; DROP TABLE v; -- \\ ?",{"base64":"AP8n"},{"base64":"AQE="},"2026-01-02 03:04:05.004500","y",null]]},`+
		`{"rows_affected":0,"columns":["id"],"rows":[]}]}`,
		b.request(nc, "lockstep.submit", `{"id": "v", "statements": [
{"shard": "a", "sql": "INSERT INTO v VALUES (?,?,?,?,?,?,?,?,?,?,?,?)", "args": [18446744073709551615, -9007199254740992, 42,
 12345678901234567890.10000000000000000001, 0.25, true, "😀 '; DROP TABLE v; -- \\ ?", {"base64": "AP8n"}, 257, "2026-01-02 03:04:05.0045", "y", null]},
{"shard": "a", "sql": "SELECT * FROM v"}, {"shard": "a", "sql": "SELECT id FROM v WHERE id = 1"}]}`))
}

func TestBadRequestsAreRejectedAndUseNoID(t *testing.T) {
	t.Parallel()
	b := openBank(t, testenv.Options{Shards: sharedShards(t, 2, true, `
CREATE TABLE flat (id INT) ENGINE = MyISAM; CREATE VIEW veil AS SELECT * FROM flat;`)})
	for sql, cause := range map[string]string{
		"COMMIT":                           "COMMIT",
		"SELECT @x":                        "variable",
		"SELECT * FROM mysql.user":         "mysql",
		"INSERT INTO flat VALUES (1)":      "MyISAM",
		"INSERT INTO veil VALUES (1)":      "MyISAM",
		"DELETE FROM _lockstep_outcomes":   "_lockstep_outcomes",
		"SELECT * FROM missing":            "missing",
		"UPDATE note SET body = UUID()":    "UUID",
		"SELECT 1; DELETE FROM account":    "several",
		"SELECT * FROM account WHERE id=?": "arguments",
	} {
		outcomes := b.together(transfer("", 1, 1), lockstep.NewIntent("bad", credit("a", 1, 1), lockstep.SQL("b", sql)), transfer("", 1, 1))
		require.Equal(t, lockstep.Rejected, outcomes[1].State, sql)
		assert.Equal(t, events.CodeInvalid, outcomes[1].Error.Code, sql)
		assert.Regexp(t, "(?i)^statement 1: .*"+cause, outcomes[1].Error.Message)
	}
	b.requireMoved(1, 20)
	assert.Contains(t, b.outcome(lockstep.NewIntent("bad", credit("z", 1, 1))).Error.Message, `no shard "z"`)
	nc := b.nats()
	for _, body := range []string{"", "{", "[]", `{"id": "bad", "statement": []}`, "\x00\xff"} {
		assert.Contains(t, b.request(nc, "lockstep.submit", body), `"state":"rejected"`)
		assert.Contains(t, b.request(nc, "lockstep.status", body), `"state":"rejected"`)
	}
	b.commit(transfer("bad", 1, 1))
}
