package interactive

import (
	"context"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
)

const readOnly = "START TRANSACTION READ ONLY"

func (s session) sum(shard string) int {
	sum, err := strconv.Atoi(s.text("SELECT SUM(balance) FROM " + shard + ".account"))
	require.NoError(s.t, err)
	return sum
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
			reader.do(readOnly)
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
