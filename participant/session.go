package participant

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/participant/protocol"
	"github.com/lockstep/lockstep/participant/round"
)

// session is an interactive transaction's life on the shard, up to its commit or its round.
type session struct {
	*tenure
	key    events.Key
	ctx    context.Context
	cancel context.CancelFunc
	pulled chan struct{}
	// viewed is closed once a Snapshot has tried to open view.
	viewed chan struct{}

	// The participant's lock guards these.
	locker
	heard time.Time
	// seq is the last frame's, and replyTo is set until that is answered.
	seq     int
	replyTo string
	request []byte
	view    *round.Interactive
	// departed says that the transaction ended before anything of it came here.
	departed bool
	// busy says that a goroutine has all that follows.
	busy bool

	txn      *round.Interactive
	lockedAt protocol.Stamp
	// dirty says that the call's result need not wait for one-phase commits.
	dirty   bool
	columns int
	result  []byte
}

// take handles a frame that is next in turn. The participant's lock is held.
func (s *session) take(frame *events.Frame) {
	if frame.Op == events.OpPull {
		s.pulled <- struct{}{}
		return
	}
	if s.request = append(s.request, frame.Data...); frame.Op == events.OpPart {
		s.answer(&events.Answer{More: true})
		return
	}
	request := s.request
	s.request, s.busy = nil, true
	s.work.Go(func() { s.serve(request) })
}

// answer replies to the last frame. The participant's lock is held.
func (s *session) answer(answer *events.Answer) {
	answer.Seq = s.seq
	s.reply(s.replyTo, answer)
	s.replyTo = ""
}

func (s *session) serve(request []byte) {
	done := s.call(request)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.busy, s.since = false, time.Time{}
	if s.ctx.Err() != nil && !done.Ended {
		s.abandon()
		return
	}
	s.answer(&events.Answer{Columns: s.columns, Data: string(s.result), Done: &done})
	if s.columns, s.result = 0, nil; done.Ended {
		s.abandon()
	}
}

// abandon ends the session, and rolls back what it has. The participant's lock is held.
func (s *session) abandon() {
	if s.cancel(); s.busy {
		return // the call fails, and then comes here
	}
	delete(s.sessions, s.key)
	delete(s.lockers, &s.locker)
	txn := s.txn
	if txn == nil {
		txn = s.view
	}
	if s.txn, s.view = nil, nil; txn == nil {
		s.answer(&events.Answer{})
		return
	}
	s.work.Go(func() {
		s.rollBack(txn)
		s.step(func(time.Time) { s.answer(&events.Answer{}) })
	})
}

func (s *session) rollBack(txn *round.Interactive) {
	if txn.Rollback() != nil {
		s.discard(txn)
	}
}

func (s *session) discard(txn *round.Interactive) {
	if err := txn.Discard(); err != nil {
		s.lose(err)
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

// Columns implements round.Sink.
func (s *session) Columns(columns []mysql.Field) error {
	s.columns = len(columns)
	for i := range columns {
		if err := s.Row(columns[i].Data); err != nil {
			return err
		}
	}
	return nil
}

// Row implements round.Sink. It waits whenever a frame is full, until the gateway has room.
func (s *session) Row(packet []byte) error {
	s.result = append(binary.AppendUvarint(s.result, uint64(len(packet))), packet...)
	rest := s.result
	for ; len(rest) > events.MaxFrameBytes; rest = rest[events.MaxFrameBytes:] {
		if err := s.show(); err != nil {
			return err
		}
		s.step(func(time.Time) {
			s.answer(&events.Answer{Columns: s.columns, Data: string(rest[:events.MaxFrameBytes]), More: true})
		})
		select {
		case <-s.pulled:
		case <-s.ctx.Done():
			return s.ctx.Err()
		}
	}
	if len(rest) < len(s.result) {
		s.result = s.result[:copy(s.result, rest)]
	}
	return nil
}

// show waits until what the transaction has read may be seen.
func (s *session) show() error {
	stamp := func() protocol.Stamp { s.lockedAt = s.machine.Stamp(); return s.lockedAt }
	if s.dirty {
		s.step(func(time.Time) { stamp() })
		return nil
	}
	_, err := s.await(s.ctx, func() protocol.Ticket { return s.machine.Ask(protocol.Show, stamp()) })
	return err
}
