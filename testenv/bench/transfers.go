package bench

import (
	"math/rand/v2"
	"strconv"

	"github.com/lockstep/lockstep"
)

const openingBalance = 1_000_000_000_000

// transfers moves money from a shard to a later one.
type transfers struct {
	*Workload
	memo string
}

func (m *transfers) script() string {
	return `CREATE TABLE account (id INT PRIMARY KEY, balance BIGINT NOT NULL);
CREATE TABLE ledger (id BIGINT AUTO_INCREMENT PRIMARY KEY, account INT NOT NULL, amount BIGINT NOT NULL, memo MEDIUMTEXT NOT NULL);
` + fillTable("account", m.Accounts, strconv.Itoa(openingBalance))
}

func (*transfers) tallyQuery() string {
	return "SELECT (SELECT SUM(balance) FROM account), (SELECT COUNT(*) FROM ledger)"
}

func (m *transfers) fill(t *transaction) {
	from, to := twoShards(m.Shards)
	from, to = min(from, to), max(from, to)
	amount := 1 + rand.Int64N(100)
	debits := m.Statements / 2 // the odd statement is a deposit
	if t.doomed = debits > 0 && rand.Float64() < m.Failing; t.doomed {
		amount += 2 * openingBalance
	}
	if m.OneShard {
		to = from
	}
	m.side(t, from, 0, debits, -amount)
	m.side(t, to, debits, m.Statements-debits, amount)
	if m.Slow {
		t.add(to, "SELECT SLEEP(0.02)")
	}
}

// side makes count statements. On one shard, their keys lie above those of the earlier ones.
func (m *transfers) side(t *transaction, shard, earlier, count int, change int64) {
	if count == 0 {
		return
	}
	amount := lockstep.Int(max(change, -change))
	var account lockstep.Value
	all := m.Statements
	if !m.OneShard {
		earlier, all = 0, count
	}
	for i := range count {
		account = lockstep.Int(ascendingKey(earlier+i, all, m.Accounts))
		if change < 0 {
			t.add(shard, "UPDATE account SET balance = balance - ? WHERE id = ? AND balance >= ?", amount, account, amount)
		} else {
			t.add(shard, "UPDATE account SET balance = balance + ? WHERE id = ?", amount, account)
		}
	}
	t.effect[shard].money += change * int64(count)
	if m.Ledger {
		t.add(shard, "INSERT INTO ledger (account, amount, memo) VALUES (?, ?, ?)", account, lockstep.Int(change), lockstep.String(m.memo))
		t.effect[shard].rows++
	}
}

func twoShards(shards int) (one, other int) {
	one = rand.IntN(shards)
	return one, (one + 1 + rand.IntN(shards-1)) % shards
}

// ascendingKey picks the i-th of count random keys below limit, each above the last.
func ascendingKey(i, count, limit int) int {
	stride := limit / count
	return i*stride + rand.IntN(stride)
}
