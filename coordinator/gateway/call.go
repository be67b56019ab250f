package gateway

import (
	"context"
	"errors"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/relay"
)

// request is one run of a statement, and what came of it.
type request struct {
	// query has the protocol and the parameters.
	query events.Query
	// binary says that the client wants rows as prepared statements give them.
	binary bool
	// describes says that the statement is only being prepared.
	describes bool
	// into, if set, takes the result in the client's place.
	into relay.Client

	done events.Done
	// assigned has the variables that a shard has changed, until the session takes them.
	assigned []events.Setting
}

func textRequest() *request { return &request{query: events.Query{Protocol: events.ViaText}} }

// runData runs a statement that needs nothing of the gateway but its route.
func (s *session) runData(st *statement, r *request) error {
	if st.Traits.Has(events.Uploads) {
		if err := s.checkUpload(st); err != nil {
			return err
		}
	}
	ro, err := s.route(st, r)
	if err != nil {
		return err
	}
	return s.runRouted(ro, r)
}

func (s *session) runRouted(ro *routed, r *request) error {
	if ro.joins {
		if err := s.checkLocked(ro); err != nil {
			return err
		}
		if err := s.enter(ro.shard.name); err != nil {
			return err
		}
	}
	err := s.call(events.CallStatement, ro, r)
	if ro.Traits.Has(events.Temporary) && err == nil {
		for _, name := range ro.Writes {
			s.temporary[[2]string{ro.shard.name, ro.shard.nameCase().Fold(name)}] = true
		}
	}
	return err
}

// newCall describes the session to a shard.
func (s *session) newCall(kind events.CallKind, q *events.Query) *events.Call {
	call := &events.Call{Kind: kind, Client: s.key, Holds: len(s.pins), Query: *q}
	call.Dialect, call.Settings, call.LastInsertID = s.dialect, s.settings, s.lastInsertID
	call.FoundRows = s.has(mysql.CLIENT_FOUND_ROWS)
	return call
}

// call makes a call in the session's state, and takes in what came of it. One that does not
// join the open transaction still goes through it where it can, to share its connection.
func (s *session) call(kind events.CallKind, ro *routed, r *request) error {
	call := s.newCall(kind, &r.query)
	call.SQL, call.Sketch, call.Params = ro.sql(), ro.sketch, ro.Params
	call.Dialect.Version, call.Dialect.MariaDB = ro.dialect.Version, ro.dialect.MariaDB
	if ro.sketch.Traits.Has(events.NamesLocks) {
		call.Client = s.lockKey
	}
	pin := pin{ro.shard.name, call.Client}
	_, call.Pinned = s.pins[pin]

	joins := ro.joins && kind == events.CallStatement
	inside := s.txn != nil && call.Client == s.key && (joins || s.txn.Reaches(pin.shard))
	out := &s.out
	*out = output{session: s, routed: ro, request: r}
	if inside {
		r.done = s.txn.Do(s.ctx, pin.shard, call, out)
	} else {
		if joins || kind == events.CallDDL {
			call.Access = s.takeTraits().alone()
		}
		r.done = s.once(pin.shard, call, out)
	}
	s.notePin(pin, &r.done)
	out.endUpload()
	if r.done.Error != nil {
		return s.failed(ro, r, inside)
	}
	if kind != events.CallDescribe {
		s.lastInsertID = r.done.LastInsertID
	}
	return nil
}

func (s *session) once(shard string, call *events.Call, client relay.Client) events.Done {
	if s.txn != nil {
		call.Holds += len(s.txn.Shards())
	}
	done, warning := s.coordinator.Once(s.ctx, shard, call, client)
	if warning != nil {
		s.warnings = append(s.warnings, *warning)
	}
	return done
}

const errnoUnconvertibleParameter = 3988

// bindingErrors come before a server has cleared the warnings of its connection's last statement, which may be another client's.
var bindingErrors = []uint16{
	errnoUnconvertibleParameter, mysql.ER_WRONG_ARGUMENTS, mysql.ER_MALFORMED_PACKET, mysql.ER_UNKNOWN_ERROR, mysql.ER_NET_PACKET_TOO_LARGE,
}

func (s *session) failed(ro *routed, r *request, inside bool) error {
	why := new(*r.done.Error)
	why.Message = ro.shard.restoreName(why.Message)
	if r.query.Protocol == events.ViaPrepared && slices.Contains(bindingErrors, why.Errno) {
		s.warnings = nil
	}
	switch {
	case inside && r.done.Ended:
		s.txn, s.aborted, s.told = nil, why, true
	case !inside && why.Errno == events.ErrnoRetry && errors.Is(context.Cause(s.ctx), errInterrupted):
		return failure(mysql.ER_QUERY_INTERRUPTED, "Query execution was interrupted")
	}
	return why
}
