package mysqld

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// Backup is a copy of a server's data and binlogs. It lasts until that server
// is closed.
type Backup struct{ home *home }

// Remove frees the backup's disk space early.
func (b *Backup) Remove() error { return b.home.close() }

// seed gives another server the backup's data, but not its server_uuid.
func (b *Backup) seed(h *home) error {
	if err := h.replaceData(b.home.path(dataDir)); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(h.path(dataDir), "auto.cnf"))
}

// Backup copies the server's files as a disk snapshot would. A running server
// is frozen meanwhile, and keeps its connections.
func (s *Server) Backup() (_ *Backup, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errClosed
	}
	if !s.process.Exited() && !s.process.Paused() {
		if err := s.process.Pause(); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, s.process.Resume()) }()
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
	s.process.Kill()
	if err := s.home.relock(); err != nil {
		return err
	}
	if err := s.home.replaceData(backup.home.path(dataDir)); err != nil {
		return fmt.Errorf("mysqld: restore: %w", err)
	}
	return s.launch(ctx)
}
