package follow_test

import (
	"context"
	"fmt"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/projector/follow"
	"github.com/lockstep/lockstep/testenv"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A read model that sums orders, stops, and resumes where it stopped.
func ExampleCommits() {
	ctx := context.Background()
	cluster := must(testenv.Start(ctx, testenv.Options{Shards: []testenv.Shard{
		{Name: "shop", Script: "CREATE TABLE orders (id INT AUTO_INCREMENT PRIMARY KEY, amount INT CHECK (amount > 0))"},
	}}))
	defer cluster.Close()
	client, nc := must(cluster.Client()), must(cluster.ConnectAdmin())
	for i, amount := range []int{30, -5, 12} {
		order := lockstep.SQL("shop", "INSERT INTO orders (amount) VALUES (?)", lockstep.Int(amount))
		outcome, _ := client.Submit(ctx, lockstep.NewIntent(fmt.Sprint("order-", i), order))
		fmt.Println(outcome.ID, outcome.State)
	}

	var model struct {
		total  int64
		cursor string
	}
	for range 2 {
		for batch, err := range follow.Commits(ctx, nc, events.DefaultName, must(follow.ParseCursor(model.cursor))) {
			for _, txn := range must(batch, err).Transactions {
				model.total += must(txn.Statements[0].Args[0].Int64())
				fmt.Println("after", txn.ID, "the total is", model.total)
			}
			if model.cursor = batch.Cursor.String(); len(batch.Transactions) > 0 {
				break
			}
		}
	}
	// Output:
	// order-0 committed
	// order-1 aborted
	// order-2 committed
	// after order-0 the total is 30
	// after order-2 the total is 42
}
