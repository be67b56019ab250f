package participant

import (
	"context"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/relay"
	"github.com/lockstep/lockstep/participant/protocol"
	"github.com/lockstep/lockstep/participant/round"
	"github.com/lockstep/lockstep/participant/shard"
)

// session is an interactive transaction's life on the shard, up to its commit or its round.
type session struct {
	*tenure
	key    events.Key
	ctx    context.Context
	cancel context.CancelFunc
	// viewed is made by the call that reserves a view, and closed once a Snapshot has tried to open that.
	viewed chan struct{}

	// The participant's lock guards these.
	locker
	// remote is nil if its gateway is in this process.
	remote *remote
	// reserved is set while the transaction has a connection, and waits for its view.
	reserved *reservation
	view     *round.Interactive
	// gone, if set, is called once the session has ended and its locks are free.
	gone func()
	// busy says that a goroutine has all that follows.
	busy bool

	txn      *round.Interactive
	lockedAt protocol.Stamp
}

// reservation is a transaction whose view is yet to be opened, and the call that describes it.
type reservation struct {
	txn  *round.Interactive
	call *events.Call
}

// session gives a transaction's session, which is new if it had none. The participant's lock is held.
func (t *tenure) session(key events.Key) *session {
	s := t.sessions[key]
	if s == nil {
		s = &session{tenure: t, key: key}
		s.ctx, s.cancel = context.WithCancel(shard.WithAwait(t.ctx, s.waitAt))
		t.sessions[key] = s
	}
	return s
}

// Epoch implements relay.Owner.
func (t *tenure) Epoch() events.Position { return t.epoch }

// Call implements relay.Owner. The call runs on the gateway's own goroutine.
func (t *tenure) Call(ctx context.Context, key events.Key, call *events.Call, client relay.Client) events.Done {
	t.mu.Lock()
	if t.ctx.Err() != nil {
		t.mu.Unlock()
		return events.Done{Ended: true, Error: t.retry(errTenureEnded), Unpinned: call.Pinned}
	}
	s := t.session(key)
	s.busy = true
	s.introduce(call)
	t.work.Add(1)
	t.mu.Unlock()
	defer t.work.Done()

	stop := context.AfterFunc(ctx, s.cancel)
	done := s.call(call, client)
	stop()
	t.mu.Lock()
	defer t.mu.Unlock()
	if !s.rest(&done) {
		return events.Done{Ended: true, Error: t.retry(s.ctx.Err()), Pinned: done.Pinned, Unpinned: done.Unpinned}
	}
	return done
}

// rest notes the end of a call, and reports whether that counts. The participant's lock is held.
func (s *session) rest(done *events.Done) (counts bool) {
	s.busy, s.since = false, time.Time{}
	counts = done.Ended || s.ctx.Err() == nil
	if done.Ended || !counts {
		s.abandon()
	}
	return counts
}

// End implements relay.Owner.
func (t *tenure) End(key events.Key) <-chan struct{} {
	ended := make(chan struct{})
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := t.sessions[key]; s != nil && t.ctx.Err() == nil {
		s.gone = func() { close(ended) }
		s.abandon()
	} else {
		close(ended)
	}
	return ended
}

// abandon ends the session, and rolls back what it has. The participant's lock is held.
func (s *session) abandon() {
	if s.cancel(); s.busy {
		return // the call fails, and then comes here
	}
	delete(s.sessions, s.key)
	delete(s.lockers, &s.locker)
	txn, gone := s.txn, s.gone
	if txn == nil {
		txn = s.view
	}
	if txn == nil && s.reserved != nil {
		txn = s.reserved.txn
	}
	s.txn, s.view, s.reserved, s.gone = nil, nil, nil, nil
	if txn == nil {
		if gone != nil {
			gone()
		}
		return
	}
	s.work.Go(func() {
		s.rollBack(txn)
		if gone != nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			gone()
		}
	})
}

func (t *tenure) rollBack(txn *round.Interactive) {
	if txn.Rollback() != nil {
		t.check(txn.Discard())
	}
}

// check ends the tenure if a connection could not be made to let go of its locks.
func (t *tenure) check(err error) {
	if err != nil {
		t.lose(err)
	}
}

func (s *session) viewOpened(txn *round.Interactive) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.view = txn
	if close(s.viewed); s.ctx.Err() != nil {
		s.abandon()
	}
}
