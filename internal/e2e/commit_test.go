package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv"
)

var oneRowEach = []lockstep.Result{{RowsAffected: 1}, {RowsAffected: 1}}

// dtm 444
func TestCommitShowsOnBothShardsAtOnce(t *testing.T) {
	eachWay(t, func(t *testing.T, soleWriter bool) {
		b := newBank(t, soleWriter)
		for i := range 50 {
			assert.Equal(t, oneRowEach, b.commit(transfer(fmt.Sprint("t", i), 1, 2)).Results)
			b.requireMoved(1, 2*(i+1))
		}
	})
}

// dtm 244, vitess 10692
func TestAbortNamesItsCauseAndStays(t *testing.T) {
	eachWay(t, func(t *testing.T, soleWriter bool) {
		b := newBank(t, soleWriter)
		guard := transfer("guard", 1, 101)
		check := lockstep.NewIntent("check", credit("a", 2, 500), credit("b", 2, -500))
		first := []lockstep.Outcome{b.outcome(guard), b.outcome(check)}
		assert.Equal(t, &events.Error{Code: events.CodeExpectRows, Shard: "a", Statement: new(0), Message: "matched 0 rows, expected 1"}, first[0].Error)
		assert.Equal(t, lockstep.Aborted, first[1].State)
		assert.Equal(t, []any{events.CodeSQL, "b", 1}, []any{first[1].Error.Code, first[1].Error.Shard, *first[1].Error.Statement})
		assert.Contains(t, []uint16{3819, 4025}, first[1].Error.MySQLErrno)
		b.requireMoved(1, 0)
		b.requireMoved(2, 0)

		b.run(credit("a", 1, 1000), credit("b", 2, 1000))
		b.restart()
		assert.Equal(t, first, []lockstep.Outcome{b.outcome(guard), b.outcome(check)})
		assert.Equal(t, first, []lockstep.Outcome{b.status("guard"), b.status("check")})
	})
}

func TestSameIDSameOutcome(t *testing.T) {
	eachWay(t, func(t *testing.T, soleWriter bool) {
		b := newBank(t, soleWriter)
		in := lockstep.NewIntent("once", debit("a", 1, 5), credit("b", 1, 5), lockstep.SQL("b", "SELECT balance FROM account WHERE id = 1"))
		outcomes := b.together(in, in, transfer("other", 2, 1), in)
		first := outcomes[0]
		assert.Equal(t, [][]lockstep.Value{{lockstep.Int(105)}}, first.Results[2].Rows)
		assert.Equal(t, []lockstep.Outcome{first, first}, []lockstep.Outcome{outcomes[1], outcomes[3]})

		b.commit(transfer("", 1, 1))
		b.restart()
		assert.Equal(t, first, b.together(transfer("", 3, 1), in, transfer("", 3, 1))[1])
		assert.Equal(t, first, b.status("once"))
		b.requireMoved(1, 6)
		b.requireMoved(3, 2)

		reused := b.outcome(transfer("once", 1, 7))
		assert.Equal(t, lockstep.Rejected, reused.State)
		assert.Equal(t, []any{events.CodeIDReused, lockstep.Committed}, []any{reused.Error.Code, reused.Error.FirstState})
		assert.Equal(t, lockstep.Unknown, b.status("ONCE").State)
	})
}

func TestNotAfter(t *testing.T) {
	t.Parallel()
	b := newBank(t, true)
	in := transfer("late", 1, 1)
	in.NotAfter = time.Now().Add(-time.Second)
	assert.Equal(t, events.CodeExpired, b.outcome(in).Error.Code)
	in.NotAfter = time.Time{}
	assert.Equal(t, events.CodeExpired, b.outcome(in).Error.Code, "the abort is final")

	in = transfer("timely", 1, 1)
	in.NotAfter = time.Now().Add(time.Hour)
	b.commit(in)
	in.NotAfter = time.Now().Add(-time.Second)
	assert.Equal(t, oneRowEach, b.commit(in).Results, "the stored answer beats the deadline")
	b.requireMoved(1, 1)
}

// seata 7267
func TestOneRowTwice(t *testing.T) {
	eachWay(t, func(t *testing.T, soleWriter bool) {
		b := newBank(t, soleWriter)
		b.run(debit("a", 1, 60), credit("b", 1, 100), debit("a", 1, 40), credit("b", 1, 0))
		b.requireMoved(1, 100)
	})
}

// Each credit would let the next intent pass, but its own intent fails elsewhere.
func TestFailedNeighboursLeaveNoTrace(t *testing.T) {
	eachWay(t, func(t *testing.T, soleWriter bool) {
		b := newBank(t, soleWriter)
		var intents []lockstep.Intent
		for i := range accounts {
			intents = append(intents,
				lockstep.NewIntent("", credit("a", i, 900), debit("b", i, 900)), transfer("", i, 500),
				lockstep.NewIntent("", debit("a", i, 100), debit("b", i, 900)), transfer("", i, 100))
		}
		for i, outcome := range b.together(intents...) {
			assert.Equal(t, i%4 == 3, outcome.State == lockstep.Committed, "intent %d: %v", i, outcome.Error)
		}
		for i := range accounts {
			b.requireMoved(i, 100)
		}
	})
}

// seata 5049, vitess 19493, dtm 54
func TestContendedTransfersAllEnd(t *testing.T) {
	eachWay(t, func(t *testing.T, soleWriter bool) {
		b := openBank(t, testenv.Options{Shards: sharedShards(t, 3, soleWriter, "")})
		random, shards := rand.New(rand.NewPCG(1, 2)), b.Config.ShardNames()
		type place struct {
			shard   string
			account int
		}
		pick := func() place { return place{shards[random.IntN(3)], random.IntN(accounts)} }
		change, states := map[place]int{}, map[lockstep.State]int{}
		for range 20 {
			var intents []lockstep.Intent
			var effects []map[place]int
			for range 500 {
				from, to, amount := pick(), pick(), 1+random.IntN(10)
				effect := map[place]int{from: -amount}
				effect[to] += amount
				effects = append(effects, effect)
				intents = append(intents, lockstep.NewIntent("", debit(from.shard, from.account, amount), credit(to.shard, to.account, amount)))
			}
			for i, outcome := range b.together(intents...) {
				if states[outcome.State]++; outcome.State == lockstep.Committed {
					for p, amount := range effects[i] {
						change[p] += amount
					}
				}
			}
		}
		assert.Positive(t, states[lockstep.Aborted])
		assert.Equal(t, 10_000, states[lockstep.Aborted]+states[lockstep.Committed])
		for p, amount := range change {
			assert.Equal(t, openingBalance+amount, b.balance(p.shard, p.account))
		}
		for _, shard := range shards {
			b.requireNoLocks(shard)
			assert.Less(t, b.number(shard, "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE USER = 'lockstep' AND DB = DATABASE()"), 50)
		}
	})
}

func TestNothingPassesBetweenIntents(t *testing.T) {
	eachWay(t, func(t *testing.T, soleWriter bool) {
		b := newBank(t, soleWriter)
		var intents []lockstep.Intent
		for range 20 {
			intents = append(intents,
				lockstep.NewIntent("", lockstep.SQL("a", "INSERT INTO note (body) VALUES ('x')"), lockstep.SQL("a", "SELECT LAST_INSERT_ID()")),
				lockstep.NewIntent("", lockstep.SQL("a", "SELECT LAST_INSERT_ID()")))
		}
		for i, outcome := range b.together(intents...) {
			last := outcome.Results[len(outcome.Results)-1].Rows[0][0]
			assert.Equal(t, lockstep.Int(outcome.Results[0].LastInsertID), last)
			assert.Equal(t, i%2 == 1, last == lockstep.Int(0))
		}
	})
}

func TestEveryShardHasOneClock(t *testing.T) {
	t.Parallel()
	b := newBank(t, true)
	results := b.run(lockstep.SQL("a", "SELECT NOW(6)"), lockstep.SQL("b", "SELECT SLEEP(0.01)"), lockstep.SQL("b", "SELECT NOW(6)")).Results
	assert.Equal(t, results[0].Rows, results[2].Rows)
}

func TestSizeFailsOnlyItsOwnIntent(t *testing.T) {
	eachWay(t, func(t *testing.T, soleWriter bool) {
		b := newBank(t, soleWriter)
		body := lockstep.String(strings.Repeat("é'", 200<<10))
		for _, shard := range b.Config.ShardNames() {
			b.run(lockstep.SQL(shard, "INSERT INTO note VALUES (1, 'big', ?)", body))
		}
		const read = "SELECT body FROM note"
		outcomes := b.together(
			transfer("", 1, 1),
			lockstep.NewIntent("", lockstep.SQL("a", read)),
			lockstep.NewIntent("", lockstep.SQL("a", read)),
			transfer("", 1, 1),
			lockstep.NewIntent("shards", credit("b", 1, 1), lockstep.SQL("a", read), lockstep.SQL("b", read)),
			lockstep.NewIntent("rows", credit("b", 1, 1), lockstep.SQL("a", "SELECT body FROM note, account")),
			lockstep.NewIntent("row", credit("b", 1, 1), lockstep.SQL("a", "SELECT REPEAT(body, 5) FROM note")),
			transfer("", 1, 1))
		for _, outcome := range outcomes[1:3] {
			assert.True(t, body == outcome.Results[0].Rows[0][0])
		}
		for _, outcome := range outcomes[4:7] {
			require.Equal(t, lockstep.Aborted, outcome.State, outcome.ID)
			assert.Equal(t, events.CodeTooLarge, outcome.Error.Code, outcome.ID)
		}
		b.requireMoved(1, 3)
	})
}

func TestTheMostStatements(t *testing.T) {
	t.Parallel()
	b := newBank(t, true)
	statements := make([]lockstep.Statement, events.MaxStatements)
	for i := range statements {
		statements[i] = lockstep.SQL("a", "UPDATE account SET balance=balance+1 WHERE id=1")
	}
	assert.Len(t, b.run(statements...).Results, events.MaxStatements)
	assert.Equal(t, openingBalance+events.MaxStatements, b.balance("a", 1))
	assert.Equal(t, events.CodeTooLarge, b.outcome(lockstep.NewIntent("", append(statements, statements[0])...)).Error.Code)
}
