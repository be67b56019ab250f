// Transfer moves 30 from an account on shard a to one on shard b. Try it with:
//
//	lockstep dev -- go run ./examples/transfer
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/lockstep/lockstep"
)

func main() {
	if err := transfer("order-1042", 1, 2, 30); err != nil {
		log.Fatal(err)
	}
}

// transfer may be called again with the same id: the money moves once.
func transfer(id string, from, to, amount int) error {
	nc, err := nats.Connect(os.Getenv("NATS_URL"), nats.UserInfo(os.Getenv("NATS_USER"), os.Getenv("NATS_PASSWORD")), nats.MaxReconnects(-1))
	if err != nil {
		return err
	}
	defer nc.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	sum := lockstep.Int(amount)
	_, err = lockstep.New(nc).Submit(ctx, lockstep.NewIntent(id,
		lockstep.SQL("a", "UPDATE account SET balance = balance - ? WHERE id = ? AND balance >= ?", sum, lockstep.Int(from), sum).Expect(1),
		lockstep.SQL("b", "UPDATE account SET balance = balance + ? WHERE id = ?", sum, lockstep.Int(to)).Expect(1),
	))
	if aborted, ok := errors.AsType[*lockstep.AbortedError](err); ok {
		fmt.Println("nothing moved:", aborted.Cause.Message)
		return nil
	} else if err != nil {
		return err
	}
	fmt.Println("moved", amount)
	return nil
}
