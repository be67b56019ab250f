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
	"github.com/lockstep/lockstep/participant/round"
	"github.com/lockstep/lockstep/participant/shard"
	"github.com/lockstep/lockstep/participant/wire"
)

var errHeldTooLong = &events.Condition{
	Level: "Error", Errno: mysql.ER_LOCK_WAIT_TIMEOUT, State: "HY000",
	Message: "Lock wait timeout exceeded: transactions on the table stayed open for too long",
}

// alter runs a statement that commits by itself: DDL, or a procedure that does. No
// round that may yet be replayed or undone has touched its tables by then.
func (s *session) alter(call *events.Call, client relay.Client) (done events.Done) {
	s.step(func(time.Time) { s.spared = true })
	// release is set once the statement may have begun.
	var release func()
	hold := func(claim shard.Claim) (err error) {
		claim.Connection = s.txn.Connection()
		release, err = s.hold(claim)
		return err
	}
	err := s.begin(call, func() (*round.Interactive, error) { return s.executor.BeginAlter(s.ctx, call) })
	if err == nil {
		done, err = s.interruptibly(func() (events.Done, error) { return s.txn.Alter(s.ctx, call, client, hold) })
	}
	if release != nil {
		defer release()
	}
	failure, survived := errors.AsType[*events.Condition](err)
	if release != nil && (err == nil || survived && len(call.Sketch.Procedures) > 0) {
		err = s.tallyDDL()
		survived = false
	}
	if err == nil || survived {
		s.rollBack(s.txn)
		s.txn, done.Error, done.Ended = nil, failure, true
		return done
	}
	done = s.giveUp(err)
	if release != nil && wire.Errno(err) != mysql.ER_LOCK_DEADLOCK {
		done.Error = events.InDoubt(fmt.Sprintf("shard %s did not confirm the statement: %v", s.name, err))
	}
	return done
}

// hold waits for intent_time at most, as every transaction that wants the tables waits behind it.
func (s *session) hold(claim shard.Claim) (release func(), err error) {
	waiting, cancel := context.WithTimeout(s.ctx, s.config.Limits.IntentTime)
	defer cancel()
	release, err = s.server.Hold(waiting, claim)
	if err != nil {
		return nil, cmp.Or(s.ctx.Err(), error(errHeldTooLong))
	}
	if err := s.awaitDecisions(s.ctx); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// lockTables does LOCK TABLES with holds. The server's own would refuse every XA branch.
func (s *session) lockTables(call *events.Call) events.Done {
	claim := shard.Claim{Client: call.Client, Exclusive: call.Sketch.Writes, Shared: call.Sketch.Reads, Lasting: true}
	done := events.Done{Ended: true}
	if _, err := s.hold(claim); errors.Is(err, errHeldTooLong) {
		done.Error = errHeldTooLong
	} else if err != nil {
		done.Error = s.retry(err)
	}
	return done
}
