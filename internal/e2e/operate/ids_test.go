package operate

import (
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv"
)

// manyIDs takes several pages to collect.
const manyIDs = 4500

func jot(shard string) lockstep.Statement {
	return lockstep.SQL(shard, "INSERT INTO note (body) VALUES ('x')")
}

// sendAll sends a statement under many ids, and counts the outcomes by their state.
func (r *rig) sendAll(statement lockstep.Statement) map[events.State]int {
	calls := make([]*lockstep.Call, manyIDs)
	for i := range calls {
		calls[i] = r.client.Start(r.ctx, lockstep.NewIntent(name("id", i), statement))
	}
	states := map[events.State]int{}
	for _, call := range calls {
		outcome, _ := call.Wait() // its state says the same
		states[outcome.State]++
	}
	return states
}

func (r *rig) requireAllUsed(shard string) {
	r.t.Helper()
	require.Equal(r.t, map[events.State]int{lockstep.Rejected: manyIDs}, r.sendAll(jot(shard)))
}

func (r *rig) awaitRings() {
	ring := r.Config.ShardNames()
	for _, shard := range ring {
		r.awaitShard(shard, func(s events.ShardState) bool { return slices.Equal(s.Ring, ring) })
	}
}

func TestIDsOutliveAllTheShardsThatHadThem(t *testing.T) {
	t.Parallel()
	all := []testenv.Shard{shared(t, "a", true), shared(t, "b", false), shared(t, "c", true), shared(t, "d", true)}
	r := newRig(t, testenv.Options{Idle: true, Shards: all})
	a, b, c, d := r.Config.Shards["a"], r.Config.Shards["b"], r.Config.Shards["c"], r.Config.Shards["d"]
	delete(r.Config.Shards, "c")
	delete(r.Config.Shards, "d")
	require.NoError(t, r.Serve(r.ctx))
	r.connect()
	require.Equal(t, map[events.State]int{lockstep.Committed: manyIDs}, r.sendAll(jot("a")))

	r.restart(func() { r.Config.Shards["c"], r.Config.Shards["d"] = c, d })
	r.requireAllUsed("c")
	r.awaitRings()
	r.until("nothing is open", func() bool { return len(r.state().Groups()) == 0 })

	r.restart(func() { delete(r.Config.Shards, "a"); delete(r.Config.Shards, "b") })
	assert.Contains(t, r.lockstep(1, "retire", "--shard", "a"), "shard b has left the config too")
	r.restart(func() { r.Config.Shards["a"], r.Config.Shards["b"] = a, b })
	for _, leaving := range []string{"a", "b"} {
		r.restart(func() { delete(r.Config.Shards, leaving) })
		r.lockstep(0, "retire", "--shard", leaving)
		r.awaitRings()
	}
	r.requireAllUsed("d")
	assert.Equal(t, manyIDs, r.number("c", "SELECT COUNT(*) FROM "+events.TableOutcomes))
}

func TestIDsHoldOnAllShardsUnderANewLog(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.Options{Shards: []testenv.Shard{shared(t, "a", true), shared(t, "b", false), shared(t, "c", true)}})
	r.sendAll(jot("a"))
	require.NoError(t, r.Stop())
	for _, shard := range []string{"b", "c"} {
		r.exec(shard, "DELETE FROM "+events.TableOutcomes) // as if the copies had gone with the log
	}
	require.NoError(t, os.RemoveAll(r.Config.NATS.Store))
	require.ErrorContains(t, r.Serve(r.ctx), "belongs to log")

	// Shard b serves before the one that has the ids is bound.
	r.lockstep(0, "rebind", "--shard", "b", "--accept-loss")
	require.NoError(t, r.Run(testenv.Roles{Server: true, Coordinator: true, Shards: []string{"b"}}).WaitReady(r.ctx))
	r.connect()
	early := r.client.Start(r.ctx, lockstep.NewIntent(name("id", 0), add("b", 1, 1)))
	r.until("the intent waits for shard a", func() bool {
		outcome, err := r.client.Status(r.ctx, name("id", 0))
		return err == nil && outcome.State == lockstep.Pending && outcome.Error.Shard == "a"
	})
	for _, shard := range []string{"a", "c"} {
		r.lockstep(0, "rebind", "--shard", shard, "--accept-loss")
		r.Run(testenv.Roles{Shards: []string{shard}})
	}
	_, err := early.Wait()
	require.ErrorContains(t, err, "id_reused")
	r.requireAllUsed("b")
	r.awaitRings()
	r.requireAllUsed("c")
}
