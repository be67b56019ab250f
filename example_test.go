package lockstep_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/leak"
	"github.com/lockstep/lockstep/testenv"
)

// The examples share a cluster whose shards a and b each have accounts 1 to 4, which hold 100.
var (
	natsURL, password string
	nc                *nats.Conn
	client            *lockstep.Client
)

func TestMain(m *testing.M) {
	const script = `CREATE TABLE account (id INT PRIMARY KEY, balance BIGINT NOT NULL);
		INSERT INTO account VALUES (1, 100), (2, 100), (3, 100), (4, 100)`
	cluster, err := testenv.Start(context.Background(), testenv.Options{Shards: []testenv.Shard{{Name: "a", Script: script}, {Name: "b", Script: script}}})
	if err == nil {
		nc, err = cluster.Connect()
	}
	if err != nil {
		log.Fatal(err)
	}
	natsURL, password, client = nc.ConnectedAddr(), cluster.Config.Users[testenv.AppUser].Password, lockstep.New(nc)
	status := leak.Check(m).Run()
	if err := cluster.Close(); err != nil {
		log.Fatal(err)
	}
	os.Exit(status)
}

func Example() {
	nc, err := nats.Connect(natsURL, nats.UserInfo("app", password), nats.MaxReconnects(-1))
	if err != nil {
		panic(err)
	}
	defer nc.Close()
	client := lockstep.New(nc)

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	amount, account := lockstep.Int(30), lockstep.Int(1)
	outcome, err := client.Submit(ctx, lockstep.NewIntent("order-1042",
		lockstep.SQL("a", "UPDATE account SET balance = balance - ? WHERE id = ? AND balance >= ?", amount, account, amount).Expect(1),
		lockstep.SQL("b", "UPDATE account SET balance = balance + ? WHERE id = ?", amount, account).Expect(1),
		lockstep.SQL("b", "SELECT balance FROM account WHERE id = ?", account),
	))
	if err != nil {
		panic(err)
	}
	balance, err := outcome.Results[2].Rows[0][0].Int64()
	fmt.Println(outcome.State, balance, err)
	// Output: committed 130 <nil>
}

// A guard that fails aborts the whole intent.
func ExampleAbortedError() {
	ctx := context.Background()
	_, err := client.Submit(ctx, lockstep.NewIntent("overdraft",
		lockstep.SQL("b", "UPDATE account SET balance = balance + 500 WHERE id = 2").Expect(1),
		lockstep.SQL("a", "UPDATE account SET balance = balance - 500 WHERE id = 2 AND balance >= 500").Expect(1),
	))
	if aborted, ok := errors.AsType[*lockstep.AbortedError](err); ok {
		fmt.Println(aborted.Cause.Code, "on shard", aborted.Cause.Shard, "in statement", *aborted.Cause.Statement)
	}

	outcome, err := client.Submit(ctx, lockstep.NewIntent("", lockstep.SQL("b", "SELECT balance FROM account WHERE id = 2")))
	if err != nil {
		panic(err)
	}
	fmt.Println("b still has", outcome.Results[0].Rows[0][0].Text)
	// Output:
	// expect_rows on shard a in statement 1
	// b still has 100
}

// A wait that ends says nothing of the intent. Sending it again is safe, however often.
func ExamplePendingError() {
	deposit := lockstep.NewIntent("deposit-7",
		lockstep.SQL("a", "UPDATE account SET balance = balance + 5 WHERE id = 3").Expect(1),
		lockstep.SQL("a", "SELECT balance FROM account WHERE id = 3"),
	)
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	if _, err := client.Submit(ended, deposit); errors.As(err, new(*lockstep.PendingError)) {
		fmt.Println("no answer yet")
	}

	for range 2 {
		outcome, err := client.Submit(context.Background(), deposit)
		if err != nil {
			panic(err)
		}
		fmt.Println(outcome.State, outcome.Results[1].Rows[0][0].Text)
	}
	// Output:
	// no answer yet
	// committed 105
	// committed 105
}

func ExampleRejectedError() {
	_, err := client.Submit(context.Background(), lockstep.NewIntent("", lockstep.SQL("a", "DROP TABLE account")))
	if rejected, ok := errors.AsType[*lockstep.RejectedError](err); ok {
		fmt.Println(rejected.Cause.Code)
	}
	// Output: invalid
}

// One goroutine can keep many intents in flight, and they then share their commits.
func ExampleClient_Start() {
	var calls []*lockstep.Call
	for range 3 {
		withdrawal := lockstep.SQL("a", "UPDATE account SET balance = balance - 40 WHERE id = 4 AND balance >= 40").Expect(1)
		calls = append(calls, client.Start(context.Background(), lockstep.NewIntent("", withdrawal)))
	}
	states := map[lockstep.State]int{}
	for _, call := range calls {
		outcome, _ := call.Wait()
		states[outcome.State]++
	}
	fmt.Println(states)
	// Output: map[aborted:1 committed:2]
}

func ExampleClient_Enqueue() {
	outcomes, err := nc.SubscribeSync("lockstep.outcome.bonus-1")
	if err != nil {
		panic(err)
	}
	ctx := context.Background()
	bonus := lockstep.NewIntent("bonus-1", lockstep.SQL("b", "UPDATE account SET balance = balance + 1 WHERE id = 4").Expect(1))
	if _, err := client.Enqueue(ctx, bonus); err != nil {
		panic(err)
	}

	message, err := outcomes.NextMsgWithContext(ctx)
	if err != nil {
		panic(err)
	}
	outcome, err := events.DecodeOutcome(message.Data)
	fmt.Println(outcome.ID, outcome.State, err)
	// Output: bonus-1 committed <nil>
}

func ExampleClient_Status() {
	ctx := context.Background()
	if _, err := client.Submit(ctx, lockstep.NewIntent("fee-9", lockstep.SQL("b", "UPDATE account SET balance = balance - 1 WHERE id = 3"))); err != nil {
		panic(err)
	}
	for _, id := range []string{"fee-9", "fee-10"} {
		outcome, err := client.Status(ctx, id)
		fmt.Println(id, outcome.State, err)
	}
	// Output:
	// fee-9 committed <nil>
	// fee-10 unknown <nil>
}
