package stress

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/testenv/mysqld"
	"github.com/lockstep/lockstep/testenv/port"
	"github.com/lockstep/lockstep/testenv/proxy"
)

const schema = "stress"

// serverFlags keep crash recovery and backups short, however long the run.
var serverFlags = []string{"--max-binlog-size=16M", "--loose-innodb-redo-log-capacity=64M"}

// shard is a shard with its current primary. One fault at a time may use it.
type shard struct {
	name         string
	soleWriter   bool
	participants crew
	server       *mysqld.Server
	db           *sql.DB
	// link leads to the primary. The config also lists spare, which leads
	// nowhere between failovers.
	link, spare *proxy.Proxy
	nowhere     *port.Port
	beat        atomic.Pointer[events.Beat]
	// direct is held for reading by each transaction that may commit directly.
	direct sync.RWMutex
}

func (s *shard) start(ctx context.Context, dir string, progress io.Writer) (err error) {
	s.beat.Store(new(events.Beat))
	if s.server, err = mysqld.Start(ctx, mysqld.Options{Dir: dir, Flags: serverFlags, Progress: progress}); err != nil {
		return err
	}
	if s.db, err = s.server.OpenAdmin(schema); err != nil {
		return err
	}
	if s.nowhere, err = port.Reserve(); err != nil {
		return err
	}
	if s.link, err = proxy.Start(s.server.Addr()); err != nil {
		return err
	}
	s.spare, err = proxy.Start(s.nowhere.Addr())
	return err
}

func (s *shard) config() config.Shard {
	dsn := strings.Replace(s.server.DSN(schema), s.server.Addr(), s.link.Addr(), 1)
	return config.Shard{DSN: dsn, SoleWriter: s.soleWriter, Failover: []string{s.spare.Addr()}}
}

// replace makes another server the primary, behind the link, and removes the old one.
func (s *shard) replace(server *mysqld.Server) (err error) {
	s.link.Retarget(server.Addr())
	s.spare.Retarget(s.nowhere.Addr())
	closed := errors.Join(s.db.Close(), s.server.Close())
	s.server = server
	s.db, err = server.OpenAdmin(schema)
	return errors.Join(closed, err)
}

func (s *shard) close() error {
	for _, link := range []*proxy.Proxy{s.link, s.spare} {
		if link != nil {
			link.Close()
		}
	}
	if s.nowhere != nil {
		s.nowhere.Release()
	}
	if s.db != nil {
		s.db.Close()
	}
	if s.server == nil {
		return nil
	}
	return s.server.Close()
}

// listen keeps each shard's latest heartbeat. No fault here may need an operator.
func (c *cluster) listen(t *tally) error {
	for _, s := range c.shards {
		_, err := eventlog.Listen(c.admin, c.env.Config.Name.Beat(s.name), func(beat *events.Beat) {
			last := s.beat.Load()
			if beat.Health == events.Broken && last.Health != events.Broken {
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
