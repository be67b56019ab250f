package stress

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/testenv/child"
)

// loadPatience leaves room for a machine that is busy with other work, as a load is a fixed amount of it.
const loadPatience = 4 * patience

// The loads' tables. Each connection of a load has a row of counter.
const (
	counterRows = 3000
	bulkRows    = 16_000
	// rowBytes is the size of a row of bulk or cargo, once a load has filled it.
	rowBytes = 4000
)

func loadScript() string {
	const digit = "(SELECT 0 d UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4" +
		" UNION SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9)"
	return fmt.Sprintf(`CREATE TABLE bulk (id INT PRIMARY KEY, n INT NOT NULL, pad VARBINARY(%[1]d) NOT NULL);
CREATE TABLE cargo LIKE bulk;
INSERT INTO bulk SELECT id, 0, '' FROM (SELECT a.d + 10 * b.d + 100 * c.d + 1000 * d.d + 10000 * e.d AS id
	FROM %[2]s a, %[2]s b, %[2]s c, %[2]s d, %[2]s e) numbers WHERE id < %[3]d;
CREATE TABLE counter (id INT PRIMARY KEY, n INT NOT NULL);
INSERT INTO counter SELECT id, 0 FROM bulk WHERE id < %[4]d;
CREATE TABLE parent (id INT PRIMARY KEY, n INT NOT NULL);
CREATE TABLE child (id INT PRIMARY KEY, parent INT NOT NULL, FOREIGN KEY (parent) REFERENCES parent (id));
INSERT INTO parent VALUES (1, 0), (2, 0);
`, rowBytes, digit, bulkRows, counterRows)
}

// bear runs a load, once no fault could excuse what comes of it.
func (r *run) bear(ctx context.Context, load fault) error {
	began := time.Now()
	ctx, cancel := context.WithTimeoutCause(ctx, loadPatience, fmt.Errorf("gave up after %s", loadPatience))
	defer cancel()
	err := child.Until(ctx, "the last fault has passed", func() (bool, error) {
		return len(r.excuses.during(time.Now(), time.Now())) == 0, nil
	})
	if err != nil {
		return err
	}
	s := r.newScene(ctx, load, nil)
	if err := inOrder(s.play, s.allCommit); err != nil {
		return err
	}
	r.journal.Info("borne", "load", load.name, "took", time.Since(began))
	r.tally.borne(load.name, time.Since(began))
	return nil
}

// allCommit waits for a commit on all shards, without timing it.
func (s *scene) allCommit() error {
	_, err := s.probe(s.ctx, shardNames)
	return err
}

// quietly makes a load for which the crowd of clients stands aside, as a small machine
// could not finish it beside them in seconds. Those that mingle go on, as bystanders.
func quietly(load func(*scene) error) func(*scene) error {
	return func(s *scene) error {
		s.crowd.Lock()
		defer s.crowd.Unlock()
		return load(s)
	}
}

// outlastSilence keeps things as they are until a role that they had silenced would be replaced.
func outlastSilence() error {
	time.Sleep(2 * timing.Silence)
	return nil
}

// connect gives sessions on a shard, spread over the gateways. Nothing is tried again in them.
func (s *scene) connect(count int, shard string) (sessions []*session, disconnect func(), err error) {
	sessions = make([]*session, count)
	disconnect = func() {
		for _, each := range sessions {
			if each != nil {
				each.discard()
			}
		}
	}
	var connecting errgroup.Group
	connecting.SetLimit(16) // more could overflow a listener's queue
	for i := range sessions {
		connecting.Go(func() error {
			conn, err := s.pools[i%len(s.pools)].Conn(s.ctx)
			if err != nil {
				return err
			}
			sessions[i] = &session{ctx: s.ctx, conn: conn, ended: s.checkKnown}
			sessions[i].exec("USE " + shard)
			return sessions[i].err
		})
	}
	if err := connecting.Wait(); err != nil {
		disconnect()
		return nil, nil, fmt.Errorf("open %d connections: %w", count, err)
	}
	return sessions, disconnect, nil
}

// atOnce starts some work in each session. The step that it gives waits for all, and fails if any statement has.
func atOnce(sessions []*session, work func(i int, each *session)) (finished func() error) {
	var working errgroup.Group
	for i, each := range sessions {
		working.Go(func() error {
			work(i, each)
			return each.err
		})
	}
	return working.Wait
}

// adding runs steps, which must add so much to the column n of a table.
func (s *scene) adding(amount int, shard, table string, steps ...func() error) error {
	var before, after int
	sum := func(into *int) func() error {
		return func() error {
			return s.pools[0].QueryRowContext(s.ctx, "SELECT COALESCE(SUM(n), 0) FROM "+shard+"."+table).Scan(into)
		}
	}
	if err := inOrder(sum(&before), func() error { return inOrder(steps...) }, sum(&after)); err != nil {
		return err
	}
	if after-before != amount {
		return fmt.Errorf("its commits added %d to table %s of shard %s, and should have added %d", after-before, table, shard, amount)
	}
	return nil
}

// running makes a step that waits until so many of a server's connections meet a condition.
func (s *scene) running(target *shard, count int, condition string) func() error {
	query := "SELECT COUNT(*) FROM information_schema.processlist WHERE id <> CONNECTION_ID() AND " + condition
	return func() error {
		return child.Until(s.ctx, fmt.Sprintf("%d connections have %s", count, condition), func() (bool, error) {
			var found int
			err := target.db.QueryRowContext(s.ctx, query).Scan(&found)
			return found >= count, err
		})
	}
}

// outside makes a step in which another program uses a server. Its account is no
// admin, for whom the server would keep a connection free.
func (s *scene) outside(target *shard, what string, use func(*sql.DB) error) func() error {
	return func() error {
		db, err := sql.Open("mysql", target.server.DSN(schema))
		if err != nil {
			return err
		}
		defer db.Close()
		if err := use(db); err != nil {
			return fmt.Errorf("another program cannot %s on shard %s: %w", what, target.name, err)
		}
		return nil
	}
}
