package sim

import (
	"errors"
	"slices"
	"time"
)

var (
	errBlocked  = errors.New("waiting for a lock")
	errDeadlock = errors.New("deadlock found")
	errGone     = errors.New("the connection is gone")
)

// server is one run of one mysqld.
type server struct {
	*cluster
	*disk
	shard     *shard
	binlog    []write
	downUntil time.Duration
	id        uint64
	// trusted says that a recovery has taken it to have every direct commit.
	trusted bool

	connections []*connection
	open        []*transaction
}

// transaction holds locks until it ends. A prepared one outlives its connection.
type transaction struct {
	*change
	locks    []lock
	prepared bool
	// wants is the lock that it waits for, and retry what to do when that may be free.
	wants lock
	retry func()
}

// lock is on an account's row, or on an id's outcome row.
type lock struct {
	key       int
	id        string
	exclusive bool
}

func (l lock) conflicts(other lock) bool {
	return l.key == other.key && l.id == other.id && (l.exclusive || other.exclusive)
}

func newServer(c *cluster, of *shard, binlog []write) *server {
	s := &server{cluster: c, shard: of, binlog: slices.Clip(binlog), disk: newDisk(binlog)}
	for _, branch := range s.branches {
		t := &transaction{change: branch, prepared: true}
		for key := range branch.rows {
			t.locks = append(t.locks, lock{key: key, exclusive: true})
		}
		for id := range branch.outcomes {
			t.locks = append(t.locks, lock{id: id, exclusive: true})
		}
		s.open = append(s.open, t)
	}
	return s
}

func (s *server) write(w write) {
	s.binlog = append(s.binlog, w)
	w(s.disk)
}

func (s *server) halt() {
	s.downUntil = forever
	s.killAll()
}

func (s *server) killAll() {
	for _, c := range slices.Clone(s.connections) {
		c.kill()
	}
}

func (s *server) begin(c *change) *transaction {
	t := &transaction{change: c}
	s.open = append(s.open, t)
	return t
}

// lock gives errBlocked if the transaction has to wait.
func (s *server) lock(t *transaction, l lock) error {
	t.wants = l
	holders := s.blockers(t)
	if len(holders) == 0 {
		t.locks = append(t.locks, l)
		return nil
	}
	for i := 0; i < len(holders); i++ {
		if holders[i] == t {
			s.took(localDeadlock, s.shard.name)
			s.rollBack(t)
			return errDeadlock
		}
		if holders[i].retry != nil && !slices.Contains(holders[:i], holders[i]) {
			holders = append(holders, s.blockers(holders[i])...)
		}
	}
	i := slices.IndexFunc(s.connections, func(c *connection) bool { return c.txn == holders[0] })
	if i >= 0 && s.strikes(holderDies, s.shard.name) {
		s.after(s.latency(), s.connections[i].kill)
	}
	return errBlocked
}

func (s *server) blockers(t *transaction) (holders []*transaction) {
	for _, other := range s.open {
		if other != t && slices.ContainsFunc(other.locks, t.wants.conflicts) {
			holders = append(holders, other)
		}
	}
	return holders
}

func (s *server) prepare(t *transaction) {
	t.prepared = true
	s.write(t.prepare)
	if !s.keepsReadLocks {
		t.locks = slices.DeleteFunc(t.locks, func(l lock) bool { return !l.exclusive })
		s.wakeWaiters()
	}
}

func (s *server) commit(t *transaction) {
	s.oracle.committing(s, t.change)
	s.write(t.commit)
	s.end(t)
}

func (s *server) rollBack(t *transaction) {
	if t.prepared {
		s.write(t.forget)
	}
	s.end(t)
}

func (s *server) end(t *transaction) {
	s.open = slices.DeleteFunc(s.open, func(other *transaction) bool { return other == t })
	s.wakeWaiters()
}

func (s *server) wakeWaiters() {
	for _, t := range s.open {
		if t.retry != nil && len(s.blockers(t)) == 0 {
			s.after(0, t.retry)
			t.retry = nil
		}
	}
}
