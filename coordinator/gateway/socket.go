package gateway

import (
	"errors"
	"net"
	"os"
	"time"
)

const (
	// watchDelay spares quick commands the cost of watching their client.
	watchDelay = 20 * time.Millisecond
	// maxReadAhead bounds what is kept of a client that sends while its command runs.
	maxReadAhead = 1 << 20
)

// socket notices a client that leaves while nothing is reading from it.
type socket struct {
	net.Conn
	// writeTime is how long a client may leave a result unread.
	writeTime time.Duration
	timer     *time.Timer
	watched   chan struct{}
	ahead     []byte
}

func newSocket(conn net.Conn, writeTime time.Duration, gone func()) *socket {
	s := &socket{Conn: conn, writeTime: writeTime, watched: make(chan struct{}, 1)}
	s.timer = time.AfterFunc(time.Hour, func() {
		if err := s.readAhead(); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			gone()
		}
		s.watched <- struct{}{}
	})
	s.timer.Stop()
	return s
}

func (s *socket) Read(p []byte) (int, error) {
	if len(s.ahead) == 0 {
		return s.Conn.Read(p)
	}
	n := copy(p, s.ahead)
	s.ahead = s.ahead[n:]
	return n, nil
}

func (s *socket) Write(p []byte) (int, error) {
	if err := s.SetWriteDeadline(time.Now().Add(s.writeTime)); err != nil {
		return 0, err
	}
	return s.Conn.Write(p)
}

// watch runs do, which must not read.
func (s *socket) watch(do func()) {
	s.timer.Reset(watchDelay)
	do()
	if !s.timer.Stop() {
		_ = s.SetReadDeadline(time.Unix(1, 0)) // fails only on a closed socket, whose read ends too
		<-s.watched
		_ = s.SetReadDeadline(time.Time{})
	}
}

func (s *socket) readAhead() error {
	for buffer := make([]byte, 512); len(s.ahead) < maxReadAhead; {
		n, err := s.Conn.Read(buffer)
		if s.ahead = append(s.ahead, buffer[:n]...); err != nil {
			return err
		}
	}
	return nil
}
