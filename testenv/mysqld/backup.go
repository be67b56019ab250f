package mysqld

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// Backup is a copy of a server's data and binlogs. It lasts until that server
// is closed.
type Backup struct{ home *home }

// Backup copies the server's files as a disk snapshot would. A running server
// is frozen meanwhile, and keeps its connections.
func (s *Server) Backup() (_ *Backup, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errClosed
	}
	if !s.process.exited() && !s.process.paused {
		if err := s.process.pause(); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, s.process.resume()) }()
	}
	h, err := newTempHome()
	if err != nil {
		return nil, fmt.Errorf("mysqld: back up: %w", err)
	}
	if err := h.replaceData(s.home.path(dataDir)); err != nil {
		return nil, errors.Join(fmt.Errorf("mysqld: back up: %w", err), h.close())
	}
	backup := &Backup{home: h}
	s.backups = append(s.backups, backup)
	return backup, nil
}

// Restore kills the server, puts its files back to one of its backups, and
// starts it on the same port. All that it committed since is lost.
func (s *Server) Restore(ctx context.Context, backup *Backup) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errClosed
	}
	if !slices.Contains(s.backups, backup) {
		return errors.New("mysqld: restore: that is not a backup of this server")
	}
	s.process.kill()
	if err := s.home.replaceData(backup.home.path(dataDir)); err != nil {
		return fmt.Errorf("mysqld: restore: %w", err)
	}
	return s.launch(ctx)
}
