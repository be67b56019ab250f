package projector

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
)

func TestABarrierFromHoldToAllow(t *testing.T) {
	l := newTestLog()
	barriers := func() []events.TableBarrier { return l.Shard("a").Barriers }
	assert.Empty(t, l.add(&events.Barrier{Shard: "none", Mode: events.Hold}))
	l.add(&events.Barrier{Shard: "a", Tables: []string{"t"}, Mode: events.Hold})
	held := barriers()
	require.Len(t, held, 1)

	assert.Empty(t, l.add(&events.Enforced{Shard: "a", Epoch: l.Shard("a").Epoch + 1, Barrier: held[0].At}))
	l.add(&events.Enforced{Shard: "a", Epoch: l.Shard("a").Epoch, Barrier: held[0].At})
	assert.False(t, held[0].InForce, "a copy never changes")
	l.add(&events.Barrier{Shard: "a", Tables: []string{"T"}, Mode: events.Deny})
	l.add(&events.Barrier{Shard: "a", Tables: []string{"t"}, Mode: events.Allow, Lifts: held[0].At})
	require.Len(t, barriers(), 1, "the hold's owner does not lift the deny")
	assert.True(t, barriers()[0].InForce)
	assert.Equal(t, barriers(), Restore(&events.Origin{Checkpoint: *l.Snapshot()}).Shard("a").Barriers)

	l.add(&events.Barrier{Shard: "a", Tables: []string{"t"}, Mode: events.Allow})
	assert.Empty(t, barriers())
}

func TestAnAcceptNamesTheFailureThatStands(t *testing.T) {
	l := newTestLog()
	epoch := l.Shard("a").Epoch
	accept := &events.Accept{Shard: "a", Code: events.CodeDataLost, Loss: events.LossDirect}
	assert.Empty(t, l.add(accept))
	l.add(&events.Failed{Shard: "a", Epoch: epoch, Code: events.CodeDataLost, Loss: events.LossHistory})
	assert.Empty(t, l.add(accept))
	l.add(&events.Failed{Shard: "a", Epoch: epoch, Code: events.CodeDataLost, Loss: events.LossDirect})
	l.add(accept)
	assert.Len(t, l.Shard("a").Accepted, 1)
	l.add(&events.Floor{Shard: "a", Epoch: epoch})
	assert.Empty(t, l.Shard("a").Accepted)
}

func TestAShardWithAnOpenGroupIsNotRetired(t *testing.T) {
	l := newTestLog()
	g := l.open(transfers(1))
	assert.Empty(t, l.add(&events.Retire{Shard: "a"}))
	l.add(g.Abort(""))
	l.add(&events.Retire{Shard: "a"})
	assert.True(t, l.Shard("a").Retired)
}

func TestNothingIsTrimmedWhileAShardHasFailed(t *testing.T) {
	l := newTestLog()
	l.add(l.Snapshot())
	floor := func(shard string) { l.add(&events.Floor{Shard: shard, Epoch: l.Shard(shard).Epoch, Needs: 2}) }
	for _, shard := range l.Shards() {
		floor(shard.Name)
	}
	require.NotZero(t, l.Trimmable())
	l.add(&events.Failed{Shard: "a", Epoch: l.Shard("a").Epoch, Code: events.CodeDataLost, Loss: events.LossHistory})
	assert.Zero(t, l.Trimmable())
	floor("a")
	assert.NotZero(t, l.Trimmable())
}
