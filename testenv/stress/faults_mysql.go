package stress

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv/child"
	"github.com/lockstep/lockstep/testenv/proxy"
)

func killServer(s *scene) error {
	return inOrder(s.with(s.target.server.Restart), s.heals, s.takenOver)
}

// killConnection prefers one that has a transaction.
func killConnection(s *scene) error {
	const query = `SELECT id FROM information_schema.processlist LEFT JOIN information_schema.innodb_trx ON trx_mysql_thread_id = id
WHERE user = 'lockstep' ORDER BY trx_id IS NULL, RAND(?) LIMIT 1`
	err := child.Until(s.ctx, "a connection is killed", func() (bool, error) {
		var id uint64
		if err := s.target.db.QueryRowContext(s.ctx, query, s.rand.Int32()).Scan(&id); err != nil {
			return false, err
		}
		killed, err := s.target.server.KillConnections(s.ctx, id)
		return killed > 0, err
	})
	if err != nil {
		return err
	}
	return s.heals()
}

func killConnections(s *scene) error {
	if _, err := s.target.server.KillConnections(s.ctx); err != nil {
		return err
	}
	return inOrder(s.heals, s.takenOver)
}

func readOnly(s *scene) error {
	set := func(on bool) func() error { return func() error { return s.target.server.SetReadOnly(s.ctx, on) } }
	noticed := func() error {
		return child.Until(s.ctx, "the shard is down", func() (bool, error) { return s.target.beat.Load().Health == events.Down, nil })
	}
	return inOrder(set(true), noticed, s.linger(400*time.Millisecond), set(false), s.heals, s.takenOver)
}

func stallCommit(s *scene) error { return s.holdCommit(s.linger(800 * time.Millisecond)) }

// lateCommit delivers a COMMIT only after its sender has given up on it.
func lateCommit(s *scene) error {
	const givenUp = 4 * time.Second
	return s.untilTakenOver(func() error { return s.holdCommit(surely(func() { time.Sleep(givenUp) })) })
}

// untilTakenOver repeats a fault until it has hit a round: the loss of a direct commit needs no takeover.
func (s *scene) untilTakenOver(fault func() error) error {
	return child.Until(s.ctx, "the shard is taken over", func() (bool, error) {
		err := fault()
		return s.target.beat.Load().Epoch > s.epoch, err
	})
}

func (s *scene) holdCommit(meanwhile func() error) error {
	held := s.target.link.Arm(proxy.Trigger{Match: proxy.Contains("COMMIT"), Action: proxy.Hold})
	return inOrder(s.with(held.Wait), meanwhile, surely(held.Release), s.heals)
}

func loseReply(statement string) func(*scene) error {
	return func(s *scene) error {
		return s.untilTakenOver(func() error {
			lost := s.target.link.Arm(proxy.Trigger{Match: proxy.Contains(statement), Action: proxy.LoseReply})
			return inOrder(s.with(lost.Wait), s.heals)
		})
	}
}

// writeFromOutside has another program change the bank's rows all through a crash.
func writeFromOutside(s *scene) error {
	ctx, stop := context.WithCancel(s.ctx)
	first, ended := make(chan error, 1), make(chan error, 1)
	go func() {
		err := deposit(s)
		for first <- err; err == nil && ctx.Err() == nil; {
			err = deposit(s)
		}
		ended <- err
	}()
	err := inOrder(func() error { return <-first }, func() error { return loseReply("XA PREPARE")(s) })
	stop()
	return errors.Join(err, <-ended)
}

// deposit locks one row only, so it is never a deadlock's victim.
func deposit(s *scene) error {
	account := poorAccounts + s.rand.IntN(accounts-poorAccounts)
	_, err := s.target.db.ExecContext(s.ctx, fmt.Sprint("UPDATE account SET balance = balance + 1, deposited = deposited + 1 WHERE id = ", account))
	return err
}

// alterations come in pairs that undo each other, and change no statement's meaning.
var alterations = [][2]string{
	{"ADD COLUMN note INT FIRST", "DROP COLUMN note"},
	{"ADD INDEX spare (balance)", "DROP INDEX spare"},
	{"FORCE", "FORCE"},
}

func alterSchema(s *scene) error {
	for _, change := range pick(s.rand, alterations) {
		if _, err := s.target.db.ExecContext(s.ctx, "ALTER TABLE account "+change); err != nil {
			return fmt.Errorf("%s: %w", change, err)
		}
		if err := s.heals(); err != nil {
			return err
		}
	}
	return nil
}
