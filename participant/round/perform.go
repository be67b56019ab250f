package round

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/internal/relay"
	"github.com/lockstep/lockstep/participant/catalog"
	"github.com/lockstep/lockstep/participant/shard"
	"github.com/lockstep/lockstep/participant/wire"
)

// perform gives the connection the state that the statement may depend on, runs it, and reads back what it may have changed.
func (s *clientStatement) perform() (done events.Done, err error) {
	if err := s.prime(); err != nil {
		return done, err
	}
	result, err := s.exchange()
	if s.Traits.Has(events.Temporary) {
		s.pins = nil // a name may now mean another table
	}
	if s.mode.Style == shard.Transacting {
		s.noteOpen()
	}
	if own, failed := errors.AsType[ownError](err); failed {
		err = s.survive(own.error, s.client)
	} else if err == nil && s.session.Warned() {
		err = s.session.RelayWarnings(s.client)
	}
	if _, survived := errors.AsType[*events.Condition](err); err != nil && !survived {
		return done, err
	}
	if s.mode.Style == shard.Committing {
		if lost := s.session.AllowSeveral(true); lost != nil {
			return done, lost
		}
	}
	done = s.describe(&result)
	if lost := s.readBack(&done, err == nil); lost != nil {
		return done, lost
	}
	return done, err
}

// pinFor keeps the connection for the client, if a statement may leave something on it.
func (t *Interactive) pinFor(a *catalog.Admission) error {
	if !a.Traits.Has(events.Temporary | events.NamesLocks) {
		return nil
	}
	if err := t.session.Pin(); err != nil {
		return refusal(err)
	}
	return nil
}

// ownError is the server's answer to the client's statement, and not to one of Lockstep's around it.
type ownError struct{ error }

func own(err error) error {
	if wire.Errno(err) != 0 {
		return ownError{err}
	}
	return err
}

// result is how a statement ended. The connection's next read spoils neither part.
type result struct {
	wire.Result
	status uint16
	info   string
}

func (s *clientStatement) exchange() (r result, err error) {
	if s.mode.Style == shard.Committing {
		// Only the server knows for sure where stored code ends, and nothing could take back a statement after it.
		if err := s.flush(); err != nil {
			return r, err
		}
		if err := s.session.AllowSeveral(false); err != nil {
			return r, err
		}
	}
	if err := s.send(&s.call.Query, len(s.Variables) > 0); err != nil {
		return r, err
	}
	if s.resetsClock {
		s.session.ClockSet = false
	}
	for more := true; more; more = s.session.More() {
		if r.Result, err = s.session.Relay(s.client, s.Traits.Has(events.Uploads)); err != nil {
			return result{}, own(err)
		}
		if s.session.More() && len(s.call.Sketch.Procedures) == 0 {
			return r, errSeveral
		}
	}
	r.status, r.info = s.session.Status(), string(r.Info())
	s.step.Counts = countsOf(&r.Reply)
	return r, nil
}

func countsOf(reply *wire.Reply) events.Counts {
	return events.Counts{Affected: reply.Changed(), Matched: reply.Matched(), InsertID: reply.InsertID}
}

func (s *clientStatement) describe(r *result) events.Done {
	// An upsert that only updates gives the id of the row that it found.
	inserted := r.Affected > 0 && (r.Affected == 1 || !s.Traits.Has(events.Updates))
	s.step.Generated = s.IDs == catalog.DrawsAll && r.InsertID != 0 && inserted
	done := events.Done{
		Rows: r.Rows, Affected: r.Affected, InsertID: r.InsertID, Status: r.status, Info: r.info,
		LastInsertID: s.call.LastInsertID, FoundRows: r.Count,
	}
	if s.step.Generated && !s.asksID() {
		done.LastInsertID = r.InsertID
	}
	return done
}

// send sends what is pending and then a query, whose reply is left to be read. With
// fresh, it is prepared anew: the server fixes a user variable's type when it prepares.
func (t *Interactive) send(q *events.Query, fresh bool) error {
	if err := t.checkSize(len(q.SQL) + len(q.Bound)); err != nil {
		return err
	}
	switch q.Protocol {
	case events.ViaPrepared:
		return t.sendPrepared(q, fresh)
	case events.ViaExecute:
		if err := t.prepareByName(q.SQL); err != nil {
			return err
		}
		return t.sendText("EXECUTE _lockstep_user USING " + q.Bound)
	}
	return t.sendText(q.SQL)
}

// checkSize refuses what the server would, but keeps the connection. It sends ahead what is pending, if that makes room.
func (t *Interactive) checkSize(size int) error {
	const header = 16 // the command, and more than enough for what a server adds
	largest, total := size, size
	for _, ahead := range t.pending {
		largest, total = max(largest, len(ahead)), total+len(ahead)+1
	}
	switch room := t.session.MaxPacket - header; {
	case total <= room:
		return nil
	case total-size > room:
		return fmt.Errorf("the statement's variables take %d bytes, and shard %s takes %d", largest, t.server.Name, room)
	}
	if err := t.flush(); err != nil || size <= t.session.MaxPacket-header {
		return err
	}
	return refusal(mysql.NewError(mysql.ER_NET_PACKET_TOO_LARGE, fmt.Sprintf(
		"Got a packet bigger than 'max_allowed_packet' bytes: the statement has %d, and shard %s takes %d",
		size, t.server.Name, t.session.MaxPacket)))
}

// sendText makes one batch, which the server stops at its first error.
func (t *Interactive) sendText(sql string) error {
	ahead := len(t.pending)
	if _, err := t.session.Queue(mysql.COM_QUERY, t.batch(""), sql); err != nil {
		return err
	}
	return t.skip(ahead)
}

func (t *Interactive) sendPrepared(q *events.Query, fresh bool) (err error) {
	var id string
	if !fresh {
		id = t.session.Prepared(q)
	}
	// A command runs even if the one before it has failed, so only what can be rolled back may follow unchecked.
	if id == "" || t.guard != nil || t.mode.Style == shard.Committing {
		if err := t.flush(); err != nil {
			return err
		}
	}
	if id == "" {
		if id, err = t.session.Prepare(q, fresh, relay.Discard{}); err != nil {
			return own(err)
		}
	}
	ahead := len(t.pending)
	var first wire.Turn
	if ahead > 0 {
		if first, err = t.session.Queue(mysql.COM_QUERY, t.batch()); err != nil {
			return err
		}
	}
	second, err := t.queueExecute(id, q)
	if err != nil {
		return err
	}
	t.session.Await(first)
	err = t.skip(ahead)
	t.session.Await(second)
	return err
}

func (t *Interactive) queueExecute(id string, q *events.Query) (wire.Turn, error) {
	const onceWithNoCursor = "\x00\x01\x00\x00\x00"
	for _, piece := range q.LongData {
		if _, err := t.session.Queue(mysql.COM_STMT_SEND_LONG_DATA, id, piece); err != nil {
			return 0, err
		}
	}
	if len(q.LongData) > 0 {
		t.session.Retire(id) // if it fails early, the server keeps the data for the next to execute it
	}
	return t.session.Queue(mysql.COM_STMT_EXECUTE, id, onceWithNoCursor, q.Bound)
}

func (t *Interactive) prepareByName(sql string) error {
	t.pending = append(t.pending, "SET @_lockstep_sql = "+string(admit.AppendBytes(nil, sql)))
	if err := t.flush(); err != nil {
		return err
	}
	return own(t.session.WithRoom(func() error { return t.session.Exec("PREPARE _lockstep_user FROM @_lockstep_sql") }))
}

// survive gives a statement's error as a Condition, if that is its answer and the transaction has outlived it.
// Stored code can signal any number, so the error itself cannot tell.
func (t *Interactive) survive(cause error, client relay.Client) error {
	if lost := t.session.RelayWarnings(client); lost != nil {
		return errors.Join(cause, lost)
	}
	if t.open && !t.session.InTransaction() {
		return rolledBack{cause}
	}
	if errno := wire.Errno(cause); errno == mysql.ER_OPTION_PREVENTS_STATEMENT || errno == errReadOnlyMode {
		if readOnly, err := isReadOnly(t.session); err != nil || readOnly {
			return cause
		}
	}
	return refusal(cause)
}

// Describe prepares a statement, which the connection keeps for its execution.
func (t *Interactive) Describe(ctx context.Context, call *events.Call, client relay.Client) error {
	if err := t.session.Adopt(&call.Query, t.mode); err != nil {
		return refusedSettings(err)
	}
	// In a transaction, preparing takes metadata locks.
	if err := t.enter(ctx, slices.Concat(call.Sketch.Reads, call.Sketch.Writes), nil, call); err != nil {
		return err
	}
	s := clientStatement{Interactive: t, call: call, client: client, Admission: &catalog.Admission{Reach: &catalog.Reach{Variables: call.Sketch.Variables}}}
	err := s.pushVariables()
	if err == nil {
		err = t.checkSize(len(call.SQL))
	}
	if err == nil {
		err = t.flush()
	}
	if err != nil {
		return err
	}
	if _, err = t.session.Prepare(&call.Query, len(s.Variables) > 0, client); wire.Errno(err) != 0 {
		return t.survive(err, client)
	}
	return err
}

// Alter runs a statement that commits by itself, once hold has kept all others off its tables.
func (t *Interactive) Alter(ctx context.Context, call *events.Call, client relay.Client, hold func(shard.Claim) error) (events.Done, error) {
	if err := t.session.Adopt(&call.Query, t.mode); err != nil {
		return events.Done{}, refusedSettings(err)
	}
	// What DDL does to its own tables runs no stored code.
	runs := call.Sketch
	runs.Writes = nil
	admission, err := t.held(ctx).Admit(&catalog.Subject{Sketch: admit.Sketched(&runs)})
	if err == nil && admission.Refusal != nil {
		err = refusal(admission.Refusal)
	}
	if err != nil {
		return events.Done{}, err
	}
	claim := shard.Claim{Client: call.Client, Exclusive: slices.Concat(call.Sketch.Writes, admission.Written), Shared: admission.Tables}
	if err = hold(claim); err == nil {
		err = t.enter(ctx, admission.Tables, admission.Written, call)
	}
	if err == nil {
		err = t.session.Adopt(&call.Query, t.mode)
	}
	if err != nil {
		return events.Done{}, err
	}
	return t.alter(&clientStatement{Interactive: t, call: call, client: client, Admission: &admission})
}

func (t *Interactive) alter(s *clientStatement) (events.Done, error) {
	if err := t.pinFor(s.Admission); err != nil {
		return events.Done{}, err
	}
	defer t.server.Catalog.Changed()
	done, err := s.perform()
	if _, survived := errors.AsType[*events.Condition](err); err != nil && !survived {
		return done, err
	}
	if t.session.InTransaction() && err == nil {
		err = events.Refuse("the procedure left a transaction open, which was rolled back; make it COMMIT")
	}
	return done, err
}
