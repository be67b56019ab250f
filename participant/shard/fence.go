package shard

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/participant/protocol"
	"github.com/lockstep/lockstep/participant/wire"
)

// Fence implements protocol.Shard. No session can be had before it.
func (s *Server) Fence(ctx context.Context, epoch, limit events.Position) (protocol.Standing, error) {
	before, err := s.standing()
	if err != nil || before.Epoch > limit {
		return before, err
	}
	// An earlier owner may hold the row of the epoch, so it is killed before the raise as well.
	if _, err = s.killOthers(); err == nil {
		err = s.raise(epoch, limit)
	}
	if err == nil {
		err = s.awaitOthers(ctx)
	}
	if err != nil {
		return before, err
	}
	found, err := s.standing()
	if err == nil && found.Epoch != epoch {
		err = ErrFenced
	}
	if err == nil {
		found.Ring, err = s.ring()
	}
	if err == nil {
		found.Tallies, err = s.tallies()
	}
	if err == nil {
		s.identity, err = s.readIdentity()
	}
	found.Epoch, found.Identity = before.Epoch, s.identity
	return found, err
}

func (s *Server) awaitOthers(ctx context.Context) error {
	for pause := timing.Poll; ; pause = min(2*pause, timing.Beat) {
		if left, err := s.killOthers(); err != nil || left == 0 {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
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

func (s *Server) standing() (protocol.Standing, error) {
	bound, err := s.binding()
	if err != nil {
		return protocol.Standing{}, err
	}
	if bound == nil {
		return protocol.Standing{}, fmt.Errorf("table %s is gone or empty", events.TableShard)
	}
	return protocol.Standing{Epoch: bound.epoch, Floor: bound.floor, Mark: bound.direct, Server: s.id}, nil
}

func (s *Server) checkOwner() error {
	found, err := s.standing()
	if err == nil && found.Epoch != s.epoch {
		return ErrFenced
	}
	return err
}

// Check fails unless the server is still fit to commit on, and still this owner's.
// The obstacle, if there is one, is why it can commit nothing for now.
func (s *Server) Check() (obstacle string, err error) {
	err = s.check()
	if wire.Errno(err) == mysql.ER_LOCK_WAIT_TIMEOUT {
		return "another program has locked the server or Lockstep's own tables, as FLUSH TABLES WITH READ LOCK does", nil
	}
	if err == nil && s.isShutOut() {
		return errFull.Error() + ": other programs have filled its max_connections, or the account's limit", nil
	}
	return "", err
}

func (s *Server) check() error {
	if err := s.checkDurable(); err != nil {
		return err
	}
	if err := s.checkOwner(); err != nil {
		return err
	}
	if err := s.checkIdentity(); err != nil {
		return err
	}
	// This needs the leave that any write needs, but locks and logs nothing.
	_, err := s.askAnchor("SELECT 1 FROM " + events.TableMarkers + " WHERE FALSE FOR UPDATE")
	return err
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
