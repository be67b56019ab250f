package interactive

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/proxy"
)

func TestOneShardLeavesNoTrace(t *testing.T) {
	eachWay(t, func(t *testing.T, way setup) {
		b := open(t, way)
		b.session().do("BEGIN", add("b", 1, 1), balance("b", 2), "COMMIT", add("b", 1, 1))
		assert.Equal(t, "100 102", b.balances(1))
		assert.Empty(t, logged[*events.Group](b))
		assert.Empty(t, logged[*events.Vote](b))
		for _, table := range []string{events.TableMarkers, events.TableOutcomes} {
			assert.Equal(t, "0", b.stored("b", "SELECT COUNT(*) FROM "+table))
		}
	})
}

// vitess 7129
func TestADisconnectFreesTheLocks(t *testing.T) {
	eachWay(t, func(t *testing.T, way setup) {
		b := open(t, way)
		holder, holderLink := b.fragileSession()
		waiter, waiterLink := b.fragileSession()
		holder.move(1, 1)
		waiter.move(2, 1)
		end := waiter.start(add("b", 1, 1))
		b.blocked()
		require.Equal(t, 1, waiterLink.Cut())
		require.Error(t, <-end)
		b.until("the waiter is gone", func() bool { return len(b.waits()) == 0 })
		holder.do(balance("a", 2), balance("b", 2))
		require.Equal(t, 1, holderLink.Cut())
		b.awaitNoLocks()
		assert.Equal(t, []string{"100 100", "100 100"}, []string{b.balances(1), b.balances(2)})
	})
}

func TestAnIdleTransactionIsRolledBackOnceSomethingWaits(t *testing.T) {
	t.Parallel()
	eachDoor(t, setup{configure: func(c *testenv.Config) { c.Gateway.IdleTime = time.Second }}, func(t *testing.T, b *bank) {
		harmless, awaited := b.session(), b.session()
		harmless.move(2, 1)
		awaited.move(1, 1)
		b.session().do(add("b", 1, 10))
		assert.Equal(t, events.ErrnoRetry, errno(awaited.try("COMMIT")))
		harmless.do("COMMIT")
		b.awaitNoLocks()
		assert.Equal(t, []string{"100 110", "99 101"}, []string{b.balances(1), b.balances(2)})
	})
}

func TestAGatewayThatVanishesLeavesNoLocks(t *testing.T) {
	eachWay(t, func(t *testing.T, way setup) {
		b := open(t, way)
		link, addr := startProxy(t, b.Config.NATS.Listen), b.reserve()
		b.runWith(testenv.Roles{Gateway: true}, func(c *testenv.Config) { c.NATS.Listen, c.Gateway.Listen = link.Addr(), addr })
		s := b.sessionAt(addr)
		s.move(1, 1)
		link.Partition()
		b.awaitNoLocks()
		link.Heal()
		assert.Equal(t, events.ErrnoRetry, errno(s.try("COMMIT")))
		assert.Equal(t, "100 100", b.balances(1))
	})
}

func TestTheOutcomeOfALostCommitIsKept(t *testing.T) {
	eachWay(t, func(t *testing.T, way setup) {
		b := open(t, way)
		for account, want := range []struct {
			action   proxy.Action
			state    events.State
			balances string
		}{{proxy.LoseReply, events.StateCommitted, "99 101"}, {proxy.Drop, events.StateAborted, "100 100"}} {
			s, link := b.fragileSession()
			s.move(account, 1)
			id, fault := s.id(), onCommit(link, want.action)
			require.Error(t, s.try("COMMIT"))
			b.fired(fault)
			assert.Equal(t, want.state, b.session().awaitState(id))
			assert.Equal(t, want.balances, b.balances(account))
		}
	})
}

func TestAnIDCommitsAtMostOnce(t *testing.T) {
	eachWay(t, func(t *testing.T, way setup) {
		b := open(t, way)
		const name = "SET lockstep_transaction_id = 'once'"
		var ends []<-chan error
		for account := range 4 {
			s := b.session()
			s.move(account, 1)
			ends = append(ends, s.start(name, "COMMIT"))
		}
		commits := 0
		for _, end := range ends {
			if err := <-end; err == nil {
				commits++
			} else {
				assert.Contains(t, []int{1062, events.ErrnoRetry}, errno(err), err)
			}
		}
		s := b.session()
		require.LessOrEqual(t, commits, 1)
		assert.Equal(t, commits == 1, s.awaitState("once") == events.StateCommitted)
		for _, shard := range b.Config.ShardNames() {
			assert.Equal(t, 1062, errno(s.try("BEGIN", name, add(shard, 9, 1), "COMMIT")))
		}
		assert.Equal(t, []int{1000 - commits, 1000 + commits}, []int{s.sum("a"), s.sum("b")})
	})
}

func TestADirectCommitInDoubtSaysSo(t *testing.T) {
	eachWay(t, func(t *testing.T, way setup) {
		b := open(t, way)
		s := b.session()
		s.do("BEGIN", add("b", 1, 1))
		// The first reply is for the tally that travels with the COMMIT, so the link stays until the commit shows.
		fault := b.link.Arm(proxy.Trigger{Match: proxy.Contains("COMMIT"), Action: proxy.LoseReply, After: func() {
			assert.Eventually(t, func() bool { return b.balances(1) == "100 101" }, 10*time.Second, time.Millisecond)
		}})
		err := s.try("COMMIT")
		b.fired(fault)
		require.Equal(t, events.ErrnoUnknown, errno(err), err)
		warning := s.row("SHOW WARNINGS")
		assert.Equal(t, "302", warning[1])
		assert.ErrorContains(t, err, strings.Fields(warning[2])[0])
		assert.Equal(t, "100 101", b.balances(1))
	})
}

func TestACommitThatAShardHasYetToApplyWarns(t *testing.T) {
	eachWay(t, func(t *testing.T, way setup) {
		b := open(t, way)
		s, nowhere := b.session(), b.reserve()
		s.move(1, 1)
		id := s.id()
		fault := b.link.Arm(proxy.Trigger{Match: proxy.Contains("COMMIT"), Action: proxy.Drop, Before: func() { b.link.Retarget(nowhere) }})
		s.do("COMMIT")
		b.fired(fault)
		warning := s.row("SHOW WARNINGS")
		assert.Equal(t, []string{"302", id}, []string{warning[1], strings.Fields(warning[2])[0]})
		assert.Equal(t, "99 100", b.balances(1))
		b.link.Retarget(b.Shard("b").Server.Addr())
		b.until("b has the commit", func() bool { return b.balances(1) == "99 101" })
	})
}

func TestDDLInDoubtIsNotCalledRolledBack(t *testing.T) {
	eachWay(t, func(t *testing.T, way setup) {
		b := open(t, way)
		s := b.session()
		fault := b.link.Arm(proxy.Trigger{Match: proxy.Contains("extra"), Action: proxy.LoseReply})
		err := s.try("CREATE TABLE b.extra (id INT PRIMARY KEY)")
		b.fired(fault)
		require.Equal(t, events.ErrnoUnknown, errno(err), err)
		assert.ErrorContains(t, err, "look at the schema")
	})
}
