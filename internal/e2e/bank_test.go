package e2e

import (
	"context"
	"database/sql"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/internal/leak"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

func TestMain(m *testing.M) { mysqld.Main(leak.Check(m)) }

// patience only keeps a test that hangs from hanging for ever.
const patience = 60 * time.Second

const (
	accounts       = 10
	openingBalance = 100
	bankScript     = `
CREATE TABLE account (id INT PRIMARY KEY, balance BIGINT NOT NULL CHECK (balance >= 0));
INSERT INTO account VALUES (0,100),(1,100),(2,100),(3,100),(4,100),(5,100),(6,100),(7,100),(8,100),(9,100);
CREATE TABLE note (id BIGINT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(64) UNIQUE, body LONGTEXT);`
)

// bank is a cluster whose shards all have bankScript.
type bank struct {
	*testenv.Cluster
	t      *testing.T
	ctx    context.Context
	client *lockstep.Client
}

// eachWay runs a test with the redo log alone, and with XA.
func eachWay(t *testing.T, test func(t *testing.T, soleWriter bool)) {
	t.Parallel()
	for name, soleWriter := range map[string]bool{"redo": true, "xa": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, soleWriter)
		})
	}
}

// sharedShards describes shards a, b, … as schemas of the shared server.
func sharedShards(t *testing.T, count int, soleWriter bool, script string) []testenv.Shard {
	shards := make([]testenv.Shard, count)
	for i := range shards {
		shards[i] = testenv.Shard{Name: string(rune('a' + i)), Script: bankScript + script, SoleWriter: soleWriter, Server: mysqld.Shared(t)}
	}
	return shards
}

func newBank(t *testing.T, soleWriter bool) *bank {
	return openBank(t, testenv.Options{Shards: sharedShards(t, 2, soleWriter, "")})
}

func openBank(t *testing.T, opts testenv.Options) *bank {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	b := &bank{Cluster: testenv.New(t, opts), t: t, ctx: ctx}
	if !opts.Idle {
		b.connect()
	}
	return b
}

func (b *bank) connect() {
	var err error
	b.client, err = b.Client()
	require.NoError(b.t, err)
}

func debit(shard string, account, amount int) lockstep.Statement {
	return lockstep.SQL(shard, "UPDATE account SET balance = balance - ? WHERE id = ? AND balance >= ?",
		lockstep.Int(amount), lockstep.Int(account), lockstep.Int(amount)).Expect(1)
}

func credit(shard string, account, amount int) lockstep.Statement {
	return lockstep.SQL(shard, "UPDATE account SET balance = balance + ? WHERE id = ?", lockstep.Int(amount), lockstep.Int(account)).Expect(1)
}

// transfer moves an amount from an account of shard a to the same one of b.
func transfer(id string, account, amount int) lockstep.Intent {
	return lockstep.NewIntent(id, debit("a", account, amount), credit("b", account, amount))
}

// outcome gives the final answer, whatever it is.
func (b *bank) outcome(in lockstep.Intent) lockstep.Outcome {
	b.t.Helper()
	return b.wait(b.client.Start(b.ctx, in))
}

func (b *bank) wait(call *lockstep.Call) lockstep.Outcome {
	b.t.Helper()
	outcome, err := call.Wait()
	require.NotEqual(b.t, lockstep.Pending, outcome.State, "%v", err)
	return outcome
}

func (b *bank) commit(in lockstep.Intent) lockstep.Outcome {
	b.t.Helper()
	outcome, err := b.client.Submit(b.ctx, in)
	require.NoError(b.t, err)
	return outcome
}

func (b *bank) run(statements ...lockstep.Statement) lockstep.Outcome {
	b.t.Helper()
	return b.commit(lockstep.NewIntent("", statements...))
}

// together sends intents at once, so that they share groups.
func (b *bank) together(intents ...lockstep.Intent) []lockstep.Outcome {
	b.t.Helper()
	calls, outcomes := make([]*lockstep.Call, len(intents)), make([]lockstep.Outcome, len(intents))
	for i, in := range intents {
		calls[i] = b.client.Start(b.ctx, in)
	}
	for i, call := range calls {
		outcomes[i] = b.wait(call)
	}
	return outcomes
}

func (b *bank) status(id string) lockstep.Outcome {
	b.t.Helper()
	outcome, err := b.client.Status(b.ctx, id)
	require.NoError(b.t, err)
	return outcome
}

// text reads one value from a shard directly.
func (b *bank) text(shard, query string) (value string) {
	b.t.Helper()
	require.NoError(b.t, b.DB(shard).QueryRowContext(b.ctx, query).Scan(&value))
	return value
}

func (b *bank) number(shard, query string) (value int) {
	b.t.Helper()
	require.NoError(b.t, b.DB(shard).QueryRowContext(b.ctx, query).Scan(&value))
	return value
}

func (b *bank) exec(shard, sql string) {
	b.t.Helper()
	_, err := b.DB(shard).ExecContext(b.ctx, sql)
	require.NoError(b.t, err)
}

func (b *bank) balance(shard string, account int) int {
	b.t.Helper()
	return b.number(shard, fmt.Sprint("SELECT balance FROM account WHERE id = ", account))
}

// requireMoved checks that transfers have moved an amount of an account, in all.
func (b *bank) requireMoved(account, amount int) {
	b.t.Helper()
	require.Equal(b.t, [2]int{openingBalance - amount, openingBalance + amount}, [2]int{b.balance("a", account), b.balance("b", account)})
}

// until waits for a condition.
func (b *bank) until(what string, holds func() bool) {
	b.t.Helper()
	for !holds() {
		require.NoError(b.t, b.ctx.Err(), "waiting until %s", what)
		time.Sleep(5 * time.Millisecond)
	}
}

func (b *bank) restart() {
	b.t.Helper()
	require.NoError(b.t, b.Stop())
	require.NoError(b.t, b.Serve(b.ctx))
}

// requireNoLocks waits until every account of a shard can be locked.
func (b *bank) requireNoLocks(shard string) {
	b.t.Helper()
	b.until("no lock is left", func() bool {
		_, err := b.DB(shard).ExecContext(b.ctx, "SELECT * FROM account FOR UPDATE NOWAIT")
		return err == nil
	})
}

// lock takes an account's lock as another program would, until the transaction ends.
func (b *bank) lock(shard string, account int) *sql.Tx {
	b.t.Helper()
	tx, err := b.DB(shard).BeginTx(b.ctx, nil)
	require.NoError(b.t, err)
	_, err = tx.Exec(fmt.Sprintf("SELECT * FROM account WHERE id = %d FOR UPDATE", account))
	require.NoError(b.t, err)
	return tx
}
