package onephase

import (
	"database/sql"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

// session runs statements on a new connection to the gateway, and gives the last one's value, if it has one.
func (r *rig) session(statements ...string) (value string, err error) {
	db, err := sql.Open("mysql", r.GatewayDSN("a"))
	if err != nil {
		return "", err
	}
	defer db.Close()
	db.SetMaxOpenConns(1)
	last := len(statements) - 1
	for _, statement := range statements[:last] {
		if _, err := db.ExecContext(r.ctx, statement); err != nil {
			return "", err
		}
	}
	if err = db.QueryRowContext(r.ctx, statements[last]).Scan(&value); errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return value, err
}

// aside runs a session in the background, and gives its value or its error.
func (r *rig) aside(statements ...string) <-chan string {
	answer := make(chan string, 1)
	go func() {
		value, err := r.session(statements...)
		if err != nil {
			value = err.Error()
		}
		answer <- value
	}()
	return answer
}

// interact changes a row of t, deletes another, and counts on shard b.
func (r *rig) interact(id string) error {
	_, err := r.session("SET transaction_mode = 'onephase'", "BEGIN", "SET lockstep_transaction_id = '"+id+"'",
		update, remove, "UPDATE b.counter SET n = n + 1 WHERE id = 1", "COMMIT")
	return err
}

func TestASessionHearsOfAnUndoConflict(t *testing.T) {
	t.Parallel()
	r := open(t, mysqld.Shared(t), testenv.Options{Gateway: true})
	h := r.haltWith(plain, r.interact)
	r.exec("a", "UPDATE t SET v = 99 WHERE id = 1")
	h.fail()
	assert.Regexp(t, `Error 1180.*undo_conflict`, <-h.done)
	assert.Contains(t, r.evidence("a"), "now: (id=1, v=99")
	assert.Equal(t, events.CodeUndoConflict, r.statusUntil(h.id, "needs an operator").Error.Code)
}

func TestNoSessionSeesAnActiveCommit(t *testing.T) {
	t.Parallel()
	r := open(t, mysqld.Shared(t), testenv.Options{Gateway: true})
	h := r.haltWith(plain, r.interact)
	const sum = "SELECT SUM(v) FROM t"
	readers := map[string]<-chan string{
		"autocommit":      r.aside(sum),
		"serializable":    r.aside("BEGIN", sum),
		"repeatable read": r.aside("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ", "BEGIN", sum),
		"snapshot":        r.aside("START TRANSACTION READ ONLY", sum),
	}
	taker := r.aside("INSERT INTO t VALUES (3, 0, 2)")
	assert.Equal(t, "11", <-r.aside("SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED", "BEGIN", sum))

	h.fail()
	require.ErrorContains(t, <-h.done, "1213")
	h.until("shard a has undone its commit", func() bool { return h.marker(h.since) != "0" })
	r.heal("b")
	for name, answer := range readers {
		assert.Regexp(t, `^30$|Error 1213`, <-answer, name)
	}
	assert.Regexp(t, `Error (1062|1213)`, <-taker)
	assert.Equal(t, h.before, r.contents())
}
