package onephase

import (
	"cmp"
	"database/sql"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/mysqld"
	"github.com/lockstep/lockstep/testenv/proxy"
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
		"autocommit":          r.aside(sum),
		"serializable":        r.aside("BEGIN", sum),
		"repeatable read":     r.aside("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ", "BEGIN", sum),
		"snapshot":            r.aside("START TRANSACTION READ ONLY", sum),
		"read committed":      r.aside("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED", "BEGIN", sum),
		"consistent snapshot": r.aside("START TRANSACTION WITH CONSISTENT SNAPSHOT", sum),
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

// A locking read goes by the latest rows, even in a snapshot.
func TestALockingReadInASnapshotSeesNoActiveCommit(t *testing.T) {
	t.Parallel()
	r := open(t, mysqld.Shared(t), testenv.Options{Gateway: true})
	db, err := sql.Open("mysql", r.GatewayDSN("a"))
	require.NoError(t, err)
	defer db.Close()
	var reader *sql.Tx
	h := r.haltWith(plain, func(id string) (err error) {
		if reader, err = db.BeginTx(r.ctx, &sql.TxOptions{ReadOnly: true}); err == nil {
			_, err = reader.Exec("SELECT * FROM counter")
		}
		return cmp.Or(err, r.interact(id))
	})
	defer func() { _ = reader.Rollback() }() // it may have ended
	answer := make(chan error, 1)
	go func() {
		_, err := reader.Exec("SELECT SUM(v) FROM t LOCK IN SHARE MODE")
		answer <- err
	}()
	r.until("the rows are read", func() bool {
		_, err := r.DB("a").Exec("SELECT * FROM t FOR UPDATE NOWAIT")
		return err != nil
	})
	h.fail()
	require.ErrorContains(t, <-h.done, "1213")
	assert.ErrorContains(t, <-answer, "1213")
}

func TestAnUndoKeepsToASessionsSavepoints(t *testing.T) {
	t.Parallel()
	r := open(t, mysqld.Shared(t), testenv.Options{Gateway: true})
	h := r.haltWith(plain, func(id string) error {
		// After a temporary table is made, the binlog keeps rows that are rolled back.
		_, err := r.session("SET transaction_mode = 'onephase', NAMES latin1, sql_mode = 'ANSI_QUOTES', sql_select_limit = 0", "BEGIN",
			"SET lockstep_transaction_id = '"+id+"'", update, "SAVEPOINT p", remove, "CREATE TEMPORARY TABLE scratch (n INT)",
			"ROLLBACK TO p", "INSERT INTO scratch VALUES (1)", "UPDATE b.counter SET n = n + 1 WHERE id = 1", "COMMIT")
		return err
	})
	h.fail()
	require.ErrorContains(t, <-h.done, "1213")
	h.until("shard a has undone its commit", func() bool { return h.marker(h.since) != "0" })
	assert.Equal(t, h.before, r.contents())
}

func TestWhatAReplayCouldNotRepeatCommitsInTwoPhases(t *testing.T) {
	t.Parallel()
	r := open(t, mysqld.Shared(t), testenv.Options{Gateway: true})
	r.reset(plain)
	since, fault := r.head(), r.on("a", "COMMIT", proxy.Trigger{Action: proxy.Drop})
	_, err := r.session("SET transaction_mode = 'onephase'", "BEGIN", "UPDATE t SET v = LENGTH(UUID()) WHERE id = 1",
		"UPDATE b.counter SET n = n + 1 WHERE id = 1", "COMMIT")
	require.NoError(t, err)
	r.fired(fault)
	assert.Len(t, logged[*events.Prepared](r, since), 1)
	assert.Equal(t, []string{"36", "1"}, []string{r.text("a", "SELECT v FROM t WHERE id = 1"), r.text("b", "SELECT n FROM counter")})
}
