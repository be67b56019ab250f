package operate

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv"
)

func TestAbortEndsOnlyWhatIsUndecided(t *testing.T) {
	t.Parallel()
	r := newBank(t)
	call, release := r.halfRun("stuck")
	gtid := r.state().Groups()[0].GTID()
	assert.Contains(t, r.lockstep(0, "resolve", "stuck"), "is undecided. Shards awaited: b")
	require.NotNil(t, r.state().Group(gtid), "explaining changes nothing")
	r.lockstep(0, "resolve", "stuck", "--abort")
	assert.Nil(t, r.state().Group(gtid))

	release()
	_, err := call.Wait()
	require.NoError(t, err)
	assert.Contains(t, r.lockstep(1, "resolve", "stuck", "--abort"), "final")
	r.requireMoved(1)
}

// forget leaves a shard as a copy from before all commits would be, but for its users' rows.
func (r *rig) forget(shard string) {
	r.exec(shard, "SET sql_log_bin = 0; DELETE FROM _lockstep_markers; DELETE FROM _lockstep_outcomes; UPDATE _lockstep_shard SET floor = 0; SET sql_log_bin = 1")
}

func (r *rig) awaitFailure(shard string, code events.Code) {
	r.t.Helper()
	r.awaitShard(shard, func(s events.ShardState) bool { return s.Failure != nil })
	require.Equal(r.t, code, r.state().Shard(shard).Failure.Code)
}

func TestAcceptingKeepsOutcomesThroughRestarts(t *testing.T) {
	t.Parallel()
	const transfers = 6
	r := newBank(t)
	for i := range transfers {
		r.commit(transfer(name("t", i), min(i, 1)))
	}
	r.relaunch(func() {
		r.forget("a")
		r.exec("a", "DELETE FROM account WHERE id = 0; UPDATE account SET balance = 0")
		r.forget("b")
	})
	r.awaitFailure("a", events.CodeReplayMismatch)
	r.awaitFailure("b", events.CodeDataLost)

	assert.Contains(t, r.lockstep(0, "resolve", "t-0"), "Shard a has failed with replay_mismatch")
	assert.Contains(t, r.lockstep(1, "resolve", "t-0", "--accept", "--reason", "x"), "one at a time")
	assert.Contains(t, r.lockstep(1, "resolve", "t-0", "--shard", "a", "--accept"), "needs a reason")
	r.lockstep(0, "resolve", "--shard", "a", "--retry")
	r.exec("a", "INSERT INTO account VALUES (3, 0) ON DUPLICATE KEY UPDATE balance = balance - 1")
	r.lockstep(0, "resolve", "t-0", "--shard", "a", "--accept", "--reason", "debited account 3 instead")
	r.lockstep(0, "resolve", "--shard", "b", "--accept", "--all", "--reason", "the rows are there")
	require.NoError(t, r.Serving().WaitReady(r.ctx))

	r.restart(func() {})
	for i := range transfers {
		r.commit(transfer(name("t", i), min(i, 1)))
	}
	r.requireMoved(transfers)
}

func TestAWaivedCommitIsKnownToBinlogcheck(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.Options{Shards: []testenv.Shard{shared(t, "a", true), {Name: "b", Script: script}}})
	r.commit(transfer("kept", 0))
	server := r.Shard("b").Server
	backup, err := server.Backup()
	require.NoError(t, err)
	r.commit(transfer("lost", 0))
	require.NoError(t, server.Restore(r.ctx, backup))
	r.awaitFailure("b", events.CodeDataLost)

	r.exec("b", "UPDATE account SET balance = balance + 1 WHERE id = 0")
	r.lockstep(0, "resolve", "lost", "--accept", "--reason", "credited by hand")
	r.commit(transfer("lost", 0))
	r.commit(transfer("next", 0))
	r.requireMoved(3)
	report := r.binlogcheck()
	assert.Empty(t, report.Violations)
	assert.Contains(t, fmt.Sprint(report), "an operator accepted data_lost")
}

func TestAcceptingAHoleInTheLog(t *testing.T) {
	t.Parallel()
	r := newBank(t)
	r.commit(transfer("old", 0))
	for _, shard := range []string{"a", "b"} {
		r.awaitShard(shard, func(s events.ShardState) bool { return s.Needs > 1 })
	}
	require.NoError(t, r.log.Trim(r.ctx, r.state().Needed(), time.Now()))
	r.relaunch(func() { r.exec("a", "UPDATE _lockstep_shard SET floor = 0") })
	r.awaitFailure("a", events.CodeDataLost)

	assert.Contains(t, r.lockstep(0, "resolve", "--shard", "a"), "oldest checkpoint")
	r.lockstep(0, "resolve", "--shard", "a", "--accept", "--reason", "nothing is missing")
	r.commit(transfer("new", 0))
	r.restart(func() {})
	r.commit(transfer("old", 0))
	r.requireMoved(2)
}
