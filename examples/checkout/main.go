// Checkout places an order on one database, takes its stock on a second, books it
// on a third and announces it: all of that, or none. The last command of
// workflow.yml runs it, from this folder.
package main

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/lockstep/lockstep"
)

type cart struct {
	ID       string `json:"cart"`
	SKU      string `json:"sku"`
	Quantity int    `json:"quantity"`
	Total    string `json:"total"`
}

// checkout may be called again for a cart: it is ordered once.
func checkout(client *lockstep.Client, c cart) (order uint64, err error) {
	announcement, err := json.Marshal(c)
	if err != nil {
		return 0, err
	}
	sku, quantity := lockstep.String(c.SKU), lockstep.Int(c.Quantity)
	intent := lockstep.NewIntent("checkout:"+c.ID,
		lockstep.SQL("orders", "INSERT INTO orders (cart, sku, quantity) VALUES (?, ?, ?)", lockstep.String(c.ID), sku, quantity),
		lockstep.SQL("stock", "UPDATE stock SET available = available - ? WHERE sku = ? AND available >= ?", quantity, sku, quantity).Expect(1),
		lockstep.SQL("ledger", "INSERT INTO entry (order_id, amount) VALUES (?, ?)", lockstep.InsertID(0), lockstep.Decimal(c.Total)),
	)
	intent.Publish = []lockstep.Message{{Subject: "orders.placed", Data: string(announcement)}}

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	outcome, err := client.Submit(ctx, intent)
	if err != nil {
		return 0, err
	}
	return outcome.Results[0].LastInsertID, nil
}

func run() error {
	nc, err := nats.Connect(os.Getenv("NATS_URL"), nats.UserInfo(os.Getenv("NATS_USER"), os.Getenv("NATS_PASSWORD")), nats.MaxReconnects(-1))
	if err != nil {
		return err
	}
	defer nc.Close()
	placed, err := nc.SubscribeSync("orders.placed")
	if err != nil {
		return err
	}
	client := lockstep.New(nc)
	// There are three teapots, so the second cart leaves no order, no entry and no message.
	for _, c := range []cart{{"cart-1", "teapot", 2, "49.80"}, {"cart-2", "teapot", 2, "49.80"}} {
		order, err := checkout(client, c)
		if aborted, ok := errors.AsType[*lockstep.AbortedError](err); ok {
			fmt.Printf("%s is refused by %s: %s\n", c.ID, aborted.Cause.Shard, aborted.Cause.Message)
			continue
		} else if err != nil {
			return err
		}
		fmt.Printf("%s is order %d\n", c.ID, order)
	}
	message, err := placed.NextMsg(10 * time.Second)
	if err != nil {
		return err
	}
	fmt.Printf("heard %s\n", message.Data)
	return nil
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}
