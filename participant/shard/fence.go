package shard

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/participant/wire"
)

// Fence implements protocol.Shard. No session can be had before it.
func (s *Server) Fence(ctx context.Context, epoch, limit events.Position) (stored, floor events.Position, err error) {
	if stored, _, err = s.positions(); err != nil || stored > limit {
		return stored, 0, err
	}
	// An earlier owner may hold the row of the epoch, so it is killed before the raise as well.
	if _, err := s.killOthers(); err != nil {
		return 0, 0, err
	}
	if err := s.raise(epoch, limit); err != nil {
		return 0, 0, err
	}
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		left, err := s.killOthers()
		if err != nil {
			return 0, 0, err
		}
		if left == 0 {
			break
		}
		select {
		case <-ctx.Done():
			return 0, 0, ctx.Err()
		case <-time.After(pause):
		}
	}
	now, floor, err := s.positions()
	if err == nil && now != epoch {
		err = ErrFenced
	}
	return stored, floor, err
}

func (s *Server) raise(epoch, limit events.Position) error {
	s.anchorMu.Lock()
	s.epoch = epoch
	err := s.anchor.takeSlot()
	s.anchorMu.Unlock()
	if err != nil {
		return err
	}
	_, err = s.askAnchor(fmt.Sprintf("DO GET_LOCK('%s', 0); UPDATE %s SET epoch = %d WHERE epoch <= %d", s.epochLock(), events.TableShard, epoch, limit))
	if err != nil {
		return err
	}
	// A later owner's connections must not be taken for an earlier one's.
	return s.checkOwner()
}

func (s *Server) epochLock() string { return fmt.Sprintf("%sepoch.%d", s.label, s.epoch) }

func (s *Server) positions() (epoch, floor events.Position, err error) {
	bound, err := s.binding()
	if err != nil {
		return 0, 0, err
	}
	if bound == nil {
		return 0, 0, fmt.Errorf("table %s is gone or empty", events.TableShard)
	}
	return bound.epoch, bound.floor, nil
}

func (s *Server) checkOwner() error {
	epoch, _, err := s.positions()
	if err == nil && epoch != s.epoch {
		return ErrFenced
	}
	return err
}

// Check fails unless the server is still fit to commit on, and still this owner's.
func (s *Server) Check() error {
	if err := s.checkDurable(); err != nil {
		return err
	}
	return s.checkOwner()
}

// killOthers kills each labelled connection but the anchor, and says how many there were.
func (s *Server) killOthers() (count int, err error) {
	holders := make([]string, slots)
	for slot := range holders {
		holders[slot] = fmt.Sprintf("IS_USED_LOCK('%s%d') x", s.label, slot)
	}
	rows, err := s.askAnchor("SELECT " + strings.Join(holders, ","))
	if err != nil {
		return 0, err
	}
	for _, holder := range rows[0] {
		if id := number(holder); id != 0 && id != s.anchor.ID {
			if err := s.kill(id); err != nil {
				return 0, err
			}
			count++
		}
	}
	return count, nil
}

func (s *Server) kill(id uint64) error {
	_, err := s.askAnchor(fmt.Sprintf("KILL %d", id))
	switch wire.Errno(err) {
	case mysql.ER_NO_SUCH_THREAD:
		return nil
	case mysql.ER_KILL_DENIED_ERROR:
		return fmt.Errorf("connection %d of an earlier participant belongs to another account; end it with KILL %[1]d", id)
	}
	return err
}
