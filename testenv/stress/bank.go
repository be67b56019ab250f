package stress

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/binlogcheck"
	"github.com/lockstep/lockstep/events"
)

const (
	accounts = 500
	// The first accounts are poor, and deal only with each other, so that their
	// guards fail or not according to the order of transactions.
	poorAccounts             = 8
	poorBalance, richBalance = 10, 1_000_000_000_000
	// poorShare is one in how many transfers is among the poor.
	poorShare = 50
	// minglingShare is one in how many rich accounts is for clients that mingle. Half of the poor are.
	minglingShare = 4
)

// bank moves money, and knows each balance from the answers alone.
type bank struct {
	tally    *tally
	balances map[string]*[accounts]atomic.Int64
}

func openingBalance(account int) int64 {
	if account < poorAccounts {
		return poorBalance
	}
	return richBalance
}

func newBank(t *tally) *bank {
	b := &bank{tally: t, balances: map[string]*[accounts]atomic.Int64{}}
	for _, name := range shardNames {
		b.balances[name] = new([accounts]atomic.Int64)
		for account := range accounts {
			b.balances[name][account].Store(openingBalance(account))
		}
	}
	return b
}

// script has a column, deposited, in which an outside writer notes what it adds.
func (b *bank) script() string {
	rows := make([]string, accounts)
	for account := range rows {
		rows[account] = fmt.Sprintf("(%d,%d,0)", account, openingBalance(account))
	}
	return `CREATE TABLE account (id INT PRIMARY KEY, balance BIGINT NOT NULL, deposited BIGINT NOT NULL);
INSERT INTO account VALUES ` + strings.Join(rows, ",") + ";\n"
}

// share gives the crowd mostly transfers, which fuse. Slower work would queue for
// seconds, and hide how long a fault takes to heal.
func (*bank) share(c *client) int {
	if c.mingles() {
		return usualShare
	}
	return 8 * usualShare
}

// entry is one account's part in a transfer.
type entry struct {
	shard           string
	account, amount int
}

func (b *bank) step(ctx context.Context, c *client) error {
	entries := drawTransfer(c)
	statements, expected := make([]lockstep.Statement, len(entries)), make([]binlogcheck.Change, len(entries))
	for i, e := range entries {
		statements[i], expected[i] = e.statement(), e.change()
	}
	outcome, err := c.transact(ctx, statements, func([]lockstep.Result) []binlogcheck.Change { return expected })
	if err == nil {
		b.book(entries, outcome)
	}
	return err
}

// drawTransfer gives one debit, and a credit on each other shard or else on the same.
func drawTransfer(c *client) []entry {
	first, count := poorAccounts, accounts-poorAccounts
	if c.rand.IntN(poorShare) == 0 {
		first, count = 0, poorAccounts
	}
	if theirs := max(count/minglingShare, poorAccounts/2); c.mingles() {
		count = theirs
	} else {
		first, count = first+theirs, count-theirs
	}
	entries := make([]entry, max(len(c.route), 2))
	offset, amount := c.rand.IntN(len(c.route)), 1+c.rand.IntN(poorBalance)
	for i := range entries {
		entries[i] = entry{c.route[(offset+i)%len(c.route)], first + c.rand.IntN(count), amount}
	}
	entries[c.rand.IntN(len(entries))].amount *= 1 - len(entries)
	return entries
}

func (e entry) statement() lockstep.Statement {
	account := lockstep.Int(e.account)
	if e.amount < 0 {
		amount := lockstep.Int(-e.amount)
		return lockstep.SQL(e.shard, "UPDATE account SET balance = balance - ? WHERE id = ? AND balance >= ?", amount, account, amount).Expect(1)
	}
	return lockstep.SQL(e.shard, "UPDATE account SET balance = balance + ? WHERE id = ?", lockstep.Int(e.amount), account).Expect(1)
}

func (e entry) change() binlogcheck.Change {
	return binlogcheck.Change{
		Shard: e.shard, Table: "account", Kind: binlogcheck.Update,
		Key: binlogcheck.Columns{"id": lockstep.Int(e.account)}, Add: binlogcheck.Columns{"balance": lockstep.Int(e.amount)},
	}
}

func (b *bank) book(entries []entry, outcome lockstep.Outcome) {
	if outcome.State == lockstep.Committed {
		for _, e := range entries {
			b.balances[e.shard][e.account].Add(int64(e.amount))
		}
		return
	}
	why := outcome.Error
	if why.Code != events.CodeExpectRows || entries[*why.Statement].amount > 0 || entries[*why.Statement].account >= poorAccounts {
		b.tally.violate("transfer %s was aborted, and not for want of money: %v", outcome.ID, why)
	}
}

func (b *bank) finish(context.Context, *client) error { return nil }

func (b *bank) verify(ctx context.Context, shards []*shard) error {
	for _, s := range shards {
		if err := b.verifyShard(ctx, s); err != nil {
			return fmt.Errorf("read the accounts of shard %s: %w", s.name, err)
		}
	}
	return nil
}

func (b *bank) verifyShard(ctx context.Context, s *shard) error {
	rows, err := s.db.QueryContext(ctx, "SELECT id, balance, deposited FROM account")
	if err != nil {
		return err
	}
	defer rows.Close()
	count := 0
	for ; rows.Next(); count++ {
		var account, balance, deposited int64
		if err := rows.Scan(&account, &balance, &deposited); err != nil {
			return err
		}
		if want := b.balances[s.name][account].Load() + deposited; balance != want {
			b.tally.violate("account %d of shard %s has %d, and the answers add up to %d", account, s.name, balance, want)
		} else if balance < 0 {
			b.tally.violate("account %d of shard %s is overdrawn: it has %d", account, s.name, balance)
		}
	}
	if rows.Err() == nil && count != accounts {
		b.tally.violate("shard %s has %d of its %d accounts", s.name, count, accounts)
	}
	return rows.Err()
}
