package e2e

import (
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv"
)

// manyIDs is enough for every pair of five shards to keep some.
const manyIDs = 60

// fleet is a bank whose participants can be stopped one by one.
type fleet struct {
	*bank
	owners map[string]*testenv.Process
}

func newFleet(t *testing.T, shards int, soleWriter bool) fleet {
	opts := testenv.Options{Shards: sharedShards(t, shards, soleWriter, ""), Idle: true, Gateway: true}
	f := fleet{openBank(t, opts), map[string]*testenv.Process{}}
	require.NoError(t, f.Run(testenv.Roles{Server: true, Coordinator: true, Gateway: true}).WaitReady(f.ctx))
	require.NoError(t, f.Run(testenv.Roles{Coordinator: true}).WaitReady(f.ctx))
	for _, shard := range f.Config.ShardNames() {
		f.start(shard)
	}
	f.connect()
	return f
}

func (f fleet) start(shard string) {
	f.owners[shard] = f.Run(testenv.Roles{Shards: []string{shard}})
	require.NoError(f.t, f.owners[shard].WaitReady(f.ctx))
}

func (f fleet) stop(shard string) { require.NoError(f.t, f.owners[shard].Stop()) }

// each sends the same statements under many ids.
func (b *bank) each(prefix string, statements ...lockstep.Statement) []lockstep.Outcome {
	intents := make([]lockstep.Intent, manyIDs)
	for i := range intents {
		intents[i] = lockstep.NewIntent(fmt.Sprint(prefix, i), statements...)
	}
	return b.together(intents...)
}

func requireAll(t *testing.T, want events.State, outcomes []lockstep.Outcome) {
	t.Helper()
	for _, outcome := range outcomes {
		require.Equal(t, want, outcome.State, "%s: %v", outcome.ID, outcome.Error)
	}
}

func requireReused(t *testing.T, first events.State, outcomes []lockstep.Outcome) {
	t.Helper()
	requireAll(t, lockstep.Rejected, outcomes)
	for _, outcome := range outcomes {
		require.Equal(t, events.CodeIDReused, outcome.Error.Code)
		require.Equal(t, first, outcome.Error.FirstState)
	}
}

// commitAs credits an account through the gateway under an id, once ready has returned.
func (b *bank) commitAs(id, shard string, account int, ready func()) (errno uint16) {
	db, err := sql.Open("mysql", b.GatewayDSN(shard))
	require.NoError(b.t, err)
	defer db.Close()
	tx, err := db.BeginTx(b.ctx, nil)
	require.NoError(b.t, err)
	_, err = tx.Exec("SET lockstep_transaction_id = '" + id + "'")
	require.NoError(b.t, err)
	_, err = tx.Exec(fmt.Sprint("UPDATE account SET balance = balance + 1 WHERE id = ", account))
	require.NoError(b.t, err)
	ready()
	err = tx.Commit()
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return refusal.Number
	}
	require.NoError(b.t, err)
	return 0
}

func TestAnIDHasOneOutcomeWhateverItsShards(t *testing.T) {
	eachWay(t, func(t *testing.T, soleWriter bool) {
		f := newFleet(t, 5, soleWriter)
		requireAll(t, lockstep.Committed, f.each("paid", debit("a", 1, 1), credit("b", 1, 1)))
		requireAll(t, lockstep.Aborted, f.each("refused", debit("a", 2, 1000)))

		for _, elsewhere := range [][]lockstep.Statement{{credit("b", 3, 1), credit("c", 3, 1)}, {credit("e", 3, 1)}} {
			requireReused(t, lockstep.Committed, f.each("paid", elsewhere...))
			requireReused(t, lockstep.Aborted, f.each("refused", elsewhere...))
		}
		for i := range 10 {
			assert.EqualValues(t, 1062, f.commitAs(fmt.Sprint("paid", i), "d", 3, func() {}))
			assert.EqualValues(t, 1062, f.commitAs(fmt.Sprint("refused", i), "d", 3, func() {}))
		}
		requireAll(t, lockstep.Committed, f.each("paid", debit("a", 1, 1), credit("b", 1, 1)))
		f.requireMoved(1, manyIDs)
		for _, shard := range f.Config.ShardNames() {
			assert.Equal(t, openingBalance, f.balance(shard, 3))
		}
	})
}

func TestAnIDThatComesTwiceAtOnceCommitsOnce(t *testing.T) {
	eachWay(t, func(t *testing.T, soleWriter bool) {
		f := newFleet(t, 4, soleWriter)
		var racing sync.WaitGroup
		for _, shard := range f.Config.ShardNames() {
			racing.Go(func() { f.each("intent", credit(shard, 1, 1)) })
		}
		racing.Wait()

		const sessions = 20
		for i := range sessions {
			var both sync.WaitGroup
			both.Add(2)
			errnos := make([]uint16, 2)
			for j, shard := range []string{"a", "c"} {
				racing.Go(func() {
					errnos[j] = f.commitAs(fmt.Sprint("session", i), shard, 1, func() { both.Done(); both.Wait() })
				})
			}
			racing.Wait()
			require.Contains(t, errnos, uint16(0))
			require.Contains(t, []uint16{1062, events.ErrnoRetry}, errnos[0]+errnos[1])
		}
		gained := 0
		for _, shard := range f.Config.ShardNames() {
			gained += f.balance(shard, 1) - openingBalance
		}
		assert.Equal(t, manyIDs+sessions, gained)
	})
}

func TestIDsHoldWhileAnyOneShardIsDown(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 4, true)
	shards := f.Config.ShardNames()
	requireAll(t, lockstep.Committed, f.each("a", credit("a", 1, 1)))
	for i, down := range shards[:3] {
		next := shards[i+1]
		f.stop(down)
		// Those of earlier turns ended while one of their keepers was away.
		for _, earlier := range shards[:i+1] {
			requireReused(t, lockstep.Committed, f.each(earlier, credit(next, 2, 1)))
		}
		requireAll(t, lockstep.Committed, f.each(next, credit(next, 1, 1)))
		for j := range 5 {
			assert.EqualValues(t, 1062, f.commitAs(fmt.Sprint(down, j), next, 2, func() {}))
			assert.Zero(t, f.commitAs(fmt.Sprint("session-", next, j), next, 3, func() {}))
			assert.Equal(t, lockstep.Committed, f.status(fmt.Sprint(down, j)).State)
		}
		assert.Equal(t, openingBalance, f.balance(next, 2))
		f.start(down)
	}
}

func TestCopiesOfAnOutcomeExpireWithIt(t *testing.T) {
	t.Parallel()
	brief := func(c *testenv.Config) { c.Retention.Log, c.Retention.Outcomes = time.Second, time.Second }
	b := openBank(t, testenv.Options{Shards: sharedShards(t, 3, true, ""), Configure: brief})
	requireAll(t, lockstep.Committed, b.each("t", credit("a", 1, 1)))
	for i := range manyIDs {
		b.until("the id is forgotten", func() bool { return b.status(fmt.Sprint("t", i)).State == lockstep.Unknown })
	}
	requireAll(t, lockstep.Committed, b.each("t", credit("c", 1, 1)))
}
