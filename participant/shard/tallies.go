package shard

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/participant/protocol"
	"github.com/lockstep/lockstep/participant/wire"
)

var errReloaded = errors.New("the schema's tables were made anew, as by loading a dump, or the server's id has changed")

// Mark stores a mark, unless the shard has a later owner.
func (s *Server) Mark(ctx context.Context, mark uint64) error {
	return s.insist(ctx, fmt.Sprintf("UPDATE %s SET direct = %d WHERE epoch = %d", events.TableShard, mark, s.epoch))
}

// insist does a chore that cannot be left for later, however long it waits for a lock.
// The commit that it waits for may be queueing behind a large one.
func (s *Server) insist(ctx context.Context, sql string) error {
	for {
		_, err := s.chore(ctx, sql)
		if wire.Errno(err) != mysql.ER_LOCK_WAIT_TIMEOUT || ctx.Err() != nil {
			return err
		}
	}
}

// TallySQL is the statement that writes a tally. It locks the slot's row and no gap, and
// costs the server less than an UPDATE, which would go through the optimizer.
func TallySQL(t protocol.Tally) string {
	first := t.Number
	if t.After > 0 {
		first = 0 // the row has been lost
	}
	return fmt.Sprintf("INSERT INTO %s VALUES (%d,%d,%d) ON DUPLICATE KEY UPDATE number = IF(number BETWEEN %d AND %d, %[6]d, number)",
		events.TableTallies, t.Epoch, t.Slot, first, t.After, t.Number)
}

// StoreTally writes a tally in a transaction of its own.
func (s *Server) StoreTally(ctx context.Context, t protocol.Tally) error {
	return s.insist(ctx, TallySQL(t))
}

// DropTallies implements protocol.Shard.
func (s *Server) DropTallies(ctx context.Context, before events.Position) error {
	return s.deleteBelow(ctx, events.TableTallies, "epoch", int64(before))
}

func (s *Server) tallies() (map[protocol.TallyRow]uint64, error) {
	rows, err := s.askAnchor("SELECT epoch, slot, number FROM " + events.TableTallies)
	if wire.Errno(err) == mysql.ER_NO_SUCH_TABLE {
		return nil, s.create() // it was left out of a backup, which thus vouches for no direct commit
	}
	tallies := make(map[protocol.TallyRow]uint64, len(rows))
	for _, row := range rows {
		tallies[protocol.TallyRow{Epoch: events.Position(number(row[0])), Slot: int(number(row[1]))}] = number(row[2])
	}
	return tallies, err
}

// readIdentity hashes all that a restart keeps, and that a replica or a copy may
// not: the server's ids, where it runs, and when the table of tallies was made.
// Loading a dump changes that time. On MariaDB, so does copying the files.
func (s *Server) readIdentity() (uint64, error) {
	uuid := "@@server_uuid"
	if s.MariaDB {
		uuid = "''"
	}
	rows, err := s.askAnchor(fmt.Sprintf(`SELECT @@global.server_id, %s, @@hostname, @@port, @@datadir,
(SELECT FLOOR(UNIX_TIMESTAMP(CREATE_TIME)) FROM information_schema.TABLES WHERE TABLE_SCHEMA = %s AND TABLE_NAME = %s)`,
		uuid, quote(s.Schema), quote(events.TableTallies)))
	if err != nil {
		return 0, err
	}
	hash := fnv.New64a()
	for _, cell := range rows[0] {
		hash.Write([]byte(cell.Text + "\x00"))
	}
	return hash.Sum64(), nil
}

// checkIdentity notices a dump that is loaded under the owner's feet. One that
// was taken in this tenure has the right epoch.
func (s *Server) checkIdentity() error {
	identity, err := s.readIdentity()
	if err == nil && identity != s.identity {
		return errReloaded
	}
	return err
}
