package stress

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lockstep/lockstep/testenv/child"
	"github.com/lockstep/lockstep/testenv/child/guard"
)

// busyConnections has thousands of clients write at once.
func busyConnections(s *scene) error {
	const writes = 2
	sessions, disconnect, err := s.connect(counterRows, s.target.name)
	if err != nil {
		return err
	}
	defer disconnect()
	write := func(i int, each *session) {
		for range writes {
			each.exec(bump(s.target.name, i))
		}
	}
	return s.adding(writes*len(sessions), s.target.name, "counter", func() error { return atOnce(sessions, write)() })
}

// whileOpen starts a transaction in each session, and runs steps once so many have done their work. Then all must commit.
func (s *scene) whileOpen(sessions []*session, least int, work func(int, *session), steps ...func() error) error {
	var worked atomic.Int64
	var open sync.WaitGroup
	open.Add(1)
	finished := atOnce(sessions, func(i int, each *session) {
		each.exec("BEGIN")
		work(i, each)
		worked.Add(1)
		open.Wait()
		each.exec("COMMIT")
	})
	err := child.Until(s.ctx, fmt.Sprint(least, " transactions are open"), func() (bool, error) { return worked.Load() >= int64(least), nil })
	if err == nil {
		err = inOrder(steps...)
	}
	open.Done()
	return errors.Join(err, finished())
}

// connectionBurst opens more transactions than a stock server allows connections.
func connectionBurst(s *scene) error {
	const outsiders = 5
	target := s.target
	if target.name == roomyShard {
		target = s.cluster.shard(s.other())
	}
	var limit int
	if err := target.db.QueryRowContext(s.ctx, "SELECT @@max_connections").Scan(&limit); err != nil {
		return err
	}
	sessions, disconnect, err := s.connect(limit+20, target.name)
	if err != nil {
		return err
	}
	defer disconnect()
	connects := s.outside(target, "connect", func(db *sql.DB) error {
		for range outsiders {
			conn, err := db.Conn(s.ctx)
			if err != nil {
				return err
			}
			defer conn.Close()
		}
		return nil
	})
	write := func(i int, each *session) { each.exec(bump(target.name, i)) }
	return s.adding(len(sessions), target.name, "counter", func() error {
		return s.whileOpen(sessions, limit/4, write, outlastSilence, connects)
	})
}

// manyTables has more pairs of a connection and a table than a stock server allows prepared statements.
func manyTables(s *scene) error {
	const connections, tables, perQuery, prepared = 90, 200, 25, 1000
	target := s.cluster.shard(roomyShard)
	var queries, reads []string
	for i := range tables {
		if _, err := target.db.ExecContext(s.ctx, fmt.Sprintf("CREATE TABLE IF NOT EXISTS many%d (id INT PRIMARY KEY)", i)); err != nil {
			return err
		}
		if reads = append(reads, fmt.Sprintf("(SELECT COUNT(*) FROM many%d)", i)); len(reads) == perQuery {
			queries, reads = append(queries, "SELECT "+strings.Join(reads, " + ")), nil
		}
	}
	sessions, disconnect, err := s.connect(connections, target.name)
	if err != nil {
		return err
	}
	defer disconnect()
	read := func(_ int, each *session) {
		for _, query := range queries {
			each.read(new(int), query)
		}
	}
	return s.whileOpen(sessions, connections, read, s.outside(target, "prepare statements", func(db *sql.DB) error {
		for range prepared {
			statement, err := db.PrepareContext(s.ctx, "SELECT ?")
			if err != nil {
				return err
			}
			defer statement.Close()
		}
		return nil
	}))
}

// starveCPU runs several busy loops for each core. They are processes, so that they do not hold up this one's proxies alone.
func starveCPU(s *scene) error {
	const loopsPerCore, lasts = 4, 5 * time.Second
	loops := make([]*guard.Process, loopsPerCore*runtime.GOMAXPROCS(0))
	output, err := os.CreateTemp(s.dir, "loops-*.log")
	if err != nil {
		return err
	}
	defer output.Close()
	for i := range loops {
		if loops[i], err = guard.Start(output, "sh", "-c", "while :; do :; done"); err != nil {
			return err
		}
		defer loops[i].Kill()
	}
	time.Sleep(lasts)
	if err := s.allCommit(); err != nil {
		return err
	}
	for _, loop := range loops {
		if loop.Exited() {
			return fmt.Errorf("a busy loop has ended: %s", loop.Output())
		}
	}
	return nil
}
