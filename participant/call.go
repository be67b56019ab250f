package participant

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/relay"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/participant/protocol"
	"github.com/lockstep/lockstep/participant/round"
	"github.com/lockstep/lockstep/participant/shard"
	"github.com/lockstep/lockstep/participant/wire"
)

// crowdedTime is how long a client must have queued for a connection to count as waiting for each idle transaction.
const crowdedTime = timing.Deadlock

// call does what a gateway asks.
func (s *session) call(call *events.Call, client relay.Client) events.Done {
	switch {
	case call.Kind == events.CallLeave:
		s.server.Leave(call.Client)
		return events.Done{Ended: true}
	case call.Pinned && !s.server.Keeps(call.Client):
		return s.withPin(call, s.giveUp(shard.ErrUnpinned))
	}
	return s.withPin(call, s.dispatch(call, client))
}

// withPin tells whether the shard keeps anything for the client.
func (t *tenure) withPin(call *events.Call, done events.Done) events.Done {
	if call.Pinned || call.Kind == events.CallLock || len(call.Sketch.Procedures)+len(call.Sketch.Functions) > 0 ||
		call.Sketch.Traits.Has(events.Temporary|events.NamesLocks|events.Changes) {
		done.Pinned = t.server.Keeps(call.Client)
		done.Unpinned = call.Pinned && !done.Pinned && (call.Kind != events.CallUnlock || done.Error != nil)
	}
	return done
}

func (s *session) dispatch(call *events.Call, client relay.Client) events.Done {
	switch call.Kind {
	case events.CallReserve:
		s.reserve(call)
		return events.Done{}
	case events.CallAwaited:
		return s.progress(events.Done{Awaited: !call.Final && s.server.Crowded(crowdedTime) || s.awaited()})
	case events.CallLock:
		return s.lockTables(call)
	case events.CallUnlock:
		s.server.Unlock(call.Client)
		return events.Done{Ended: true}
	case events.CallDDL:
		return s.alter(call, client)
	}
	if call.Final {
		if done, ran := s.read(s.ctx, call, client); ran {
			return done
		}
	}
	return s.transact(call, client)
}

// reserve queues for a view's connection now, since every commit waits while views are being opened.
// If it gets none, only the statements that come to this shard fail.
func (s *session) reserve(call *events.Call) {
	txn, _ := s.executor.Begin(s.ctx, s.key, call)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reserved, s.viewed = &reservation{txn, call}, make(chan struct{})
	if txn != nil {
		// Others may queue for this connection, while it queues for one of the next shard.
		s.connection, s.boundAt, s.lockers[&s.locker] = txn.Connection(), time.Now(), true
	}
}

func (s *session) transact(call *events.Call, client relay.Client) (done events.Done) {
	err := s.begin(call, func() (*round.Interactive, error) { return s.executor.Begin(s.ctx, s.key, call) })
	if err == nil {
		done, err = s.interruptibly(func() (events.Done, error) { return s.perform(call, client) })
	}
	failure, survived := errors.AsType[*events.Condition](err)
	switch {
	case errors.Is(err, round.ErrCommitsItself):
		s.rollBack(s.txn)
		s.txn = nil
		return s.alter(call, client)
	case err != nil && !survived:
		return s.giveUp(err)
	case !call.Final && call.Kind != events.CallCommit:
		done.Error = failure
		return s.progress(done)
	case failure != nil && len(call.Sketch.Procedures) == 0, call.Kind == events.CallDescribe:
		s.rollBack(s.txn)
		done.Error = failure
	default:
		// With autocommit on, a procedure that fails keeps what it has done.
		done.Error = cmp.Or(s.commit(call), failure)
		done.Seen = s.seen.Load()
	}
	s.txn, done.Ended = nil, true
	return done
}

// progress adds how the transaction stands.
func (s *session) progress(done events.Done) events.Done {
	if s.txn != nil {
		done.Wrote, done.Unloggable = s.txn.NeedsCommit(), s.txn.Unloggable()
	}
	return done
}

func (s *session) giveUp(err error) events.Done {
	txn := s.txn
	s.txn = nil
	return s.lost(txn, err)
}

// lost ends a transaction, if there is one, that an error has left unusable.
func (t *tenure) lost(txn *round.Interactive, err error) events.Done {
	why := t.retry(err)
	if txn != nil {
		t.check(txn.Abandon(err))
		why = cmp.Or(round.Incurable(err), why)
	}
	return events.Done{Ended: true, Error: why}
}

func (t *tenure) retry(err error) *events.Condition {
	if own, ok := errors.AsType[*mysql.MyError](err); ok && own.Code == mysql.ER_LOCK_DEADLOCK {
		return &events.Condition{Level: "Error", Errno: own.Code, State: own.State, Message: own.Message}
	}
	return events.Retry(fmt.Sprintf("shard %s lost the transaction: %v", t.name, err))
}

func (s *session) begin(call *events.Call, begin func() (*round.Interactive, error)) (err error) {
	switch {
	case s.txn != nil:
	case call.Snapshot:
		err = s.takeView()
	default:
		s.txn, err = begin()
	}
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.connection != s.txn.Connection() {
			s.connection, s.boundAt = s.txn.Connection(), time.Now()
		}
		s.watch(&s.locker)
	}
	return err
}

func (s *session) takeView() error {
	// The view opens once the commits before its cut have ended, however large they are.
	if s.viewed != nil {
		select {
		case <-s.viewed:
		case <-s.ctx.Done():
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.txn, s.view = s.view, nil; s.txn == nil {
		return errors.New("its snapshot could not be opened")
	}
	return nil
}

func (s *session) interruptibly(do func() (events.Done, error)) (events.Done, error) {
	stop := context.AfterFunc(s.ctx, s.txn.Interrupt)
	done, err := do()
	if !stop() {
		err = s.ctx.Err()
	}
	return done, err
}

func (s *session) perform(call *events.Call, client relay.Client) (done events.Done, err error) {
	switch call.Kind {
	case events.CallStatement:
		return s.statement(call, client)
	case events.CallRollbackTo:
		err = s.txn.RollbackTo(call.Savepoint)
	case events.CallCommit:
		// If the connection is gone already, the caller need not be left in doubt.
		if s.txn.Wrote() {
			err = s.txn.Check()
		}
	case events.CallDescribe:
		err = s.txn.Describe(s.ctx, call, client)
	}
	return done, err
}

func (s *session) statement(call *events.Call, client relay.Client) (events.Done, error) {
	if call.Isolation != events.Serializable && !call.Snapshot {
		// Its plain reads take no locks, which would have made them wait for a commit that is decided.
		// At REPEATABLE READ, the first one fixes the view of every table.
		all := call.Isolation == events.RepeatableRead && !call.Final && s.lockedAt == 0
		s.txn.Before = func(tables []string) error { return s.awaitVoted(s.ctx, tables, all) }
	}
	done, err := s.show(s.ctx, s.txn, call, client)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lockedAt = s.machine.Stamp()
	return done, err
}

// commit commits directly, and ends the transaction whatever comes of it.
func (s *session) commit(call *events.Call) (failure *events.Condition) {
	kind, wrote := protocol.Release, s.txn.Wrote()
	if wrote {
		defer func(began time.Time) { s.countDirect(began, failure) }(time.Now())
		kind = protocol.Write
	}
	commit := s.txn.Commit
	if wrote || call.Isolation != events.ReadUncommitted && !call.Snapshot {
		ticket, err := s.await(s.ctx, func() protocol.Ticket { return s.machine.AskAfter(kind, s.lockedAt, call.After) })
		if err != nil {
			s.check(s.txn.Discard()) // the caller has gone, and a rollback would wait for a global read lock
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
	s.check(s.txn.Discard())
	if errno := wire.Errno(err); !wrote || errno == mysql.ER_OPTION_PREVENTS_STATEMENT || errno == mysql.ER_LOCK_DEADLOCK {
		return s.retry(err)
	}
	return events.InDoubt(fmt.Sprintf("shard %s did not confirm the commit: %v", s.name, err))
}
