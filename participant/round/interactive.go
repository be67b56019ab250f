package round

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/participant/catalog"
	"github.com/lockstep/lockstep/participant/shard"
	"github.com/lockstep/lockstep/participant/undo"
	"github.com/lockstep/lockstep/projector"
)

// Interactive is a transaction whose statements come one at a time. After any
// error but an *events.Condition, it must be discarded.
type Interactive struct {
	Transaction
	server   *shard.Server
	pins     *catalog.Pins
	readOnly bool
	// pending is sent ahead of the next request.
	pending []string
	// guard, if set, has its statements in pending, from guardAt on.
	guard   *catalog.Guard
	guardAt int

	wrote      bool
	redo       []byte
	savepoints []savepoint
	// zones has the time zones that its writes ran under, besides the server's.
	zones []string
	// unloggable, if set, says why the redo log is of no use.
	unloggable string
	// irreversible, if set, says why the binlog could not undo it.
	irreversible string
	undoer       *undo.Undoer
}

// savepoint is what a transaction goes back to.
type savepoint struct {
	number, redo int
	wrote        bool
	unloggable   string
}

// Begin starts a transaction. With logged, it may come to commit through the log.
func (e *Executor) Begin(ctx context.Context, key events.Key, isolation events.Isolation, logged bool) (*Interactive, error) {
	session, err := e.Server.Session(ctx, shard.Rounds)
	if err != nil {
		return nil, err
	}
	t := e.interact(ctx, session)
	t.readOnly = isolation == events.SnapshotRead
	// READ COMMITTED takes no gap locks, so a replay could match other rows.
	if isolation != events.Serializable {
		t.pending = append(t.pending, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
	}
	switch {
	case t.readOnly:
		t.pending = append(t.pending, "START TRANSACTION READ ONLY, WITH CONSISTENT SNAPSHOT")
		if err := t.flush(); err != nil {
			return nil, errors.Join(err, t.Discard())
		}
	case logged && !e.Server.Config.SoleWriter:
		t.xid = e.Server.XID(events.Branch{Key: key})
		t.pending = append(t.pending, "XA START "+t.xid)
	case isolation == events.Serializable && !e.Server.MariaDB:
		// Autocommit is off, so its first use of a table begins it. MariaDB would not keep a pin's lock.
		t.open = false
	default:
		t.pending = append(t.pending, "START TRANSACTION")
	}
	return t, nil
}

func (e *Executor) interact(ctx context.Context, session *shard.Session) *Interactive {
	session.Limit(0, time.Time{})
	session.LimitRows(0)
	t := &Interactive{Transaction: Transaction{session: session, open: true}, server: e.Server, undoer: e.Undoer}
	t.unpin(ctx)
	return t
}

// unpin starts from no metadata locks.
func (t *Interactive) unpin(ctx context.Context) {
	t.pins = t.server.Catalog.Pins(t, &t.session.Tripwires, t.server.Aside(ctx))
}

// Connection is what the server calls the transaction's connection.
func (t *Interactive) Connection() uint64 { return t.session.ID }

// Wrote reports whether a commit may change rows.
func (t *Interactive) Wrote() bool { return t.wrote }

// Unloggable says why the transaction can commit only directly, if so.
func (t *Interactive) Unloggable() string { return t.unloggable }

// Interrupt makes whatever the transaction is doing fail. Any goroutine may call it.
func (t *Interactive) Interrupt() { t.session.Close() }

// Discard ends the transaction, whatever its state.
func (t *Interactive) Discard() error { return t.session.Discard() }

// Query implements catalog.Querier.
func (t *Interactive) Query(sql string) ([][][]events.Value, error) {
	ahead := len(t.pending)
	results, err := t.session.Query(t.batch(sql))
	t.noteOpen()
	return results[min(ahead, len(results)):], err
}

func (t *Interactive) noteOpen() { t.open = t.open || t.session.InTransaction() }

func (t *Interactive) batch(sql ...string) string {
	batch := strings.Join(append(t.pending, sql...), ";")
	t.pending = nil
	return batch
}

func (t *Interactive) flush() error {
	if len(t.pending) == 0 {
		return nil
	}
	return t.sendPending(nil)
}

// sendPending sends what is pending, and then sql, if any, whose reply is left to be read.
func (t *Interactive) sendPending(sql []byte) error {
	ahead, guard := len(t.pending), t.guard
	batch := []byte(t.batch())
	if t.guard = nil; ahead > 0 && sql != nil {
		batch = append(batch, ';')
	}
	err := t.session.Send(append(batch, sql...))
	for i := 0; err == nil && i < ahead; i++ {
		_, err = t.session.Next()
		switch guarding := guard != nil && i >= t.guardAt && i < t.guardAt+len(guard.SQL); {
		case guarding && err != nil:
			return unguarded{guard.Failed(err)}
		case guarding && i == t.guardAt+len(guard.SQL)-1:
			guard.Passed()
		}
	}
	return err
}

// unguarded is the error of a guard. Nothing that followed it has run.
type unguarded struct{ error }

func (u unguarded) Unwrap() error { return u.error }

// Commit commits directly.
func (t *Interactive) Commit() error { return t.end(t.batch(t.commitSQL()), endTime) }

// Rollback rolls the transaction back.
func (t *Interactive) Rollback() error { return t.end(t.batch(t.rollbackSQL()), 0) }

// Check fails unless the transaction is still open.
func (t *Interactive) Check() error {
	defer t.session.Limit(0, time.Time{})
	if err := t.flush(); err != nil {
		return err
	}
	return t.Ping()
}

// mark sets a savepoint, if the transaction has set any since its last statement here.
func (t *Interactive) mark(latest int) {
	if latest > 0 && (len(t.savepoints) == 0 || t.savepoints[len(t.savepoints)-1].number < latest) {
		t.savepoints = append(t.savepoints, savepoint{latest, len(t.redo), t.wrote, t.unloggable})
		t.pending = append(t.pending, fmt.Sprint("SAVEPOINT s", latest))
	}
}

// RollbackTo takes back the statements since a savepoint.
func (t *Interactive) RollbackTo(ctx context.Context, number int) error {
	i := slices.IndexFunc(t.savepoints, func(s savepoint) bool { return s.number >= number })
	if i < 0 {
		return nil
	}
	s := t.savepoints[i]
	t.savepoints, t.redo, t.wrote, t.unloggable = t.savepoints[:i+1], t.redo[:s.redo], s.wrote, s.unloggable
	// The server may let go of the metadata locks taken since.
	t.unpin(ctx)
	return t.session.Exec(t.batch(fmt.Sprint("ROLLBACK TO s", s.number)))
}

// Seal makes the transaction a round: it adds the marker and the outcome row,
// and gives the vote. The transaction is nil if it is lost.
func (t *Interactive) Seal(ctx context.Context, attempt projector.Attempt) (*Transaction, *events.Vote, error) {
	r := newRun(t.server, attempt, nil)
	r.session, r.wrote, r.limits = t.session, r.wrote || t.wrote, limits{chore: endTime}
	err := t.flush()
	if err == nil && len(r.shares) == 0 && !r.wrote {
		err = t.Ping()
	}
	if err == nil {
		err = t.probe(ctx, r)
	}
	if err == nil {
		err = r.finish(ctx)
	}
	vote := r.vote()
	if err == nil {
		err = r.recordSettings(ctx, vote, t.zones)
	}
	if err != nil || t.unloggable != "" {
		return nil, Stall(events.StallBusy, events.NoSuspect), t.Discard()
	}
	t.noteOpen()
	vote.XA, vote.Redo = r.wrote && t.xid != "", string(t.redo)
	return &t.Transaction, vote, nil
}
