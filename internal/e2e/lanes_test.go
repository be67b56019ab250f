package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/testenv"
)

// watchWaits gives a channel that gets each lock wait that a participant reports.
func (b *bank) watchWaits() <-chan events.Wait {
	admin, err := b.ConnectAdmin()
	require.NoError(b.t, err)
	waits := make(chan events.Wait, 1024)
	_, err = eventlog.Listen(admin, b.Config.Name.Beat("*"), func(beat *events.Beat) {
		for _, wait := range beat.Waits {
			select {
			case waits <- wait:
			default:
			}
		}
	})
	require.NoError(b.t, err)
	require.NoError(b.t, admin.Flush())
	return waits
}

// blocked waits until that many different groups have been seen waiting for an
// outsider on one shard, and have voted on the other, whose locks they thus hold.
func (b *bank) blocked(waits <-chan events.Wait, groups int) {
	b.t.Helper()
	for seen := map[events.Position]bool{}; len(seen) < groups; {
		select {
		case wait := <-waits:
			if wait.Outsider != "" && b.voted(wait.Waiter.GTID) {
				seen[wait.Waiter.GTID] = true
			}
		case <-b.ctx.Done():
			b.t.Fatal("too few groups wait for an outsider")
		}
	}
}

func (b *bank) voted(gtid events.Position) bool {
	return b.logged(func(e events.Event) bool {
		vote, ok := e.(*events.Vote)
		return ok && vote.Round.GTID == gtid && vote.Stall == events.NoStall
	})
}

func TestALockedRowHoldsUpOnlyItsIntent(t *testing.T) {
	eachWay(t, func(t *testing.T, soleWriter bool) {
		b := newBank(t, soleWriter)
		waits, outsider := b.watchWaits(), b.lock("b", 1)
		stuck := b.client.Start(b.ctx, transfer("stuck", 1, 7))
		b.together(transfer("", 2, 1), transfer("", 3, 1))
		b.blocked(waits, 1)
		for range 20 {
			b.commit(transfer("", 2, 1))
		}
		assert.Equal(t, lockstep.Pending, b.status("stuck").State)
		require.NoError(t, outsider.Rollback())
		assert.Equal(t, lockstep.Committed, b.wait(stuck).State)
		b.requireMoved(1, 7)
		b.requireMoved(2, 21)
	})
}

func TestTimeout(t *testing.T) {
	eachWay(t, func(t *testing.T, soleWriter bool) {
		b := openBank(t, testenv.Options{
			Shards:    sharedShards(t, 2, soleWriter, ""),
			Configure: func(c *testenv.Config) { c.Limits.IntentTime = 2 * time.Second },
		})
		outsider := b.lock("b", 1)
		outcomes := b.together(
			transfer("locked", 1, 7),
			lockstep.NewIntent("endless", debit("a", 2, 1), lockstep.SQL("b", "SELECT SLEEP(1000)")),
			lockstep.NewIntent("slow", debit("a", 3, 1), lockstep.SQL("b", "SELECT SLEEP(0.3)"), credit("b", 3, 1)),
			lockstep.NewIntent("moot", debit("a", 4, 1000), lockstep.SQL("a", "SELECT SLEEP(1000)")))
		for _, outcome := range outcomes[:2] {
			require.Equal(t, lockstep.Aborted, outcome.State)
			assert.Equal(t, []any{events.CodeTimeout, "b", 1}, []any{outcome.Error.Code, outcome.Error.Shard, *outcome.Error.Statement})
		}
		assert.Equal(t, events.CodeExpectRows, outcomes[3].Error.Code)
		require.NoError(t, outsider.Rollback())
		b.requireNoLocks("a")
		b.requireNoLocks("b")
		b.requireMoved(1, 0)
		b.requireMoved(2, 0)
		b.requireMoved(3, 1)
	})
}

// Each intent takes account 1 on one shard, and is held up on the other until its rival has it there.
func TestDeadlockAcrossShardsIsUnseen(t *testing.T) {
	eachWay(t, func(t *testing.T, soleWriter bool) {
		b := newBank(t, soleWriter)
		waits, gateA, gateB := b.watchWaits(), b.lock("a", 8), b.lock("b", 9)
		calls := []*lockstep.Call{
			b.client.Start(b.ctx, lockstep.NewIntent("", debit("a", 1, 1), credit("b", 9, 0), credit("b", 1, 1))),
			b.client.Start(b.ctx, lockstep.NewIntent("", credit("b", 1, 2), credit("a", 8, 0), debit("a", 1, 2))),
		}
		b.blocked(waits, 2)
		require.NoError(t, gateA.Rollback())
		require.NoError(t, gateB.Rollback())
		for _, call := range calls {
			assert.Equal(t, lockstep.Committed, b.wait(call).State)
		}
		b.requireMoved(1, 3)
		assert.True(t, b.logged(func(e events.Event) bool {
			d, ok := e.(*events.Decision)
			return ok && d.Reason == "deadlock across shards"
		}))
	})
}

func TestSlowIntentsGetLanesOfTheirOwn(t *testing.T) {
	t.Parallel()
	b := newBank(t, true)
	wave := func() {
		intents := make([]lockstep.Intent, accounts)
		for i := range intents {
			intents[i] = transfer("", i, 1)
			intents[i].Statements = append(intents[i].Statements, lockstep.SQL("b", "SELECT SLEEP(0.02)"))
		}
		b.together(intents...)
	}
	wave()
	wave()
	alone := 0
	b.logged(func(e events.Event) bool {
		if group, ok := e.(*events.Group); ok && group.Lane == events.SoloLane {
			alone++
		}
		return false
	})
	assert.GreaterOrEqual(t, alone, accounts)
	b.requireMoved(1, 2)
}

func TestWaitingForASlowIntentIsNoTimeout(t *testing.T) {
	t.Parallel()
	b := openBank(t, testenv.Options{
		Shards:    sharedShards(t, 2, true, ""),
		Configure: func(c *testenv.Config) { c.Limits.IntentTime = 2 * time.Second },
	})
	nap := func(id string) lockstep.Intent {
		return lockstep.NewIntent(id, debit("a", 1, 1), lockstep.SQL("a", "SELECT SLEEP(1.1)"), credit("b", 1, 1))
	}
	for _, outcome := range b.together(nap("first"), nap("second")) {
		assert.Equal(t, lockstep.Committed, outcome.State, "%v", outcome.Error)
	}
	b.requireMoved(1, 2)
}
