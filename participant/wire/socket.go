package wire

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"time"
)

// writePiece is the most that is written at once, so that a long request shows as progress.
const writePiece = 256 << 10

// socket applies a connection's time limits, shows its progress, and keeps the reason why it broke.
type socket struct {
	net.Conn
	idle     time.Duration
	deadline time.Time
	// set is the deadline that the connection has now.
	set     time.Time
	failure error
	// moves counts the starts and the ends of transfers, so it is odd during one.
	moves atomic.Uint64
	// closed is set once the socket is closed, and points to the reason if there is one.
	closed atomic.Pointer[error]
}

func (s *socket) Read(b []byte) (int, error) { return s.limited(s.Conn.Read, b) }

func (s *socket) Write(b []byte) (written int, err error) {
	for written < len(b) && err == nil {
		var n int
		n, err = s.limited(s.Conn.Write, b[written:min(written+writePiece, len(b))])
		written += n
	}
	return written, err
}

func (s *socket) abort(cause error) {
	s.closed.CompareAndSwap(nil, &cause)
	s.Close()
}

func (s *socket) limited(transfer func([]byte) (int, error), b []byte) (n int, err error) {
	until, timeout := s.deadline, ErrLate
	if s.idle > 0 {
		if idleUntil := time.Now().Add(s.idle); until.IsZero() || idleUntil.Before(until) {
			until, timeout = idleUntil, ErrIdle
		}
	}
	if !until.Equal(s.set) {
		s.set, err = until, s.SetDeadline(until)
	}
	if err == nil {
		s.moves.Add(1)
		n, err = transfer(b)
		s.moves.Add(1)
	}
	switch cause := s.closed.Load(); {
	case err == nil:
	case cause != nil && *cause != nil:
		s.failure = *cause
	case errors.Is(err, os.ErrDeadlineExceeded):
		s.failure = timeout
	default:
		s.failure = fmt.Errorf("the connection to the server broke: %w", err)
	}
	return n, err
}
