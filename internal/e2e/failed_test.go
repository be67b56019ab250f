package e2e

import (
	"context"
	"database/sql"
	"errors"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/projector/repair"
	"github.com/lockstep/lockstep/projector/status"
	"github.com/lockstep/lockstep/testenv"
)

func TestAFailedShardRefusesForGoodAndQuotesNoRows(t *testing.T) {
	t.Parallel()
	const secret = "private@example.com"
	shards := sharedShards(t, 2, true, "")
	b := openBank(t, testenv.Options{Shards: shards, Gateway: true})
	b.commit(lockstep.NewIntent("t", lockstep.SQL("b", "INSERT INTO note (name) VALUES (?)", lockstep.String(secret))))

	// Without its marker the commit is replayed, and meets its own row.
	require.NoError(t, b.Stop())
	b.exec("b", "DELETE FROM "+events.TableMarkers+"; UPDATE "+events.TableShard+" SET floor = 0; UPDATE note SET id = 99")
	stopWaiting, cancel := context.WithCancel(b.ctx)
	cancel()
	require.ErrorIs(t, b.Serve(stopWaiting), context.Canceled)
	var failure *events.Failed
	b.until("the shard has failed", func() bool { failure = b.failureOf("b"); return failure != nil })
	require.Contains(t, failure.Evidence, secret)
	admin, err := b.ConnectAdmin()
	require.NoError(t, err)
	report, err := status.Look(b.ctx, admin, b.Config.Name, nil, func(ctx context.Context, w *status.Watch) (*status.Report, error) {
		return w.Report(ctx, 0, false), nil
	})
	require.NoError(t, err)
	assert.Equal(t, 1, report.Unresolved.Failed)

	b.connect()
	answers := []string{b.statusUntil("t", events.CodeReplayMismatch, "needs an operator").Error.Message}
	answers = append(answers, b.request(b.nats(), "lockstep.submit", order("later", 1)))
	db, err := sql.Open("mysql", b.GatewayDSN("a"))
	require.NoError(t, err)
	defer db.Close()
	for _, opts := range []sql.TxOptions{{}, {ReadOnly: true}} {
		tx, err := db.BeginTx(b.ctx, &opts)
		require.NoError(t, err)
		_, err = tx.Exec("SELECT * FROM b.account")
		refusal, _ := errors.AsType[*mysql.MySQLError](err)
		require.NotNil(t, refusal, "%v", err)
		assert.EqualValues(t, events.ErrnoRefused, refusal.Number)
		answers = append(answers, refusal.Message)
		require.NoError(t, tx.Rollback())
	}
	for _, answer := range answers {
		assert.Contains(t, answer, "shard b is failed with replay_mismatch")
		assert.NotContains(t, answer, secret)
	}
}

// failureOf gives nil also while the log cannot be reached.
func (b *bank) failureOf(shard string) *events.Failed {
	nc, err := b.ConnectAdmin()
	if err != nil {
		return nil
	}
	defer nc.Close()
	log, err := eventlog.Open(b.ctx, nc, b.Config.Name)
	if err != nil {
		return nil
	}
	state, err := repair.Current(b.ctx, log)
	require.NoError(b.t, err)
	return state.Shard(shard).Failure
}
