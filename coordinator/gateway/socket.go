package gateway

import (
	"errors"
	"math"
	"net"
	"os"
	"time"

	"github.com/lockstep/lockstep/internal/timing"
)

// maxReadAhead bounds what is kept of a client that sends while its command runs.
const maxReadAhead = 1 << 20

var noDeadline time.Time

// socket notices a client that leaves while nothing is reading from it.
type socket struct {
	net.Conn
	// stallTime is how long a client may leave a result unread, or pause in a file.
	stallTime time.Duration
	timer     *time.Timer
	watching  bool
	watched   chan struct{}
	ahead     []byte
}

func newSocket(conn net.Conn, stallTime time.Duration, gone func()) *socket {
	s := &socket{Conn: conn, stallTime: stallTime, watched: make(chan struct{}, 1)}
	s.timer = time.AfterFunc(math.MaxInt64, func() {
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

// patience is the deadline for a client that stalls in the middle of a command.
func (s *socket) patience() time.Time { return time.Now().Add(s.stallTime) }

func (s *socket) Write(p []byte) (int, error) {
	if err := s.SetWriteDeadline(s.patience()); err != nil {
		return 0, err
	}
	return s.Conn.Write(p)
}

// watch lasts until unwatch. Nothing else may read meanwhile.
func (s *socket) watch() {
	s.watching = true
	s.timer.Reset(timing.QuickCommand)
}

func (s *socket) unwatch() {
	if s.watching && !s.timer.Stop() {
		_ = s.SetReadDeadline(time.Unix(1, 0)) // fails only on a closed socket, whose read ends too
		<-s.watched
		_ = s.SetReadDeadline(noDeadline)
	}
	s.watching = false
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
