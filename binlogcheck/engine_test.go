package binlogcheck_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/binlogcheck"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

// busyBank is the real engine under transfers. Shard a prepares by its redo log, and b with XA.
type busyBank struct {
	*rig
	client   *lockstep.Client
	accounts int
	path     string
	answers  *binlogcheck.HistoryWriter
	sent     atomic.Int64
}

func newBusyBank(t testing.TB, server *mysqld.Server, accounts, balance int) *busyBank {
	rows := make([]string, accounts)
	for i := range rows {
		rows[i] = fmt.Sprintf("(%d, %d)", i, balance)
	}
	script := "CREATE TABLE account (id INT PRIMARY KEY, balance BIGINT NOT NULL); INSERT INTO account VALUES " + strings.Join(rows, ",")
	cluster := testenv.New(t, testenv.Options{Shards: []testenv.Shard{
		{Name: "a", Script: script, SoleWriter: true, Server: server}, {Name: "b", Script: script, Server: mysqld.Shared(t)},
	}})
	b := &busyBank{rig: &rig{Assertions: require.New(t), t: t, cfg: cluster.Config}, accounts: accounts}
	var err error
	b.nc, err = cluster.ConnectAdmin()
	b.NoError(err)
	b.client, err = cluster.Client()
	b.NoError(err)
	b.path = filepath.Join(t.TempDir(), "history.jsonl")
	file, err := os.Create(b.path)
	b.NoError(err)
	t.Cleanup(func() { file.Close() })
	b.answers = binlogcheck.NewHistoryWriter(file)
	return b
}

// load sends transfers for as long as more says so. wait also flushes the history.
func (b *busyBank) load(clients int, more func(sent int64) bool) (wait func()) {
	var wg sync.WaitGroup
	for i := range clients {
		random := rand.New(rand.NewPCG(uint64(i), 0))
		wg.Go(func() {
			for ok := true; ok && more(b.sent.Add(1)); {
				ok = b.transfer(random)
			}
		})
	}
	return func() {
		wg.Wait()
		b.NoError(b.answers.Flush())
	}
}

func (b *busyBank) transfer(random *rand.Rand) bool {
	var in lockstep.Intent
	var changes []binlogcheck.Change
	amount := (1 + random.IntN(50)) * (1 - 2*random.IntN(2))
	for _, shard := range []string{"a", "b"} {
		account, add := lockstep.Int(random.IntN(b.accounts)), lockstep.Int(amount)
		in.Statements = append(in.Statements,
			lockstep.SQL(shard, "UPDATE account SET balance = balance + ? WHERE id = ? AND balance + ? >= 0", add, account, add).Expect(1))
		changes = append(changes, binlogcheck.Change{
			Shard: shard, Table: "account", Kind: binlogcheck.Update, Key: binlogcheck.Columns{"id": account}, Add: binlogcheck.Columns{"balance": add},
		})
		amount = -amount
	}
	ctx, cancel := context.WithTimeout(b.t.Context(), time.Minute)
	defer cancel()
	outcome, _ := b.client.Submit(ctx, in)
	return assert.NoError(b.t, ctx.Err()) && assert.NoError(b.t, b.answers.Write(binlogcheck.Answer{Outcome: outcome, Changes: changes}))
}

func TestTheEnginePassesUnderLoadAndThroughACrash(t *testing.T) {
	server := ownServer(t)
	b := newBusyBank(t, server, 20, 100)
	next, stop := b.follow()
	var done atomic.Bool
	wait := b.load(16, func(int64) bool { return !done.Load() })
	for i := range 3 {
		sent := b.sent.Load()
		next(func(p binlogcheck.Progress) bool { return p.Transactions > int(sent)+100 })
		b.expect(b.check(), binlogcheck.Pass)
		if i == 0 {
			b.NoError(server.Restart(t.Context()))
		}
	}
	done.Store(true)
	wait()
	b.expect(stop(), binlogcheck.Pass)
	report := b.checkWith(binlogcheck.Options{History: b.path})
	b.expect(report, binlogcheck.Pass)
	b.Positive(report.Log.Aborted)
	b.Equal(report.Log.Committed+report.Log.Aborted, report.History.Answers)
	b.Equal(2*report.Log.Committed, report.History.Changes)
	b.Zero(report.Shards[0].XAGroups)
	b.Positive(report.Shards[1].XAGroups)
}

var transfers = flag.Int64("transfers", 200_000, "how many transfers BenchmarkCheck commits")

func BenchmarkCheck(b *testing.B) {
	bank := newBusyBank(b, ownServer(b), 100_000, 1_000_000)
	began := time.Now()
	bank.load(1024, func(sent int64) bool { return sent <= *transfers })()
	committing := time.Since(began)
	for name, opts := range map[string]binlogcheck.Options{"plain": {}, "history": {History: bank.path}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				report, err := binlogcheck.Run(b.Context(), bank.cfg, bank.nc, opts)
				require.NoError(b, err)
				require.Equal(b, binlogcheck.Pass, report.Verdict, text(report))
			}
			checking := b.Elapsed().Seconds() / float64(b.N)
			b.ReportMetric(float64(*transfers)/checking, "txn/s")
			b.ReportMetric(committing.Seconds()/checking, "x-commit-rate")
		})
	}
}
