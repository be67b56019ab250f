// Package undo takes back a one-phase commit with the row images in the
// server's binlog, and says beforehand whether the server allows that.
package undo

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/binlog"
	"github.com/lockstep/lockstep/participant/protocol"
	"github.com/lockstep/lockstep/participant/shard"
)

// exactly makes the server store each value as it is given, and touch no other row.
const exactly = `SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES', time_zone = '+00:00',
character_set_results = binary, foreign_key_checks = 0`

// Undoer keeps what one shard's undos share. It outlasts tenures, as each undo
// begins one. The zero Undoer is ready for use.
type Undoer struct {
	mu     sync.Mutex
	source *source
}

// source is the binlog of one server.
type source struct {
	*binlog.Server
	// mu lets one undo run at a time, and guards tables.
	mu     sync.Mutex
	tables map[string]*definition
	access access
	recent atomic.Pointer[sighting]
}

func (u *Undoer) open(ctx context.Context, server *shard.Server) (*source, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.source != nil && u.source.Addr() == server.Addr {
		return u.source, nil
	}
	opened, err := binlog.Open(ctx, server.DSN())
	if err != nil {
		return nil, err
	}
	if opened.KeepDefinitions(); u.source != nil {
		u.source.Close()
	}
	u.source = &source{Server: opened, tables: map[string]*definition{}}
	return u.source, nil
}

// Close closes the connections. Nothing else may be using the Undoer.
func (u *Undoer) Close() {
	if u.source != nil {
		u.source.Close()
	}
}

// Undo implements protocol.Shard. began is told which connection does it.
func (u *Undoer) Undo(ctx context.Context, server *shard.Server, round events.Round, began func(connection uint64)) error {
	source, err := u.open(ctx, server)
	if err != nil {
		return fmt.Errorf("undo round %s: %w", round, err)
	}
	session, err := server.Session(ctx, shard.Rounds)
	if err != nil {
		return err
	}
	began(session.ID)
	err = source.undo(ctx, server, session, round)
	if cause, ok := errors.AsType[*obstacle](err); ok {
		err = &protocol.Failure{GTID: round.GTID, Code: events.CodeUndoConflict, Evidence: fmt.Sprintf(
			"round %s was aborted, but its one-phase commit on shard %s cannot be undone: %s", round, server.Name, cause.text)}
	} else if err != nil {
		err = fmt.Errorf("undo round %s: %w", round, err)
	}
	// Its settings are of no use to a round.
	return errors.Join(err, session.Discard())
}

// obstacle is what keeps an undo from being exact.
type obstacle struct{ text string }

func (o *obstacle) Error() string { return o.text }

func conflict(format string, args ...any) error {
	return &obstacle{fmt.Sprintf(format, args...)}
}

func (s *source) undo(ctx context.Context, server *shard.Server, session *shard.Session, round events.Round) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	session.LimitRows(0)
	marker := fmt.Sprintf("WHERE gtid = %d AND round = %d AND NOT undone", round.GTID, round.N)
	setup := exactly
	if server.MariaDB {
		setup += ", check_constraint_checks = 0"
	}
	rows, err := session.Rows(fmt.Sprintf("%s; SELECT binlog, @@server_id FROM %s %s FOR UPDATE", setup, events.TableMarkers, marker))
	if err != nil || len(rows) == 0 {
		return err
	}
	commit, err := s.find(ctx, round, parsePlace(rows[0][0].Text, rows[0][1].Text))
	if err != nil {
		return err
	}
	defer commit.Close()
	if err := s.reverse(ctx, session, commit); err != nil {
		return err
	}
	return session.Exec(fmt.Sprintf("UPDATE %s SET undone = TRUE %s; COMMIT", events.TableMarkers, marker))
}

func (s *source) reverse(ctx context.Context, session *shard.Session, commit *binlog.Transaction) error {
	b := batch{session: session, restored: map[rowKey]bool{}}
	tables := map[*binlog.Table]*table{}
	for c := range commit.Backward() {
		if c.Table.Name == events.TableMarkers {
			continue
		}
		var err error
		if tables[c.Table] == nil {
			tables[c.Table], err = s.table(ctx, c.Table)
		}
		if err == nil {
			err = b.add(tables[c.Table].change(c))
		}
		if err != nil {
			return err
		}
	}
	if err := commit.Err(); err != nil {
		return err
	}
	return b.flush()
}
