package sim

import (
	"strconv"
	"time"

	"github.com/lockstep/lockstep/events"
)

// The model's statements. Each has a key and an amount, and expects one row.
const (
	opRead = "read"
	opGive = "give"
	// opTake matches no row if the balance is too low.
	opTake = "take"
	// opSlow is a read that takes the amount in milliseconds.
	opSlow = "slow"
	// opRefused is not admitted by its shard.
	opRefused = "refused"
)

const accounts = 3

// row is an account. Its history depends on each write and on their order, and
// every statement returns it, so no two serial orders give the same results.
type row struct {
	balance int
	history uint64
}

type table [accounts]row

func newTable() (t table) {
	for key := range t {
		t[key].balance = 10
	}
	return t
}

type operation struct {
	verb        string
	key, amount int
}

func (op operation) on(shard string) events.Statement {
	number := func(n int) events.Value { return events.Value{Kind: events.KindNumber, Text: strconv.Itoa(n)} }
	return events.Statement{Shard: shard, SQL: op.verb, Args: []events.Value{number(op.key), number(op.amount)}}.Expect(1)
}

func parse(st *events.Statement) operation {
	key, _ := strconv.Atoi(st.Args[0].Text) // on wrote both
	amount, _ := strconv.Atoi(st.Args[1].Text)
	return operation{st.SQL, key, amount}
}

func (op operation) writes() bool { return op.verb == opGive || op.verb == opTake }

func (op operation) takes() time.Duration {
	if op.verb == opSlow {
		return time.Duration(op.amount) * ms
	}
	return 0
}

func (op operation) apply(r *row) events.Result {
	result := events.Result{RowsAffected: 1, LastInsertID: r.history}
	switch {
	case op.verb == opGive:
		r.balance += op.amount
	case op.verb != opTake:
		return result
	case r.balance < op.amount:
		return events.Result{}
	default:
		r.balance -= op.amount
	}
	r.history = (r.history*31 + uint64(r.balance) + 1) % 1_000_003
	return result
}

// ownTime is how long a transaction's statements take if nothing is in their way.
func ownTime(txn *events.Transaction) (total time.Duration) {
	for i := range txn.Statements {
		total += parse(&txn.Statements[i]).takes()
	}
	return total
}
