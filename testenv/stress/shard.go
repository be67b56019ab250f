package stress

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/testenv/disk"
	"github.com/lockstep/lockstep/testenv/mysqld"
	"github.com/lockstep/lockstep/testenv/port"
	"github.com/lockstep/lockstep/testenv/proxy"
)

const schema = "stress"

// serverFlags keep crash recovery and backups short, however long the run.
var serverFlags = []string{"--max-binlog-size=16M", "--loose-innodb-redo-log-capacity=64M"}

// roomyShard's server allows so many connections that a load's waiters all reach it. The others have the stock limit.
const roomyShard = "c"

// shard is a shard with its current primary. One fault at a time may use it.
type shard struct {
	name         string
	soleWriter   bool
	participants crew
	// dir has a folder for each server, numbered by its generation.
	dir        string
	generation int
	// disk is mounted on dir, if the run has disks.
	disk   *disk.Disk
	server *mysqld.Server
	db     *sql.DB
	// link leads to the primary. The config also lists spare, which leads
	// nowhere between failovers.
	link, spare *proxy.Proxy
	nowhere     *port.Port
	beat        atomic.Pointer[events.Beat]
	// direct is held for reading by each transaction that may commit directly.
	direct sync.RWMutex
}

func (s *shard) start(ctx context.Context, progress io.Writer) (err error) {
	s.beat.Store(new(events.Beat))
	if s.nowhere, err = port.Reserve(); err != nil {
		return err
	}
	if s.link, err = proxy.Start(s.nowhere.Addr()); err != nil {
		return err
	}
	if s.spare, err = proxy.Start(s.nowhere.Addr()); err != nil {
		return err
	}
	flags := serverFlags
	if s.name == roomyShard {
		flags = append(slices.Clone(flags), "--max-connections=1500")
	}
	server, err := mysqld.Start(ctx, mysqld.Options{Dir: s.home(s.generation), Flags: flags, Progress: progress})
	if err != nil {
		return err
	}
	return s.adopt(server)
}

func (s *shard) home(generation int) string { return filepath.Join(s.dir, strconv.Itoa(generation)) }

// adopt puts a server behind the link.
func (s *shard) adopt(server *mysqld.Server) (err error) {
	s.link.Retarget(server.Addr())
	s.spare.Retarget(s.nowhere.Addr())
	s.server = server
	s.db, err = server.OpenAdmin(schema)
	return errors.Join(err, s.syncCopies())
}

// syncCopies keeps a power cut from taking the files that a server was set up from.
func (s *shard) syncCopies() error {
	if s.disk == nil {
		return nil
	}
	return s.disk.Sync()
}

// halt kills the primary, and leaves none of its files open. It keeps its port,
// as Lockstep takes a server on another for a copy.
func (s *shard) halt() error {
	s.server.Halt()
	return nil
}

func (s *shard) config() config.Shard {
	dsn := strings.Replace(s.server.DSN(schema), s.server.Addr(), s.link.Addr(), 1)
	return config.Shard{DSN: dsn, SoleWriter: s.soleWriter, Failover: []string{s.spare.Addr()}}
}

// replace makes the next generation's server the primary, and removes the old one.
func (s *shard) replace(server *mysqld.Server) error {
	old, db := s.server, s.db
	s.generation++
	return errors.Join(s.adopt(server), db.Close(), old.Close(), os.RemoveAll(s.home(s.generation-1)))
}

func (s *shard) close() (err error) {
	if s.db != nil {
		s.db.Close()
	}
	if s.server != nil {
		// Its port is now anyone's to take.
		s.link.Retarget(s.nowhere.Addr())
		err = s.server.Close()
	}
	for _, link := range []*proxy.Proxy{s.link, s.spare} {
		if link != nil {
			link.Close()
		}
	}
	if s.nowhere != nil {
		s.nowhere.Release()
	}
	return err
}

// listen keeps each shard's latest heartbeat. Only an ending may need an operator.
func (c *cluster) listen(t *tally) error {
	for _, s := range c.shards {
		_, err := eventlog.Listen(c.admin, c.env.Config.Name.Beat(s.name), func(beat *events.Beat) {
			last := s.beat.Load()
			if beat.Health == events.Broken && last.Health != events.Broken && !c.ending.Load() {
				t.violate("shard %s needs an operator: %s", s.name, beat.Detail)
			}
			if beat.Epoch >= last.Epoch {
				s.beat.Store(beat)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}
