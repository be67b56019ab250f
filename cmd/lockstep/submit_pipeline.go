package main

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
)

const (
	// slotBytes of an intent take one more place in the window, which bounds memory.
	slotBytes = 64 << 10
	// readAhead slots are read before their turn, so that their ids share a sync of the journal.
	readAhead = 256
)

// submitter sends intents in order, and prints their outcomes in order.
type submitter struct {
	timeout  time.Duration
	inFlight uint16
	client   *lockstep.Client
	ids      idMaker
	source   string
	out      io.Writer

	window *semaphore.Weighted
	// drain holds new intents back until those in flight have ended. They may
	// have been lost along with one that was resent, and must not be passed.
	drain atomic.Bool

	// size is the input's, if it is known, and done how much of it has its outcome.
	size                             int64
	done, started, committed, others atomic.Int64
}

// submission is an intent on its way from the input to its outcome.
type submission struct {
	line, bytes int
	intent      lockstep.Intent
	refused     *lockstep.Cause
	// keepID, if set, must succeed before the intent is sent.
	keepID func() error
	wait   func() lockstep.Outcome
}

func (sub *submission) slots(limit uint16) int64 {
	return int64(min(int(limit), 1+sub.bytes/slotBytes))
}

func (s *submitter) run(ctx context.Context, input io.Reader) error {
	sending, cancel := context.WithCancel(ctx)
	defer cancel()
	s.window = semaphore.NewWeighted(int64(s.inFlight))
	sent, ended := make(chan *submission, s.inFlight), make(chan error, 1)
	go func() {
		defer close(sent)
		ended <- s.sendAll(sending, input, sent)
	}()
	status, err := s.printAll(sent)
	if err != nil {
		cancel()
	}
	// Ctrl-C also ends what feeds a pipe, so an input that ended may not have been whole.
	if err = cmp.Or(err, <-ended, ctx.Err()); errors.Is(err, context.Canceled) {
		err = errors.New("interrupted: run the same command again to finish; nothing will run twice")
	}
	if err = errors.Join(err, s.ids.close(err == nil && status != exitUnknown)); err != nil {
		return err
	}
	if s.started.Load() == 0 {
		return &exitError{status: exitOK, err: fmt.Errorf("%s has no intents", s.source)}
	}
	return &exitError{status: status}
}

func (s *submitter) sendAll(ctx context.Context, input io.Reader, sent chan<- *submission) error {
	// Reading has its own goroutine, because nothing interrupts a read of a quiet pipe.
	ahead, read := semaphore.NewWeighted(readAhead), make(chan *submission, readAhead)
	var readErr error
	go func() {
		defer close(read)
		readErr = splitInput(s.source, input, func(p piece) error {
			sub, err := s.prepare(p)
			if err == nil {
				err = ahead.Acquire(ctx, sub.slots(readAhead))
			}
			if err == nil {
				read <- sub
			}
			return err
		})
	}()
	for {
		select {
		case sub, more := <-read:
			if !more {
				return readErr
			}
			if err := s.admit(ctx, sub); err != nil {
				return err
			}
			ahead.Release(sub.slots(readAhead))
			sent <- sub
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *submitter) prepare(p piece) (_ *submission, err error) {
	sub, text := &submission{line: p.line, bytes: len(p.text)}, jsontext.Value(p.text)
	if len(text) > events.MaxIntentBytes && !p.cut {
		_ = text.Compact() // indentation does not count; a fault is found below
	}
	if sub.intent, sub.refused = events.DecodeDraft(text); sub.refused == nil && sub.intent.ID == "" {
		_ = text.Compact() // it has just been decoded
		sub.intent.ID, sub.keepID, err = s.ids.idFor(text)
	}
	return sub, err
}

func (s *submitter) admit(ctx context.Context, sub *submission) error {
	if err := s.reserve(ctx, sub.slots(s.inFlight)); err != nil {
		return err
	}
	if sub.keepID != nil {
		if err := sub.keepID(); err != nil {
			return err
		}
	}
	s.started.Add(1)
	sub.wait = s.send(ctx, sub)
	return nil
}

func (s *submitter) reserve(ctx context.Context, slots int64) error {
	if err := s.window.Acquire(ctx, slots); err != nil || !s.drain.Load() {
		return err
	}
	others := int64(s.inFlight) - slots
	if err := s.window.Acquire(ctx, others); err != nil {
		return err
	}
	s.drain.Store(false)
	s.window.Release(others)
	return nil
}

// send returns the function that waits for the outcome.
func (s *submitter) send(ctx context.Context, sub *submission) func() lockstep.Outcome {
	if sub.refused != nil {
		return func() lockstep.Outcome {
			return lockstep.Outcome{ID: sub.intent.ID, State: lockstep.Rejected, Error: sub.refused}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	call := s.client.Start(ctx, sub.intent)
	return func() lockstep.Outcome {
		defer cancel()
		outcome, _ := call.Wait() // the outcome says all that the error does
		if call.Resent() && outcome.State != lockstep.Pending {
			s.drain.Store(true)
		}
		return outcome
	}
}

// printAll waits for one outcome at a time, so lost intents are resent in order too.
func (s *submitter) printAll(sent <-chan *submission) (status int, err error) {
	for next := range sent {
		outcome := next.wait()
		if outcome.State == lockstep.Rejected && outcome.Error != nil {
			outcome.Error.Message = fmt.Sprintf("%s:%d: %s", s.source, next.line, outcome.Error.Message)
		}
		if _, err := s.out.Write(append(events.EncodeOutcome(&outcome), '\n')); err != nil {
			return exitUnknown, fmt.Errorf("print the outcome of %s: %w", outcome.ID, err)
		}
		status = max(status, exitStatusOf(outcome.State))
		s.count(next, outcome.State)
		s.window.Release(next.slots(s.inFlight))
	}
	return status, nil
}

func (s *submitter) count(sub *submission, state lockstep.State) {
	s.done.Add(int64(sub.bytes))
	if state == lockstep.Committed {
		s.committed.Add(1)
	} else {
		s.others.Add(1)
	}
}

func exitStatusOf(state lockstep.State) int {
	switch state {
	case lockstep.Committed:
		return exitOK
	case lockstep.Aborted, lockstep.Rejected:
		return exitNo
	default:
		return exitUnknown
	}
}
