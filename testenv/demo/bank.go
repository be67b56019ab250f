package demo

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/lockstep/lockstep"
)

var shards = []string{"a", "b", "c"}

const (
	accounts       = 1000
	openingBalance = 300
	maxAmount      = 100
)

func script() string {
	rows := make([]string, accounts)
	for id := range rows {
		rows[id] = fmt.Sprintf("(%d, %d)", id, openingBalance)
	}
	return `CREATE TABLE account (id INT PRIMARY KEY, balance BIGINT NOT NULL);
CREATE TABLE ledger (transfer INT PRIMARY KEY, account INT NOT NULL, amount BIGINT NOT NULL);
INSERT INTO account VALUES ` + strings.Join(rows, ", ")
}

// entry is one side of a transfer, and a row of a ledger.
type entry struct {
	shard           string
	account, amount int
}

type transfer struct {
	number        int
	debit, credit entry
	committed     bool
}

func randomTransfers(count int) []transfer {
	transfers := make([]transfer, count)
	for i := range transfers {
		order, amount := rand.Perm(len(shards)), 1+rand.IntN(maxAmount)
		transfers[i] = transfer{
			number: i,
			debit:  entry{shards[order[0]], rand.IntN(accounts), -amount},
			credit: entry{shards[order[1]], rand.IntN(accounts), amount},
		}
	}
	return transfers
}

func (t *transfer) intent() lockstep.Intent {
	in := lockstep.NewIntent(fmt.Sprint("transfer-", t.number))
	for _, e := range []entry{t.debit, t.credit} {
		account, amount := lockstep.Int(e.account), lockstep.Int(e.amount)
		in.Statements = append(in.Statements,
			lockstep.SQL(e.shard, "UPDATE account SET balance = balance + ? WHERE id = ? AND balance >= ?", amount, account, lockstep.Int(-e.amount)).Expect(1),
			lockstep.SQL(e.shard, "INSERT INTO ledger VALUES (?, ?, ?)", lockstep.Int(t.number), account, amount))
	}
	return in
}

// audit reads the shards directly, not through Lockstep.
func (d *Demo) audit(ctx context.Context) error {
	fmt.Fprintln(d.Story, "Looking for every transfer in the shards' ledgers.")
	ledger := map[int][]entry{}
	for _, shard := range shards {
		var money int
		if err := d.cluster.DB(shard).QueryRowContext(ctx, "SELECT SUM(balance) FROM account").Scan(&money); err != nil {
			return err
		}
		d.report.MoneyBefore += accounts * openingBalance
		d.report.MoneyAfter += money
		if err := d.readLedger(ctx, shard, ledger); err != nil {
			return err
		}
	}
	for i := range d.transfers {
		d.report.count(&d.transfers[i], ledger[i])
	}
	return nil
}

func (d *Demo) readLedger(ctx context.Context, shard string, into map[int][]entry) error {
	rows, err := d.cluster.DB(shard).QueryContext(ctx, "SELECT transfer, account, amount FROM ledger")
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		number, e := 0, entry{shard: shard}
		if err := rows.Scan(&number, &e.account, &e.amount); err != nil {
			return err
		}
		into[number] = append(into[number], e)
	}
	return rows.Err()
}
