package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/testenv"
)

const orderSubject = "orders.placed"

// checkouts puts an order with a generated id on one shard, takes stock from a
// second, enters the order's id in a ledger on a third, and publishes a message.
type checkouts struct{}

func (checkouts) script() string {
	return `CREATE TABLE orders (id BIGINT AUTO_INCREMENT PRIMARY KEY, customer INT NOT NULL, item INT NOT NULL);
CREATE TABLE stock (item INT PRIMARY KEY, quantity BIGINT NOT NULL);
CREATE TABLE ledger (order_id BIGINT PRIMARY KEY, amount BIGINT NOT NULL);
` + fillTable("stock", items, "1000000000")
}

func (checkouts) tallyQuery() string {
	return "SELECT (SELECT SUM(quantity) FROM stock), (SELECT COUNT(*) FROM orders) + (SELECT COUNT(*) FROM ledger)"
}

func (checkouts) fill(t *transaction) {
	customer, item := rand.IntN(customers), lockstep.Int(rand.IntN(items))
	t.add(0, "INSERT INTO orders (customer, item) VALUES (?, ?)", lockstep.Int(customer), item)
	t.add(1, "UPDATE stock SET quantity = quantity - 1 WHERE item = ? AND quantity > 0", item)
	t.add(2, "INSERT INTO ledger VALUES (?, 999)", lockstep.InsertID(0))
	t.effect[0].rows, t.effect[1].money, t.effect[2].rows = 1, -1, 1
	t.publish = []lockstep.Message{{Subject: orderSubject, Data: fmt.Sprintf(`{"customer":%d}`, customer)}}
}

// openOrders makes the stream that takes the checkouts' messages.
func (s *site) openOrders(ctx context.Context, cluster *testenv.Cluster) error {
	nc, err := cluster.ConnectAdmin()
	if err != nil {
		return err
	}
	if s.js, err = jetstream.New(nc); err != nil {
		return err
	}
	s.orders, err = s.js.CreateStream(ctx, jetstream.StreamConfig{Name: "orders", Subjects: []string{orderSubject}})
	return err
}

// awaitMessages waits until each order has its message, so that a run's time includes them.
func (s *site) awaitMessages(ctx context.Context, orders int64) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for ; ; time.Sleep(5 * time.Millisecond) {
		info, err := s.orders.Info(ctx)
		switch {
		case err != nil:
			return fmt.Errorf("wait for the messages of %d orders: %w", orders, err)
		case info.State.Msgs > uint64(orders):
			return fmt.Errorf("%w: %d orders have %d messages", ErrWrong, orders, info.State.Msgs)
		case info.State.Msgs == uint64(orders):
			return nil
		}
	}
}

func (s *site) verifyOrderIDs(ctx context.Context) error {
	var generated, entered int64
	if err := s.pools[0].QueryRowContext(ctx, "SELECT SUM(id) FROM orders").Scan(&generated); err != nil {
		return err
	}
	if err := s.pools[2].QueryRowContext(ctx, "SELECT SUM(order_id) FROM ledger").Scan(&entered); err != nil || entered == generated {
		return err
	}
	return fmt.Errorf("%w: the ledger does not have the orders' ids", ErrWrong)
}
