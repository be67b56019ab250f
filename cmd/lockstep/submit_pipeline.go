package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/semaphore"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
)

// slotBytes of an intent take one more place in the window, which bounds memory.
const slotBytes = 64 << 10

// submitter sends intents in order, and prints their outcomes in order.
type submitter struct {
	timeout  time.Duration
	inFlight uint16
	client   *lockstep.Client
	source   string
	out      io.Writer

	window *semaphore.Weighted
	// drain holds new intents back until those in flight have ended. They may
	// have been lost along with one that was resent, and must not be passed.
	drain atomic.Bool
}

// submission is an intent whose outcome has yet to be printed.
type submission struct {
	line  int
	slots int64
	wait  func() lockstep.Outcome
}

func (s *submitter) run(ctx context.Context, input io.Reader) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.window = semaphore.NewWeighted(int64(s.inFlight))
	sent := make(chan submission, s.inFlight)
	var sendErr error
	go func() {
		defer close(sent)
		sendErr = s.sendAll(ctx, input, sent)
	}()
	status, err := s.printAll(sent)
	switch {
	case err != nil:
		return err
	case errors.Is(sendErr, context.Canceled):
		return errors.New("interrupted: intents with no outcome printed were not sent")
	case sendErr != nil:
		return sendErr
	case status != exitOK:
		return &exitError{status: status}
	}
	return nil
}

func (s *submitter) sendAll(ctx context.Context, input io.Reader, sent chan<- submission) error {
	// Reading has its own goroutine, because nothing interrupts a read of a quiet pipe.
	pieces, ended := make(chan piece), make(chan error, 1)
	go func() {
		ended <- splitInput(s.source, input, func(p piece) error {
			select {
			case pieces <- p:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	}()
	for {
		select {
		case p := <-pieces:
			slots := min(int64(s.inFlight), int64(1+len(p.text)/slotBytes))
			if err := s.reserve(ctx, slots); err != nil {
				return err
			}
			sent <- submission{line: p.line, slots: slots, wait: s.send(ctx, p)}
		case err := <-ended:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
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
func (s *submitter) send(ctx context.Context, p piece) func() lockstep.Outcome {
	text := jsontext.Value(p.text)
	if len(text) > events.MaxIntentBytes && !p.cut {
		_ = text.Compact() // indentation does not count; a fault is found below
	}
	in, refused := events.DecodeDraft(text)
	if refused != nil {
		return func() lockstep.Outcome { return lockstep.Outcome{ID: in.ID, State: lockstep.Rejected, Error: refused} }
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	call := s.client.Start(ctx, in)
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
func (s *submitter) printAll(sent <-chan submission) (status int, err error) {
	for next := range sent {
		outcome := next.wait()
		if outcome.State == lockstep.Rejected && outcome.Error != nil {
			outcome.Error.Message = fmt.Sprintf("%s:%d: %s", s.source, next.line, outcome.Error.Message)
		}
		if _, err := s.out.Write(append(events.EncodeOutcome(&outcome), '\n')); err != nil {
			return exitUnknown, fmt.Errorf("print the outcome of %s: %w", outcome.ID, err)
		}
		status = max(status, exitStatusOf(outcome.State))
		s.window.Release(next.slots)
	}
	return status, nil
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
