package wire

import (
	"errors"
	"fmt"
	"net"
	"os"
	"time"
)

// socket applies a connection's time limits, and keeps the reason why it broke.
type socket struct {
	net.Conn
	idle     time.Duration
	deadline time.Time
	// set is the deadline that the connection has now.
	set     time.Time
	failure error
}

func (s *socket) Read(b []byte) (int, error) { return s.limited(s.Conn.Read, b) }

func (s *socket) Write(b []byte) (int, error) { return s.limited(s.Conn.Write, b) }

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
		n, err = transfer(b)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		s.failure = timeout
	} else if err != nil {
		s.failure = fmt.Errorf("the connection to the server broke: %w", err)
	}
	return n, err
}
