package interactive

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
)

const (
	readOnly   = "START TRANSACTION READ ONLY"
	consistent = "START TRANSACTION WITH CONSISTENT SNAPSHOT"
)

func (s session) sum(shard string) int {
	return s.number("SELECT SUM(balance) FROM " + shard + ".account")
}

func TestSnapshotsShowWholeTransfers(t *testing.T) {
	eachWay(t, func(t *testing.T, way setup) {
		b := open(t, way)
		ctx, stop := context.WithCancel(b.ctx)
		defer stop()
		var writers errgroup.Group
		repeat := func(write func() error) {
			writers.Go(func() (err error) {
				for err == nil && ctx.Err() == nil {
					err = write()
				}
				return err
			})
		}
		across, direct, reader := b.session(), b.session(), b.session()
		repeat(func() error { return across.try("BEGIN", add("a", 1, -1), add("b", 1, 1), "COMMIT") })
		repeat(func() error { return direct.try("BEGIN", add("b", 2, -1), add("b", 3, 1), "COMMIT") })
		repeat(func() error {
			_, err := b.client.Submit(b.ctx, lockstep.NewIntent("", credit("b", 4), lockstep.SQL("a", "UPDATE account SET balance = balance - 10 WHERE id = 4")))
			return err
		})
		for seen := map[int]bool{}; len(seen) < 40; {
			writes := len(seen)%2 == 1
			if writes {
				reader.do(consistent, add("a", 5, -1), add("b", 5, 1))
			} else {
				reader.do(readOnly)
			}
			first := reader.sum("a")
			require.Equal(t, 2000, first+reader.sum("b"))
			reader.do("COMMIT")
			seen[first] = true
		}
		stop()
		require.NoError(t, writers.Wait())
	})
}

func TestSnapshotsTakeNoLocksAndCannotWrite(t *testing.T) {
	eachWay(t, func(t *testing.T, way setup) {
		b := open(t, way)
		reader, writer := b.session(), b.session()
		writer.move(1, 1)
		reader.do(readOnly)
		assert.Equal(t, 1000, reader.sum("a"))
		writer.do(add("a", 2, -5), add("b", 2, 5), "COMMIT", add("b", 3, 7))
		assert.Equal(t, []int{1000, 1000}, []int{reader.sum("b"), reader.sum("a")})
		assert.Equal(t, 1792, errno(reader.try(add("a", 1, 1))))
		reader.do("COMMIT", readOnly)
		assert.Equal(t, []int{994, 1013}, []int{reader.sum("a"), reader.sum("b")})
	})
}

func TestAConsistentSnapshotCanWrite(t *testing.T) {
	t.Parallel()
	eachDoor(t, setup{soleWriter: true}, func(t *testing.T, b *bank) {
		s, other := b.session(), b.session()
		// The limit must not keep the view from opening.
		s.do("SET sql_select_limit = 0", consistent, "SET sql_select_limit = DEFAULT")
		other.move(1, 5)
		other.do("COMMIT")
		assert.Equal(t, []int{1000, 1000}, []int{s.sum("a"), s.sum("b")})
		s.do(add("a", 1, -1), add("b", 1, 1))
		assert.Equal(t, []int{994, 1006}, []int{s.sum("a"), s.sum("b")}, "a write goes by the latest rows")
		s.do("COMMIT", consistent, add("a", 2, -1), add("b", 2, 1), "ROLLBACK", consistent, add("b", 3, 1), "COMMIT")
		assert.Equal(t, []string{"94 106", "100 100", "100 101"}, []string{b.balances(1), b.balances(2), b.balances(3)})
		assert.Len(t, logged[*events.Group](b), 2, "one that used one shard commits directly")
		b.awaitNoLocks()
	})
}

func TestASnapshotSurvivesAShardThatIsDown(t *testing.T) {
	t.Parallel()
	b := open(t, setup{soleWriter: true})
	b.link.Retarget(b.reserve())
	require.NotZero(t, b.link.Cut())
	b.until("b is down", func() bool { return b.beat("b").Health == events.Down })
	reader := b.session()
	reader.do(readOnly)
	assert.Equal(t, 1000, reader.sum("a"))
	assert.Equal(t, events.ErrnoRetry, errno(reader.try(balance("b", 1))))
}

// reserve gives an address at which nothing listens yet.
func (b *bank) reserve() string {
	addr, err := b.ReserveAddr()
	require.NoError(b.t, err)
	return addr
}
