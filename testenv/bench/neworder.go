package bench

import (
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/lockstep/lockstep"
)

const (
	districts = 10
	customers = 30_000
	items     = 10_000
	// remoteShare of the lines come from another shard's stock, which makes one order in ten span shards.
	remoteShare = 0.01
)

// newOrders is like TPC-C's new-order, with one warehouse on each shard. Its
// money is goods, which move from the stock to the orders' lines.
type newOrders struct {
	shards    int
	lastOrder atomic.Int64
}

func (*newOrders) script() string {
	return `CREATE TABLE district (id INT PRIMARY KEY, tax DECIMAL(4,4) NOT NULL, orders BIGINT NOT NULL);
CREATE TABLE customer (id INT PRIMARY KEY, name VARCHAR(16) NOT NULL, discount DECIMAL(4,4) NOT NULL);
CREATE TABLE item (id INT PRIMARY KEY, name VARCHAR(24) NOT NULL, price DECIMAL(5,2) NOT NULL);
CREATE TABLE stock (item INT PRIMARY KEY, quantity BIGINT NOT NULL, orders BIGINT NOT NULL);
CREATE TABLE orders (id BIGINT PRIMARY KEY, district INT NOT NULL, customer INT NOT NULL, placed DATETIME NOT NULL, KEY (customer));
CREATE TABLE order_line (order_id BIGINT, item INT, quantity INT NOT NULL, PRIMARY KEY (order_id, item));
` + fillTable("district", districts, "0.07, 0") + fillTable("customer", customers, "'a customer', 0.1") +
		fillTable("item", items, "'an item', 9.99") + fillTable("stock", items, "1000000000, 0")
}

func (*newOrders) tallyQuery() string {
	return "SELECT (SELECT SUM(quantity) FROM stock) + (SELECT COALESCE(SUM(quantity), 0) FROM order_line), (SELECT COUNT(*) FROM orders)"
}

func (m *newOrders) fill(t *transaction) {
	home, remote := twoShards(m.shards)
	order, district, customer := lockstep.Int(m.lastOrder.Add(1)), lockstep.Int(rand.IntN(districts)), lockstep.Int(rand.IntN(customers))
	t.add(home, "SELECT name, discount FROM customer WHERE id = ?", customer)
	t.add(home, "UPDATE district SET orders = orders + 1 WHERE id = ?", district)
	t.add(home, "SELECT tax FROM district WHERE id = ?", district)
	t.add(home, "INSERT INTO orders VALUES (?, ?, ?, NOW())", order, district, customer)
	t.effect[home].rows = 1
	lines := 5 + rand.IntN(11)
	for i := range lines {
		supplier, count := home, 1+rand.Int64N(10)
		if rand.Float64() < remoteShare {
			supplier = remote
		}
		item, quantity := lockstep.Int(ascendingKey(i, lines, items)), lockstep.Int(count)
		t.add(home, "SELECT name, price FROM item WHERE id = ?", item)
		t.add(supplier, "UPDATE stock SET quantity = quantity - ?, orders = orders + 1 WHERE item = ? AND quantity >= ?", quantity, item, quantity)
		t.add(home, "INSERT INTO order_line VALUES (?, ?, ?)", order, item, quantity)
		t.effect[supplier].money -= count
		t.effect[home].money += count
	}
	slices.SortStableFunc(t.statements, func(a, b lockstep.Statement) int { return strings.Compare(a.Shard, b.Shard) })
}
