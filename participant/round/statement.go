package round

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/participant/catalog"
	"github.com/lockstep/lockstep/participant/wire"
)

// Sink takes a result as the server sends it.
type Sink interface {
	Columns([]mysql.Field) error
	Row(packet []byte) error
}

var redoTooLarge = fmt.Sprintf("its writes on one shard are more than %d MiB of SQL; split it", events.MaxRedoBytes>>20)

// Run runs a user's statement.
func (t *Interactive) Run(ctx context.Context, call *events.Call, sink Sink) (events.Done, error) {
	admit.LiftQuery(&call.Query)
	st, err := t.parse(ctx, &call.Query, call.Logged || t.readOnly)
	if err != nil {
		return events.Done{}, err
	}
	// Definitions seldom change, so their check travels with the statement.
	if guess, guard := t.pins.Guess(st, call.Args); guard != nil && t.session.Enter(guess.Tables) == nil && t.fits(call) {
		savepoints := t.savepoints
		t.guard, t.guardAt, t.pending = guard, len(t.pending), append(t.pending, guard.SQL...)
		if done, err := t.run(call, st, guess, sink); !errors.Is(err, catalog.ErrTripped) {
			return done, err
		}
		t.savepoints = savepoints
	}
	admission, err := t.admit(st, call.Args)
	if err != nil {
		return events.Done{}, err
	}
	return t.run(call, st, admission, sink)
}

func (t *Interactive) run(call *events.Call, st *admit.Statement, admission catalog.Admission, sink Sink) (done events.Done, err error) {
	unloggable, err := t.checkWrite(call, st, &admission)
	if err != nil {
		return done, err
	}
	t.mark(call.Savepoint)
	t.setUp(&call.Query, st, admission.Traits)
	reply, err := t.send(call, st.AppendSQL(nil, call.Args), call.Binary && st.Verb == admit.Select, sink, &done)
	if err != nil {
		return done, err
	}
	step := events.Step{Query: call.Query, Counts: done.Counts, Generated: drewID(&task{parsed: st, traits: admission.Traits}, &reply)}
	if st.MayWrite() {
		t.irreversible = cmp.Or(t.irreversible, admission.Irreversible)
		if t.wrote = true; t.unloggable == "" && unloggable == "" {
			t.log(&step)
		} else if t.unloggable == "" {
			t.unloggable = unloggable
		}
	}
	done.LastInsertID, err = t.lastInsertID(&step, admission.Traits)
	return done, err
}

func (t *Interactive) log(step *events.Step) {
	t.redo = events.AppendStep(t.redo, step)
	if setting := zoneSetting(&step.Query); setting != nil && !slices.Contains(t.zones, zoneName(setting)) {
		t.zones = append(t.zones, zoneName(setting))
	}
}

// parse waits for as long as a table that the statement names is held. Pinning
// one would wait for its DDL, or hold that up.
func (t *Interactive) parse(ctx context.Context, q *events.Query, elsewhere bool) (*admit.Statement, error) {
	st, err := admit.ParseInteractive(q.SQL)
	if err == nil {
		err = st.CheckArgs(q.Args)
	}
	if err != nil {
		return nil, refusal(err)
	}
	if t.readOnly && st.Verb != admit.Select {
		return nil, refusal(mysql.NewError(mysql.ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION, "Cannot execute statement in a READ ONLY transaction."))
	}
	return st, t.enter(ctx, st.TableNames(), elsewhere)
}

func (t *Interactive) admit(st *admit.Statement, args []events.Value) (catalog.Admission, error) {
	admission, err := t.pins.Admit(st, args)
	if err == nil && admission.Refusal != nil {
		err = refusal(admission.Refusal)
	}
	if err == nil {
		err = t.enterPinned(admission.Tables)
	}
	return admission, err
}

// fits reports whether the redo log has room for a statement.
func (t *Interactive) fits(call *events.Call) bool {
	size := len(t.redo) + len(call.SQL)
	for _, arg := range call.Args {
		size += len(arg.Text)
	}
	return size <= events.MaxRedoBytes
}

// checkWrite says why a statement would make the redo log useless, and refuses it if that is needed.
func (t *Interactive) checkWrite(call *events.Call, st *admit.Statement, admission *catalog.Admission) (unloggable string, err error) {
	switch {
	case !st.MayWrite():
	case admission.Unrepeatable != nil:
		unloggable = admission.Unrepeatable.Error()
	case !t.fits(call):
		unloggable = redoTooLarge
	}
	if unloggable != "" && call.Logged {
		return "", events.Refuse("the transaction spans shards or has an id, and " + unloggable)
	}
	return unloggable, nil
}

// setUp gives the connection the state that a statement may depend on.
func (t *Interactive) setUp(q *events.Query, st *admit.Statement, traits catalog.Traits) {
	if st.UsesRand {
		t.pending = append(t.pending, seedRand(q.Seed, 0))
	}
	if traits.SeesLastInsertID || traits.GeneratesID {
		t.pending = append(t.pending, fmt.Sprintf("DO LAST_INSERT_ID(%d)", q.LastInsertID))
	}
}

// apply sets the clock and the user's settings, and gives the SQL that puts those back.
func (t *Interactive) apply(q *events.Query) (restore []string) {
	set := setClock(q.Clock)
	var saved, restored []string
	for i, setting := range q.Settings {
		name := setting.Name
		if name == "character_set_connection" {
			name = "collation_connection" // putting back the character set would give its default collation
		}
		saved = append(saved, fmt.Sprintf("@lockstep_%d = @@%s", i, name))
		restored = append(restored, fmt.Sprintf("%s = @lockstep_%d", name, i))
		set += ", " + setting.Name + " = " + setting.Value
	}
	if len(saved) > 0 {
		t.pending, restore = append(t.pending, "SET "+strings.Join(saved, ", ")), []string{"SET " + strings.Join(restored, ", ")}
	}
	t.pending = append(t.pending, set)
	return restore
}

// send runs one statement under a call's settings, and fills in done.
func (t *Interactive) send(call *events.Call, sql []byte, binary bool, sink Sink, done *events.Done) (reply wire.Reply, err error) {
	restore := t.apply(&call.Query)
	if sql, err = t.fit(sql); err != nil {
		if _, stopped := errors.AsType[unguarded](err); !stopped {
			t.pending = restore
		}
		return reply, err
	}
	var prepared uint32
	if binary {
		prepared, err = t.sendPrepared(sql)
	} else {
		err = t.sendPending(sql)
	}
	if _, stopped := errors.AsType[unguarded](err); stopped {
		return reply, err
	}
	if err == nil {
		reply, err = t.receive(sink, done)
	}
	if t.noteOpen(); err == nil && t.session.Warned() {
		done.Warnings, err = t.warnings()
	}
	if prepared != 0 {
		_ = t.session.Deallocate(prepared) // if the connection is broken, its next use says so
	}
	t.pending = restore
	if lasting(err) || t.outlived(err) {
		return reply, t.failed(err)
	}
	return reply, err
}

// outlived reports whether a passing error is, this time, just the statement's answer.
func (t *Interactive) outlived(err error) bool {
	errno := wire.Errno(err)
	switch {
	case errno == 0:
		return false
	case slices.Contains(storage, errno), t.readOnly && errno == mysql.ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION:
		return true
	case t.Check() != nil:
		return false
	}
	// A deadlock in the first statement leaves no trace but the lack of a transaction.
	return (errno != mysql.ER_LOCK_DEADLOCK || t.session.InTransaction()) && signalled(t.session, err, 0)
}

func (t *Interactive) sendPrepared(sql []byte) (id uint32, err error) {
	if err = t.flush(); err == nil {
		id, _, err = t.session.Prepare(sql)
	}
	if err == nil {
		err = t.session.Execute(id)
	}
	return id, err
}

func (t *Interactive) receive(sink Sink, done *events.Done) (wire.Reply, error) {
	reply, err := t.session.Next()
	if err != nil {
		return reply, err
	}
	done.Counts, done.Info = events.Counts{Affected: reply.Affected, Matched: reply.Matched(), InsertID: reply.InsertID}, string(reply.Info())
	if reply.Columns != nil {
		err = t.stream(reply.Columns, sink)
	}
	if err == nil && t.session.More() {
		err = errSeveral
	}
	return reply, err
}

func (t *Interactive) stream(columns []mysql.Field, sink Sink) error {
	err := sink.Columns(columns)
	for err == nil {
		var row []byte
		if row, err = t.session.Packet(); row == nil {
			break
		}
		err = sink.Row(row)
	}
	return err
}

func (t *Interactive) warnings() (warnings []events.Condition, err error) {
	rows, err := t.session.Rows("SHOW WARNINGS LIMIT 256")
	for _, row := range rows {
		errno, _ := row[1].Uint64() // under some character sets it is no number
		warnings = append(warnings, events.Condition{Level: row[0].Text, Errno: uint16(errno), Message: row[2].Text})
	}
	return warnings, err
}

// failed gives a statement's error as a Condition, if the transaction has outlived it.
func (t *Interactive) failed(err error) error {
	if lost := t.Check(); lost != nil {
		return err
	}
	return refusal(err)
}

// lastInsertID asks the server only where the reply cannot tell.
func (t *Interactive) lastInsertID(step *events.Step, traits catalog.Traits) (uint64, error) {
	switch {
	case step.Generated && !traits.SeesLastInsertID:
		return step.InsertID, nil
	case !traits.SeesLastInsertID && !traits.GeneratesID:
		return step.LastInsertID, nil
	}
	results, err := t.Query("SELECT LAST_INSERT_ID()")
	if err != nil {
		return 0, err
	}
	return results[0][0][0].Uint64()
}

// refusal passes the server's own error on, and makes any other one Lockstep's.
func refusal(err error) *events.Condition {
	if own, ok := errors.AsType[*mysql.MyError](err); ok {
		return &events.Condition{Level: "Error", Errno: own.Code, State: own.State, Message: own.Message}
	}
	return events.Refuse(err.Error())
}
