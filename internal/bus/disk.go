package bus

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/lockstep/lockstep/internal/timing"
)

// leastFree is the room that opening the store asks for, as recovery writes to it.
const leastFree = 16 << 20

func (s *Server) measureDisk() (size, free uint64, err error) {
	var disk syscall.Statfs_t
	err = syscall.Statfs(s.config.NATS.Store, &disk)
	return disk.Blocks * uint64(disk.Bsize), disk.Bavail * uint64(disk.Bsize), err
}

func (s *Server) checkDisk() (size uint64, err error) {
	size, free, err := s.measureDisk()
	if err == nil && free < leastFree {
		err = fmt.Errorf("the disk of nats.store has %d bytes free; free at least %d MiB", free, leastFree>>20)
	}
	return size, err
}

// Room is how many more bytes the store may take. It leaves a quarter of what
// it could have to the disk's other users.
func (s *Server) Room() uint64 {
	info, err := s.nats.Load().Jsz(nil)
	_, free, unmeasured := s.measureDisk()
	if err != nil || unmeasured != nil || info.Disabled {
		return 0
	}
	return max((info.Store+free)/4*3, info.Store) - info.Store
}

// Run restarts the server after its store has failed a write, once the disk has
// room: JetStream takes no other write until then. Connections come back by
// themselves. It returns when ctx ends, or if a restart fails.
func (s *Server) Run(ctx context.Context) error {
	for tick := time.Tick(timing.Check); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
		if _, err := s.checkDisk(); err != nil || s.Writable() {
			continue
		}
		s.logger.Warn("restarting the embedded NATS server, as its store has failed a write")
		stop(s.nats.Load())
		if err := s.launch(); err != nil {
			return fmt.Errorf("restart the embedded NATS server: %w", err)
		}
	}
}

// Writable reports whether the store has failed no write since it was opened.
func (s *Server) Writable() bool {
	// Other errors pass: a stream that is being made has a folder, but is not yet known.
	for _, fault := range s.nats.Load().Healthz(&server.HealthzOptions{Details: true}).Errors {
		if fault.Type == server.HealthzErrorJetStream || strings.Contains(fault.Error, "write error") {
			return false
		}
	}
	return true
}
