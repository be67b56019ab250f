package participant

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/participant/protocol"
	"github.com/lockstep/lockstep/participant/round"
	"github.com/lockstep/lockstep/participant/wire"
)

// viewTime is how long a reader waits for its snapshot to be opened.
const viewTime = 10 * time.Second

// call does what a gateway asks.
func (s *session) call(request []byte) (done events.Done) {
	var call events.Call
	err := events.Decode(request, &call)
	if err == nil {
		err = s.begin(&call)
	}
	if err == nil {
		done, err = s.interruptibly(&call)
	}
	failure, survived := errors.AsType[*events.Condition](err)
	switch last := call.Final || call.Kind >= events.CallCommit; {
	case err != nil && !survived && call.Kind == events.CallDDL && s.txn != nil && wire.Errno(err) != mysql.ER_LOCK_DEADLOCK:
		// DDL commits by itself.
		done = s.lost(err)
		done.Error = events.InDoubt(fmt.Sprintf("shard %s did not confirm the statement: %v", s.name, err))
		return done
	case err != nil && !survived:
		return s.lost(err)
	case !last:
		done.Error, done.Wrote, done.Unloggable = failure, s.txn.Wrote(), s.txn.Unloggable()
		return done
	case failure != nil || call.Kind > events.CallCommit:
		s.rollBack(s.txn)
		done.Error = failure
	default:
		done.Error = s.commit(&call)
		done.Seen = s.seen.Load()
	}
	s.txn, done.Ended = nil, true
	return done
}

func (s *session) lost(err error) events.Done {
	why := s.retry(err)
	if s.txn != nil {
		s.discard(s.txn)
		why = cmp.Or(round.Incurable(err), why)
	}
	s.txn, s.columns, s.result = nil, 0, nil
	return events.Done{Ended: true, Error: why}
}

func (s *session) retry(err error) *events.Condition {
	if own, ok := errors.AsType[*mysql.MyError](err); ok && own.Code == mysql.ER_LOCK_DEADLOCK {
		return &events.Condition{Level: "Error", Errno: own.Code, State: own.State, Message: own.Message}
	}
	return events.Retry(fmt.Sprintf("shard %s lost the transaction: %v", s.name, err))
}

func (s *session) begin(call *events.Call) (err error) {
	switch {
	case s.txn != nil:
	case call.Isolation == events.SnapshotRead:
		err = s.takeView()
	default:
		s.txn, err = s.executor.Begin(s.ctx, s.key, call.Isolation, !call.Final && call.Kind < events.CallCommit)
	}
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.party, s.connection = events.Party{Began: call.Began, Key: s.key}, s.txn.Connection()
		s.watch(&s.locker)
	}
	return err
}

func (s *session) takeView() error {
	select {
	case <-s.viewed:
	case <-s.ctx.Done():
	case <-time.After(viewTime):
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.txn, s.view = s.view, nil; s.txn == nil {
		return errors.New("its snapshot could not be opened")
	}
	return nil
}

func (s *session) interruptibly(call *events.Call) (events.Done, error) {
	stop := context.AfterFunc(s.ctx, s.txn.Interrupt)
	done, err := s.perform(call)
	if !stop() {
		err = s.ctx.Err()
	}
	return done, err
}

func (s *session) perform(call *events.Call) (done events.Done, err error) {
	s.dirty = call.Kind != events.CallStatement || call.Isolation >= events.ReadUncommitted
	switch call.Kind {
	case events.CallStatement:
		return s.statement(call)
	case events.CallRollbackTo:
		err = s.txn.RollbackTo(s.tenure.ctx, call.Savepoint)
	case events.CallCommit:
		// If the connection is gone already, the caller need not be left in doubt.
		err = s.txn.Check()
	case events.CallDescribe:
		err = s.txn.Describe(call, s)
	case events.CallInspect:
		return s.txn.Trust(call, s)
	case events.CallDDL:
		done, err = s.alter(call)
		if err == nil {
			err = s.tallyDDL()
		}
	}
	return done, err
}

// statement shows even an error only once all that it rests on is decided.
func (s *session) statement(call *events.Call) (events.Done, error) {
	done, err := s.txn.Run(s.ctx, call, s)
	if _, survived := errors.AsType[*events.Condition](err); err != nil && !survived {
		return done, err
	}
	s.dirty = s.dirty && !s.txn.Wrote()
	if hidden := s.show(); hidden != nil {
		return done, hidden
	}
	return done, err
}

func (s *session) alter(call *events.Call) (events.Done, error) {
	waiting, cancel := context.WithTimeout(s.ctx, s.config.Limits.IntentTime)
	defer cancel()
	release, err := s.server.Hold(waiting, call.Tables)
	if err != nil {
		return events.Done{}, &events.Condition{
			Level: "Error", Errno: mysql.ER_LOCK_WAIT_TIMEOUT, State: "HY000", Message: "transactions on the table stayed open for too long",
		}
	}
	defer release()
	if err := s.awaitDecisions(s.ctx); err != nil {
		return events.Done{}, err
	}
	return s.txn.Trust(call, s)
}

// commit commits directly, and ends the transaction whatever comes of it.
func (s *session) commit(call *events.Call) (failure *events.Condition) {
	kind, wrote := protocol.Release, s.txn.Wrote()
	if wrote {
		defer func(began time.Time) { s.countDirect(began, failure) }(time.Now())
		kind = protocol.Write
	}
	commit := s.txn.Commit
	if wrote || call.Isolation < events.ReadUncommitted {
		ticket, err := s.await(s.ctx, func() protocol.Ticket { return s.machine.AskAfter(kind, s.lockedAt, call.After) })
		if err != nil {
			s.rollBack(s.txn)
			return s.retry(err)
		}
		if wrote {
			defer s.finish(ticket)
			commit = func() error { return s.tallied(ticket, s.txn.CommitWith) }
		}
	}
	err := commit()
	if err == nil {
		return nil
	}
	s.discard(s.txn)
	if errno := wire.Errno(err); !wrote || errno == mysql.ER_OPTION_PREVENTS_STATEMENT || errno == mysql.ER_LOCK_DEADLOCK {
		return s.retry(err)
	}
	return events.InDoubt(fmt.Sprintf("shard %s did not confirm the commit: %v", s.name, err))
}
