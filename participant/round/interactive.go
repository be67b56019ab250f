package round

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/participant/catalog"
	"github.com/lockstep/lockstep/participant/protocol"
	"github.com/lockstep/lockstep/participant/shard"
	"github.com/lockstep/lockstep/participant/undo"
	"github.com/lockstep/lockstep/participant/wire"
	"github.com/lockstep/lockstep/projector"
)

// Interactive is a client's transaction on a real session of the server. After any
// error but an *events.Condition, it must be abandoned.
//
// The client's packets go to the server as they are, on a connection that has the client's
// settings. Lockstep adds only what it needs to commit. A transaction of several statements is
// an XA branch from its start, for two reasons. The server then refuses whatever would commit
// it unasked. And the way to prepare can be chosen at the end: if a replay could repeat every
// write, the redo log outlives a crash and the branch commits in one phase; else XA PREPARE does.
type Interactive struct {
	Transaction
	server *shard.Server
	undoer *undo.Undoer
	mode   shard.Mode
	pins   *catalog.Pins
	// single says that it has one call only, and so never reaches the log.
	single, readOnly bool
	// Before, if set, is told each statement's tables before that runs.
	Before func(tables []string) error

	// pending is sent ahead of the next request.
	pending []string
	// guard, if set, has its statements in pending, from guardAt on.
	guard   *catalog.Guard
	guardAt int

	record
	// redo has each step apart, as one growing log would be copied again and again.
	redo       [][]byte
	savepoints []savepoint
	// zones has the time zones that its writes ran under, besides the server's.
	zones []string
	// irreversible, if set, says why the binlog could not undo it.
	irreversible string
}

// record is what a transaction has done so far.
type record struct {
	// wrote says that it may have changed the shard's tables, and scribbled that it may have changed temporary ones.
	wrote, scribbled bool
	// redoBytes is the size of its redo log, and overflowed says that that has no room for more.
	redoBytes  int
	overflowed bool
	// unrepeatable, if set, says why a replay could not do the same.
	unrepeatable string
}

// savepoint is what a transaction goes back to.
type savepoint struct {
	number, steps int
	record
}

// Begin starts the transaction that a call is the first of. It sends nothing yet.
func (e *Executor) Begin(ctx context.Context, key events.Key, call *events.Call) (*Interactive, error) {
	mode := shard.Mode{Style: shard.Transacting, Isolation: call.Isolation}
	if call.Snapshot {
		mode.Isolation = events.RepeatableRead
	}
	t, err := e.interactPastHolds(ctx, call, mode)
	if err != nil {
		return nil, err
	}
	t.single, t.readOnly = call.Final, call.ReadOnly
	calls := len(call.Sketch.Procedures) > 0
	temporary := t.session.Pinned() || call.Sketch.Traits.Has(events.Temporary) || calls && call.Final
	switch {
	case call.ReadOnly:
		t.pending = append(t.pending, "START TRANSACTION READ ONLY, WITH CONSISTENT SNAPSHOT")
	case call.Final && !calls:
		t.open = false // autocommit is off, so its first use of a table begins it
	case temporary && !e.Server.TemporaryInXA:
		t.pending = append(t.pending, "START TRANSACTION")
	default:
		t.xid = e.Server.XID(events.Branch{Key: key})
		t.pending = append(t.pending, "XA START "+t.xid)
	}
	return t, nil
}

// OpenView fixes what a transaction with a snapshot sees. After an error, it has been discarded.
func (t *Interactive) OpenView(call *events.Call) error {
	if !call.ReadOnly {
		t.pending = append(t.pending, "SELECT 1 FROM "+events.TableShard+" LIMIT 1") // a first read opens the view
	}
	err := t.session.Adopt(&call.Query, t.mode)
	if err == nil {
		err = t.flush()
	}
	if err != nil {
		return errors.Join(err, t.Discard())
	}
	return nil
}

// BeginRead is Begin for one statement that the server keeps from writing, and that takes no locks.
func (e *Executor) BeginRead(ctx context.Context, call *events.Call) (*Interactive, error) {
	mode := shard.Mode{Style: shard.Reading, Isolation: events.RepeatableRead}
	if call.Isolation == events.ReadUncommitted {
		mode.Isolation = call.Isolation
	}
	return e.beginLoose(ctx, call, mode)
}

// BeginAlter is Begin for one statement that commits by itself.
func (e *Executor) BeginAlter(ctx context.Context, call *events.Call) (*Interactive, error) {
	return e.beginLoose(ctx, call, shard.Mode{Style: shard.Committing, Isolation: call.Isolation})
}

func (e *Executor) beginLoose(ctx context.Context, call *events.Call, mode shard.Mode) (*Interactive, error) {
	t, err := e.interactPastHolds(ctx, call, mode)
	if err == nil {
		t.single, t.open = true, false
	}
	return t, err
}

func (e *Executor) interact(ctx context.Context, client shard.Borrower, q *events.Query, mode shard.Mode) (*Interactive, error) {
	session, err := e.Server.Borrow(ctx, client, q, mode)
	if err != nil {
		return nil, err
	}
	session.LimitRows(0)
	return &Interactive{session: session, open: true, server: e.Server, undoer: e.Undoer, mode: mode}, nil
}

// held gives the definitions that the transaction has locked.
func (t *Interactive) held(ctx context.Context) *catalog.Pins {
	if t.pins == nil {
		t.pins = t.server.Catalog.Pins(t, &t.session.Tripwires, t.server.Aside(ctx))
		if t.mode.Style != shard.Transacting {
			t.pins.Loosen()
		}
	}
	return t.pins
}

// Connection is what the server calls the transaction's connection.
func (t *Interactive) Connection() uint64 { return t.session.ID }

// Wrote reports whether a commit may change rows of the shard.
func (t *Interactive) Wrote() bool { return t.wrote }

// NeedsCommit reports whether a rollback would lose anything.
func (t *Interactive) NeedsCommit() bool { return t.wrote || t.scribbled }

// Unloggable says why the transaction can commit only directly, if so.
func (t *Interactive) Unloggable() string { return t.unloggable(t.unrepeatable) }

func (t *Interactive) unloggable(unrepeatable string) string {
	switch {
	case unrepeatable == "":
		return ""
	case !t.server.XA:
		return unrepeatable + "; it could prepare with XA, if Lockstep's account had XA_RECOVER_ADMIN"
	case t.xid == "":
		return "its session has temporary tables, beside which it could prepare only if Lockstep's account had SESSION_VARIABLES_ADMIN"
	}
	return ""
}

// Holding reports whether DDL or a barrier is waiting for the transaction.
func (t *Interactive) Holding() bool { return t.session.Awaited() }

// Interrupt makes whatever the transaction is doing fail. Any goroutine may call it.
func (t *Interactive) Interrupt() { t.session.Close() }

// Discard ends the transaction and its connection, whatever their state.
func (t *Interactive) Discard() error { return t.session.Discard() }

// Abandon ends the transaction after an error. It keeps the connection if the server has only ended the transaction.
func (t *Interactive) Abandon(cause error) error {
	if _, sound := errors.AsType[rolledBack](cause); !sound {
		return t.Discard()
	}
	if t.xid != "" {
		_ = t.session.Exec("XA END " + t.xid) // it fails if the branch is known to be rolled back
		if err := t.session.Exec("XA ROLLBACK " + t.xid); err != nil && wire.Errno(err) != mysql.ER_XAER_NOTA {
			return t.Discard()
		}
	}
	if t.end("ROLLBACK") != nil {
		return t.Discard()
	}
	return nil
}

// rolledBack is the error with which the server has ended a transaction, on a connection that is sound.
type rolledBack struct{ error }

func (r rolledBack) Unwrap() error { return r.error }

// Query implements catalog.Querier.
func (t *Interactive) Query(sql string) ([][][]events.Value, error) {
	if err := t.session.Revert(); err != nil {
		return nil, err
	}
	if err := t.flush(); err != nil {
		return nil, err
	}
	results, err := t.session.Query(sql)
	t.noteOpen()
	return results, err
}

func (t *Interactive) noteOpen() { t.open = t.open || t.session.InTransaction() }

func (t *Interactive) batch(sql ...string) string {
	batch := strings.Join(append(t.pending, sql...), ";")
	t.pending = t.pending[:0]
	return batch
}

func (t *Interactive) flush() error {
	ahead := len(t.pending)
	if ahead == 0 {
		return nil
	}
	if _, err := t.session.Queue(mysql.COM_QUERY, t.batch()); err != nil {
		return err
	}
	return t.skip(ahead)
}

// skip reads the replies to the statements that were pending.
func (t *Interactive) skip(count int) error {
	guard := t.guard
	t.guard = nil
	for i := range count {
		reply, err := t.session.Next()
		for more := reply.Columns != nil; more && err == nil; {
			var row []byte
			row, err = t.session.Packet()
			more = row != nil
		}
		switch guarding := guard != nil && i >= t.guardAt && i < t.guardAt+len(guard.SQL); {
		case guarding && err != nil:
			return catalog.Tripped(err)
		case err != nil:
			return err
		case guarding && i == t.guardAt+len(guard.SQL)-1:
			guard.Passed()
		}
	}
	return nil
}

// Commit commits directly.
func (t *Interactive) Commit() error { return t.endWith(t.commitSQL()) }

// CommitWith commits directly, with a tally in the same transaction and round trip.
func (t *Interactive) CommitWith(tally protocol.Tally) error {
	t.pending = append(t.pending, shard.TallySQL(tally))
	return t.Commit()
}

// Rollback rolls the transaction back.
func (t *Interactive) Rollback() error { return t.endWith(t.rollbackSQL()) }

func (t *Interactive) endWith(sql string) error {
	if t.mode.Style != shard.Transacting && !t.session.InTransaction() {
		t.session.Release()
		return nil
	}
	return t.end(t.batch(sql))
}

// Check fails unless the transaction is still open.
func (t *Interactive) Check() error {
	if err := t.flush(); err != nil {
		return err
	}
	return t.Ping()
}

// mark sets a savepoint, if the transaction has set any since its last statement here.
func (t *Interactive) mark(latest int) {
	if latest > 0 && (len(t.savepoints) == 0 || t.savepoints[len(t.savepoints)-1].number < latest) {
		t.savepoints = append(t.savepoints, savepoint{latest, len(t.redo), t.record})
		t.pending = append(t.pending, fmt.Sprint("SAVEPOINT _lockstep_", latest))
	}
}

// RollbackTo takes back the statements since a savepoint.
func (t *Interactive) RollbackTo(number int) error {
	i := slices.IndexFunc(t.savepoints, func(s savepoint) bool { return s.number >= number })
	if i < 0 {
		return nil
	}
	s := t.savepoints[i]
	t.savepoints, t.record, t.redo = t.savepoints[:i+1], s.record, t.redo[:s.steps]
	// The server may let go of the metadata locks taken since.
	t.pins = nil
	return t.session.Exec(t.batch(fmt.Sprint("ROLLBACK TO _lockstep_", s.number)))
}

// Seal makes the transaction a round: it adds the marker and the outcome row,
// and gives the vote. The transaction is nil if it is lost.
func (t *Interactive) Seal(ctx context.Context, attempt projector.Attempt) (*Transaction, *events.Vote, error) {
	r := newRun(t.server, attempt, nil)
	r.session, r.wrote = t.session, r.wrote || t.wrote
	stop := context.AfterFunc(ctx, t.Interrupt)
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
	interrupted := !stop()
	if err != nil || interrupted || t.Unloggable() != "" {
		return nil, Stall(events.StallBusy, events.NoSuspect), t.Discard()
	}
	t.noteOpen()
	vote.XA = r.wrote && t.xid != "" && (!t.server.Config.SoleWriter || t.unrepeatable != "")
	vote.Redo = t.takeRedo()
	return &t.Transaction, vote, nil
}

func (t *Interactive) takeRedo() string {
	var whole strings.Builder
	whole.Grow(t.redoBytes)
	for _, step := range t.redo {
		whole.Write(step)
	}
	t.redo = nil
	return whole.String()
}
