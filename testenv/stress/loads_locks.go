package stress

import (
	"errors"
	"fmt"
	"time"

	"github.com/go-sql-driver/mysql"
	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
)

// hotRow makes a load in which transactions queue behind one that holds a row. All must commit.
func hotRow(readers, writers int) func(*scene) error {
	return func(s *scene) error {
		target := s.cluster.shard(roomyShard)
		sessions, disconnect, err := s.connect(1+readers+writers, target.name)
		if err != nil {
			return err
		}
		defer disconnect()
		holder, waiters := sessions[0], sessions[1:]
		wait := func(i int, each *session) {
			each.exec("BEGIN")
			if i%2 == 0 && i/2 < readers {
				each.read(new(int), "SELECT n FROM counter WHERE id = 0")
			} else {
				each.exec(bump(target.name, 0))
			}
			each.exec("COMMIT")
		}
		return s.adding(1+writers, target.name, "counter", func() error {
			if err := holder.all("BEGIN", bump(target.name, 0)); err != nil {
				return err
			}
			finished := atOnce(waiters, wait)
			// The rest may be waiting for a connection.
			err := inOrder(s.running(target, len(waiters)/3, "info LIKE '%counter%id = 0%'"), outlastSilence)
			s.journal.Info("lets go", "load", s.name)
			return errors.Join(err, holder.all("COMMIT"), finished())
		})
	}
}

// metadataCycle closes a cycle that passes through a schema change: that waits for the first
// transaction, which waits for the second on another shard, which queues behind the change.
// One of the two may be rolled back. If nothing breaks the cycle, a lock wait times out.
func metadataCycle(s *scene) error {
	sessions, disconnect, err := s.connect(3, s.target.name)
	if err != nil {
		return err
	}
	defer disconnect()
	first, second, changer := sessions[0], sessions[1], sessions[2]
	alter := "ALTER TABLE child FORCE"
	if s.target.server.MariaDB() {
		alter = "ALTER TABLE parent FORCE" // its metadata locks do not follow foreign keys
	}
	const write = "UPDATE parent SET n = n + 1 WHERE id = "
	if err := errors.Join(first.all("BEGIN", write+"1"), second.all("BEGIN", bump(s.other(), 0))); err != nil {
		return err
	}
	altered := make(chan error, 1)
	go func() { altered <- changer.all(alter) }()
	// It may wait in Lockstep, where the server does not show it.
	time.Sleep(timing.Silence)
	if len(altered) > 0 {
		return errors.Join(errors.New("the schema change did not wait"), <-altered)
	}
	var closing errgroup.Group
	var victims [2]bool
	for i, statement := range []string{bump(s.other(), 0), write + "2"} {
		closing.Go(func() error {
			err := sessions[i].all(statement, "COMMIT")
			if victims[i] = errors.Is(err, &mysql.MySQLError{Number: events.ErrnoRetry}); victims[i] {
				return nil
			}
			return err
		})
	}
	if err := errors.Join(closing.Wait(), <-altered); err != nil {
		return err
	}
	if victims[0] && victims[1] {
		return fmt.Errorf("both transactions were rolled back: %w", errors.Join(first.err, second.err))
	}
	return nil
}
