package stress

import (
	"context"
	"fmt"
	"hash/crc32"
	"strconv"
	"sync"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/binlogcheck"
	"github.com/lockstep/lockstep/events"
)

const (
	// batchSize is how many transactions share a set of lists.
	batchSize = 400
	// batchKeys is how many lists a batch has on each shard.
	batchKeys = 6
	// mingledBatches is the number of the first batch of the clients that mingle.
	mingledBatches = 1 << 28

	appendItem = "INSERT INTO list VALUES (?, ?) ON DUPLICATE KEY UPDATE items = CONCAT(items, ?)"
	readList   = "SELECT items FROM list WHERE id = ?"
)

// lists appends to lists and reads them, so that each read shows the order of
// all writes before it.
//
// Each batch of transactions has lists of its own, and is checked and forgotten
// as soon as it has ended. That misses nothing: when no transaction spans two
// sets of objects, the whole is strictly serializable if each set's history is.
type lists struct {
	tally *tally
	// mingled says that they are for the clients that mingle.
	mingled bool

	mu      sync.Mutex
	current *batch
	// sums has, by shard, the sum of the checksums of the checked batches' lists.
	sums map[string]uint64
}

type batch struct {
	number       int
	transactions []*listTransaction
	// clock counts the begins and ends of transactions.
	clock int
}

func newLists(t *tally, mingled bool) *lists {
	l := &lists{tally: t, mingled: mingled, current: new(batch), sums: map[string]uint64{}}
	if mingled {
		l.current.number = mingledBatches
	}
	return l
}

func (l *lists) script() string {
	return "CREATE TABLE IF NOT EXISTS list (id BIGINT PRIMARY KEY, items VARCHAR(2000) NOT NULL);\n"
}

func (l *lists) share(c *client) int {
	if c.mingles() != l.mingled {
		return 0
	}
	return usualShare
}

func (l *lists) step(ctx context.Context, c *client) error {
	b, t := l.begin(c)
	if err := l.transact(ctx, c, t); err != nil {
		return err
	}
	if l.end(b, t) {
		return l.check(ctx, c, b)
	}
	return nil
}

func (l *lists) begin(c *client) (*batch, *listTransaction) {
	l.mu.Lock()
	defer l.mu.Unlock()
	b := l.current
	t := &listTransaction{number: len(b.transactions), began: b.clock}
	for _, shard := range c.route {
		offset := c.rand.IntN(batchKeys)
		for i := range 1 + c.rand.IntN(2)/len(c.route) {
			how := c.rand.IntN(5)
			t.accesses = append(t.accesses, access{key: b.key(shard, (offset+i)%batchKeys), appends: how >= 2, reads: how <= 2})
		}
	}
	b.clock++
	if b.transactions = append(b.transactions, t); len(b.transactions) == batchSize {
		l.current = &batch{number: b.number + 1}
	}
	return b, t
}

// end reports whether the batch is complete.
func (l *lists) end(b *batch, t *listTransaction) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	t.ended = b.clock
	b.clock++
	return b.clock == 2*batchSize
}

func (b *batch) key(shard string, n int) listKey { return listKey{shard, b.number*batchKeys + n} }

// transact runs a transaction, and notes what it read.
func (l *lists) transact(ctx context.Context, c *client, t *listTransaction) error {
	var statements []lockstep.Statement
	item := lockstep.String(strconv.Itoa(t.number) + " ")
	for _, a := range t.accesses {
		if a.appends {
			statements = append(statements, lockstep.SQL(a.key.shard, appendItem, lockstep.Int(a.key.id), item, item))
		}
		if a.reads {
			statements = append(statements, lockstep.SQL(a.key.shard, readList, lockstep.Int(a.key.id)))
		}
	}
	outcome, err := c.transact(ctx, statements, func(results []lockstep.Result) []binlogcheck.Change { return listChanges(statements, results) })
	if err != nil {
		return err
	}
	if t.id = outcome.ID; outcome.State != lockstep.Committed || len(outcome.Results) != len(statements) {
		return fmt.Errorf("%d statements that cannot fail gave %s", len(statements), events.EncodeOutcome(&outcome))
	}
	t.note(outcome.Results)
	return nil
}

func (t *listTransaction) note(results []lockstep.Result) {
	for i := range t.accesses {
		a := &t.accesses[i]
		if a.appends {
			results = results[1:]
		}
		if a.reads {
			if rows := results[0].Rows; len(rows) > 0 {
				a.seen = rows[0][0].Text
			}
			results = results[1:]
		}
	}
}

func listChanges(statements []lockstep.Statement, results []lockstep.Result) (expected []binlogcheck.Change) {
	for i, result := range results {
		st := statements[i]
		if st.SQL != appendItem {
			continue
		}
		change := binlogcheck.Change{Shard: st.Shard, Table: "list", Kind: binlogcheck.Update, Key: binlogcheck.Columns{"id": st.Args[0]}}
		if inserted := result.RowsAffected == 1; inserted {
			change.Kind, change.Values = binlogcheck.Insert, binlogcheck.Columns{"items": st.Args[1]}
		}
		expected = append(expected, change)
	}
	return expected
}

// check reads a batch's lists once more, and looks for an order that explains all reads.
func (l *lists) check(ctx context.Context, c *client, b *batch) error {
	final := new(listTransaction)
	for _, shard := range shardNames {
		for n := range batchKeys {
			final.accesses = append(final.accesses, access{key: b.key(shard, n), reads: true})
		}
	}
	if err := l.transact(ctx, c, final); err != nil {
		return err
	}
	if err := checkSerial(b.transactions, final.accesses); err != nil {
		l.tally.violate("not serializable: %v", err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, a := range final.accesses {
		l.sums[a.key.shard] += uint64(crc32.ChecksumIEEE([]byte(a.seen)))
	}
	return nil
}

// finish checks the batch that is not full.
func (l *lists) finish(ctx context.Context, c *client) error { return l.check(ctx, c, l.current) }

// verify finds lists that have changed since their batch was checked.
func (l *lists) verify(ctx context.Context, shards []*shard) error {
	for _, s := range shards {
		var sum uint64
		const query = "SELECT COALESCE(SUM(CRC32(items)), 0) FROM list WHERE (id >= ?) = ?"
		if err := s.db.QueryRowContext(ctx, query, mingledBatches*batchKeys, l.mingled).Scan(&sum); err != nil {
			return fmt.Errorf("read the lists of shard %s: %w", s.name, err)
		}
		if sum != l.sums[s.name] {
			l.tally.violate("the lists of shard %s are no longer what clients last read", s.name)
		}
	}
	return nil
}
