package mysqld

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-sql-driver/mysql"
)

const errnoNoSuchThread = 1094

// SetReadOnly turns read_only on or off, also for later restarts. It stops the
// account of DSN from writing, but not the admin.
func (s *Server) SetReadOnly(ctx context.Context, readOnly bool) error {
	if readOnly {
		return s.setGlobal(ctx, "read_only", "ON")
	}
	return s.setGlobal(ctx, "read_only", "OFF")
}

// Shutdown stops the server cleanly, so that its files need no recovery, and waits until it is gone.
func (s *Server) Shutdown(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.admin.ExecContext(ctx, "SHUTDOWN"); err != nil {
		return fmt.Errorf("shut %s down: %w", s.Addr(), err)
	}
	return poll(ctx, func() (bool, error) { return s.process.Exited(), nil })
}

// setGlobal changes a variable now and for later restarts.
func (s *Server) setGlobal(ctx context.Context, name, value string) error {
	if _, err := s.admin.ExecContext(ctx, "SET GLOBAL "+name+" = "+value); err != nil {
		return fmt.Errorf("set %s on %s: %w", name, s.Addr(), err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.settings[name] = value
	return nil
}

// Connections returns the CONNECTION_ID of each connection of the account of
// DSN, oldest first.
func (s *Server) Connections(ctx context.Context) (ids []uint64, err error) {
	rows, err := s.admin.QueryContext(ctx,
		"SELECT id FROM information_schema.processlist WHERE user = '"+ordinaryUser+"' ORDER BY id")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var id uint64
		if err := rows.Scan(&id); err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, rows.Err()
}

// KillConnections kills connections of the account of DSN: those named, or all
// if none is. It waits until they are gone, and returns how many it killed.
func (s *Server) KillConnections(ctx context.Context, only ...uint64) (int, error) {
	ids, err := s.Connections(ctx)
	if err != nil {
		return 0, err
	}
	var killed []uint64
	for _, id := range ids {
		if len(only) > 0 && !slices.Contains(only, id) {
			continue
		}
		_, err := s.admin.ExecContext(ctx, fmt.Sprint("KILL CONNECTION ", id))
		if err == nil {
			killed = append(killed, id)
		} else if !errors.Is(err, &mysql.MySQLError{Number: errnoNoSuchThread}) {
			return len(killed), err
		}
	}
	return len(killed), poll(ctx, func() (bool, error) {
		left, err := s.Connections(ctx)
		return !slices.ContainsFunc(left, func(id uint64) bool { return slices.Contains(killed, id) }), err
	})
}
