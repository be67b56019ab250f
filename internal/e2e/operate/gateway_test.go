package operate

import (
	"database/sql"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv"
)

func (r *rig) gateway(shard string) *sql.DB {
	db, err := sql.Open("mysql", r.GatewayDSN(shard))
	require.NoError(r.t, err)
	r.t.Cleanup(func() { db.Close() })
	return db
}

func TestBarriersStopTheGateway(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.Options{Gateway: true, Shards: []testenv.Shard{shared(t, "a", true)}})
	db := r.gateway("a")
	const credit = "UPDATE account SET balance = balance + 1 WHERE id = 0"
	open := r.begin(db, credit)

	r.lockstep(2, "tables", "hold", "--shard", "a", "account", "--timeout", "200ms")
	waiting := make(chan error, 1)
	go func() { _, err := db.ExecContext(r.ctx, credit); waiting <- err }()
	_, err := open.Exec(credit)
	require.NoError(t, err, "the transaction that the hold waits for goes on")
	require.NoError(t, open.Commit())

	r.lockstep(0, "tables", "deny", "--shard", "a", "account")
	require.ErrorContains(t, <-waiting, "table account of shard a is denied")
	_, err = db.ExecContext(r.ctx, "SELECT * FROM rich")
	require.ErrorContains(t, err, "Error 1235")
	assert.Equal(t, 2, r.total("a"))
}

func TestAcceptingLostDirectCommits(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.Options{Gateway: true, Shards: []testenv.Shard{shared(t, "a", true), shared(t, "b", true)}})
	_, err := r.gateway("a").ExecContext(r.ctx, "INSERT INTO note (body) VALUES ('direct')")
	require.NoError(t, err)
	r.relaunch(func() { r.exec("a", "DELETE FROM note; UPDATE _lockstep_shard SET direct = 0") })
	r.awaitFailure("a", events.CodeDataLost)

	assert.Contains(t, r.lockstep(0, "resolve", "--shard", "a"), "gives up the direct commits")
	r.lockstep(0, "resolve", "--shard", "a", "--accept", "--reason", "only notes")
	r.commit(transfer("", 0))
	r.restart(func() {})
	r.commit(transfer("", 0))
	r.requireMoved(2)
}

func (r *rig) begin(db *sql.DB, statement string) *sql.Tx {
	open, err := db.BeginTx(r.ctx, nil)
	require.NoError(r.t, err)
	_, err = open.Exec(statement)
	require.NoError(r.t, err)
	return open
}

func TestAHoldNeverDeadlocksWithATransaction(t *testing.T) {
	t.Parallel()
	const credit, insert = "UPDATE a.account SET balance = balance + 1 WHERE id = 0", "INSERT INTO a.note (body) VALUES ('x')"
	r := newRig(t, testenv.Options{Gateway: true, Shards: []testenv.Shard{shared(t, "a", true), shared(t, "b", true)}})
	db := r.gateway("a")

	open := r.begin(db, credit)
	r.lockstep(2, "tables", "hold", "--shard", "a", "account", "note", "--timeout", "200ms")
	_, err := open.Exec(insert)
	require.NoError(t, err, "it goes on to the barrier's other table")
	require.NoError(t, open.Commit())
	r.lockstep(0, "tables", "allow", "--shard", "a", "account", "note")

	open = r.begin(db, credit)
	r.lockstep(0, "tables", "hold", "--shard", "a", "note")
	r.lockstep(2, "tables", "hold", "--shard", "a", "account", "--timeout", "200ms")
	_, err = open.Exec(insert)
	require.ErrorContains(t, err, "Error 1213", "one hold waits for it, and it waits at another")
	r.lockstep(0, "tables", "allow", "--shard", "a", "account", "note")

	open = r.begin(db, "UPDATE b.account SET balance = 9")
	r.lockstep(0, "tables", "hold", "--shard", "a", "--whole-shard")
	_, err = open.Exec(credit)
	require.ErrorContains(t, err, "Error 1213", "a reparent would wait for it on b")
	assert.Equal(t, [2]int{1, 0}, [2]int{r.total("a"), r.total("b")})
}
