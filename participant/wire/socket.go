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
	failure  error
}

func (s *socket) Read(b []byte) (int, error) { return s.limited(s.SetReadDeadline, s.Conn.Read, b) }

func (s *socket) Write(b []byte) (int, error) { return s.limited(s.SetWriteDeadline, s.Conn.Write, b) }

func (s *socket) limited(setDeadline func(time.Time) error, transfer func([]byte) (int, error), b []byte) (n int, err error) {
	until, timeout := s.deadline, ErrLate
	if idleUntil := time.Now().Add(s.idle); s.idle > 0 && (until.IsZero() || idleUntil.Before(until)) {
		until, timeout = idleUntil, ErrIdle
	}
	if err = setDeadline(until); err == nil {
		n, err = transfer(b)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		s.failure = timeout
	} else if err != nil {
		s.failure = fmt.Errorf("the connection to the server broke: %w", err)
	}
	return n, err
}
