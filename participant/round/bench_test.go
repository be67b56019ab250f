package round

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/projector"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

const bank = `CREATE TABLE account (id INT PRIMARY KEY, balance BIGINT NOT NULL);
CREATE TABLE ledger (seq BIGINT AUTO_INCREMENT PRIMARY KEY, account INT NOT NULL, amount BIGINT NOT NULL);
INSERT INTO account WITH RECURSIVE d AS (SELECT 0 n UNION ALL SELECT n + 1 FROM d WHERE n < 399)
SELECT a.n * 400 + b.n, 1000000000 FROM d a, d b WHERE a.n < 250 ORDER BY 1;`

// BenchmarkRound commits the debits of 512 transfers, of which half have their home here.
func BenchmarkRound(b *testing.B) {
	debit := func(accounts int, failing float64) []events.Statement {
		amount := fmt.Sprint(1 + rand.IntN(100))
		if rand.Float64() < failing {
			amount += "000000000000"
		}
		return []events.Statement{sql("UPDATE account SET balance = balance - ? WHERE id = ? AND balance >= ?", amount, fmt.Sprint(rand.IntN(accounts)), amount, "!")}
	}
	g := newRig(b, true, "", bank)
	for _, workload := range []struct {
		name   string
		intent func() []events.Statement
	}{
		{"spread", func() []events.Statement { return debit(100_000, 0) }},
		{"hot", func() []events.Statement { return debit(10, 0) }},
		{"failing", func() []events.Statement { return debit(100_000, 0.05) }},
		{"ledger", func() []events.Statement {
			intent := debit(100_000, 0)
			return append(intent, sql("INSERT INTO ledger (account, amount) VALUES (?, ?)", intent[0].Args[1].Text, intent[0].Args[0].Text, "!"))
		}},
		{"inline", func() []events.Statement {
			return []events.Statement{sql(fmt.Sprintf("UPDATE account SET balance = balance - %d WHERE id = %d AND balance >= %[1]d", 1+rand.IntN(100), rand.IntN(100_000)), "!")}
		}},
	} {
		for _, how := range []fusing{hopeful, apart} {
			b.Run(workload.name+map[fusing]string{hopeful: "/fused", apart: "/apart"}[how], func(b *testing.B) {
				g.t = b
				g.measure(b, how, workload.intent)
			})
		}
	}
}

func (g *rig) measure(b *testing.B, how fusing, intent func() []events.Statement) {
	b.ReportAllocs()
	intents, before := make([][]events.Statement, 512), serverTime(b)
	for b.Loop() {
		b.StopTimer()
		for i := range intents {
			intents[i] = intent()
		}
		attempt := g.group(intents)
		for i := 0; i < len(intents); i += 2 {
			attempt.Spec.Transactions[i].Home = "b"
		}
		b.StartTimer()
		for ; ; attempt.Round.N++ {
			_, txn, vote := g.begin(attempt, how)
			judged := projector.Group{Attempt: attempt, Parts: []projector.Part{{Shard: "a", Vote: vote}, {Shard: "b", Vote: new(events.Vote)}}}
			decision := judged.Judge()
			if attempt.Plan = decision.Plan; decision.Verdict == events.Commit {
				require.NoError(b, txn.Commit())
				break
			}
			require.NoError(b, txn.Rollback())
		}
	}
	b.ReportMetric(float64((serverTime(b)-before).Microseconds())/float64(b.N*len(intents)), "server-µs/intent")
}

// serverTime is the CPU time of the server's threads, where Linux tells it.
func serverTime(b *testing.B) (total time.Duration) {
	var dir string
	require.NoError(b, mysqld.Shared(b).Admin().QueryRow("SELECT @@datadir").Scan(&dir))
	pid, err := os.ReadFile(filepath.Join(dir, "mysqld.pid"))
	require.NoError(b, err)
	threads, err := filepath.Glob("/proc/" + strings.TrimSpace(string(pid)) + "/task/*/schedstat")
	require.NoError(b, err)
	for _, thread := range threads {
		var used time.Duration
		if stats, err := os.ReadFile(thread); err == nil {
			_, err = fmt.Sscan(string(stats), &used)
			require.NoError(b, err)
		}
		total += used
	}
	return total
}
