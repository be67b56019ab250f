package stress

import (
	"context"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/binlogcheck"
	"github.com/lockstep/lockstep/events"
)

const orderSubject = "orders.placed"

var orderStream = jetstream.StreamConfig{Name: "orders", Subjects: []string{"orders.*"}, Discard: jetstream.DiscardNew}

// checkouts places an order on one shard, enters its generated id on the others, and publishes its name.
type checkouts struct {
	tally *tally

	mu sync.Mutex
	// placed has the message of each order that committed.
	placed map[string]bool
	// sums has, by shard, the sum of the checksums of its orders and entries.
	sums map[string]uint64
}

func newCheckouts(t *tally) *checkouts {
	return &checkouts{tally: t, placed: map[string]bool{}, sums: map[string]uint64{}}
}

func (*checkouts) script() string {
	return `CREATE TABLE orders (id BIGINT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(32) NOT NULL);
CREATE TABLE entry (name VARCHAR(32) PRIMARY KEY, id BIGINT NOT NULL);
`
}

func (*checkouts) share(c *client) int {
	if c.interactive() {
		return 0
	}
	return 1
}

func (w *checkouts) step(ctx context.Context, c *client) error {
	name, doomed := lockstep.String(fmt.Sprint(c.number, "-", c.sent)), c.rand.IntN(20) == 0
	statements := []lockstep.Statement{lockstep.SQL(pick(c.rand, c.route), "INSERT INTO orders (name) VALUES (?)", name)}
	for _, shard := range c.route {
		statements = append(statements, lockstep.SQL(shard, "INSERT INTO entry VALUES (?, ?)", name, lockstep.InsertID(0)).Expect(1))
	}
	if doomed {
		statements[len(statements)-1].ExpectRows = new(uint64(2))
	}
	message := lockstep.Message{Subject: orderSubject, Data: strconv.Quote(name.Text)}
	outcome, err := c.transact(ctx, statements, func(results []lockstep.Result) (expected []binlogcheck.Change) {
		for _, shard := range c.route {
			expected = append(expected, binlogcheck.Change{
				Shard: shard, Table: "entry", Kind: binlogcheck.Insert,
				Key: binlogcheck.Columns{"name": name}, Values: binlogcheck.Columns{"id": lockstep.Int(int64(results[0].LastInsertID))},
			})
		}
		return expected
	}, message)
	switch {
	case err != nil:
	case doomed != (outcome.State == lockstep.Aborted):
		w.tally.violate("a checkout whose guard must fail is %t gave %s", doomed, events.EncodeOutcome(&outcome))
	case !doomed:
		w.book(statements, message, fmt.Sprint(name.Text, " ", outcome.Results[0].LastInsertID))
	}
	return err
}

func (w *checkouts) book(statements []lockstep.Statement, message lockstep.Message, row string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.placed[message.Data] = true
	for _, st := range statements {
		w.sums[st.Shard] += uint64(crc32.ChecksumIEEE([]byte(row)))
	}
}

// finish reads the stream until it has every order's message, and then to its end.
func (w *checkouts) finish(ctx context.Context, c *client) error {
	reader, err := c.js.OrderedConsumer(ctx, orderStream.Name, jetstream.OrderedConsumerConfig{})
	if err != nil {
		return err
	}
	messages, err := reader.Messages()
	if err != nil {
		return err
	}
	defer messages.Stop()
	missing, ids := maps.Clone(w.placed), map[string]string{}
	for more := false; more || len(missing) > 0; {
		m, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return fmt.Errorf("%d committed orders have no message, such as %s: %w", len(missing), slices.Collect(maps.Keys(missing))[:min(1, len(missing))], err)
		}
		place, err := m.Metadata()
		if err != nil {
			return err
		}
		if more = place.NumPending > 0; m.Subject() != orderSubject {
			continue
		}
		order, id := string(m.Data()), m.Headers().Get(jetstream.MsgIDHeader)
		if first, again := ids[id]; id == "" || again && first != order || !again && !missing[order] {
			w.tally.violate("order %s has a message with the id %q, but did not commit, or has another", order, id)
		}
		ids[id] = order
		delete(missing, order)
	}
	return nil
}

func (w *checkouts) verify(ctx context.Context, shards []*shard) error {
	const query = "SELECT COALESCE(SUM(CRC32(CONCAT(name, ' ', id))), 0) FROM (SELECT name, id FROM orders UNION ALL SELECT name, id FROM entry) both_tables"
	for _, s := range shards {
		var sum uint64
		if err := s.db.QueryRowContext(ctx, query).Scan(&sum); err != nil {
			return fmt.Errorf("read the orders of shard %s: %w", s.name, err)
		}
		if sum != w.sums[s.name] {
			w.tally.violate("the orders and entries of shard %s do not have the ids that clients were told", s.name)
		}
	}
	return nil
}
