package interactive

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/testenv"
)

func TestATakeoverEndsTheSessionsWhoseStateItLoses(t *testing.T) {
	t.Parallel()
	eachDoor(t, setup{soleWriter: true}, func(t *testing.T, b *bank) {
		temporary, locking, plain := b.session(), b.session(), b.session()
		temporary.do("CREATE TEMPORARY TABLE b.account (id INT, balance INT)")
		locking.do("LOCK TABLES b.note WRITE, a.account WRITE")
		plain.do("SET @kept = 7")
		b.takeOver()
		for _, s := range []session{temporary, locking} {
			assert.ErrorContains(t, s.try(add("a", 1, 1)), "connect again")
			err := s.try(add("b", 1, 1))
			require.Error(t, err)
			assert.Zero(t, errno(err), "the connection is still open")
		}
		plain.do("UPDATE b.account SET balance = @kept WHERE id = 1", add("a", 1, 1))
		assert.Equal(t, "101 7", b.balances(1))
	})
}

func TestTheLocksOfAGatewayThatVanishesRunOut(t *testing.T) {
	t.Parallel()
	b := open(t, setup{})
	link, addr := startProxy(t, b.Config.NATS.Listen), b.reserve()
	b.runWith(testenv.Roles{Gateway: true}, func(c *testenv.Config) { c.NATS.Listen, c.Gateway.Listen = link.Addr(), addr })
	tables, named, rival := b.sessionAt(addr), b.sessionAt(addr), b.session()
	tables.do("LOCK TABLES b.account WRITE")
	require.Equal(t, "1", named.text("SELECT GET_LOCK('job', 0)"))
	require.Equal(t, "0", rival.text("SELECT GET_LOCK('job', 0)"))
	link.Partition()
	require.Equal(t, "1", rival.text("SELECT GET_LOCK('job', 30)"))
	rival.do(add("b", 1, 1))
	link.Heal()
	assert.ErrorContains(t, tables.try(add("b", 1, 1)), "connect again")
	assert.ErrorContains(t, named.try(add("b", 1, 1)), "connect again", "the lock is on another shard")
	assert.Equal(t, "100 101", b.balances(1))
}
