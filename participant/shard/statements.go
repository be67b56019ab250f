package shard

import (
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/participant/wire"
)

// Tripwires and clients' statements are prepared to save time, and all count against the server's
// max_prepared_stmt_count. Half of the shard's budget for them goes to whichever connection comes
// first, and the rest to those with less than an even part. A connection that may have no more
// replaces its oldest. With none to replace, it reads definitions in place of a tripwire, and
// prepares a client's statement all the same.

// allowance implements catalog.Allowance.
type allowance struct{ *Session }

func (a allowance) Allows() bool    { return a.mayPrepare() }
func (a allowance) Note(change int) { a.notePrepared(change) }

// startPreparing readies a new connection. One for rounds takes the place of the statement that an
// intent may need, as a server that others have filled would give it none later.
func (c *Session) startPreparing() error {
	c.Tripwires.Allowance = allowance{c}
	if c.use != Rounds || c.server.MariaDB {
		return nil
	}
	err := c.WithRoom(func() error { return c.Exec(admit.PlaceholderSQL) })
	if outOfStatements(err) {
		return nil
	}
	return err
}

func (c *Session) mayPrepare() bool {
	s := c.server
	s.mu.Lock()
	defer s.mu.Unlock()
	limit := s.budget.statements
	return s.prepared < limit/2 || s.prepared < limit && c.prepared*s.open < limit
}

// hoards reports whether the connection should close, to bring the shard within
// a budget that has shrunk. The server's lock is held.
func (c *Session) hoards() bool {
	s := c.server
	return s.prepared > s.budget.keptStatements && c.prepared > 1 && c.prepared*s.open > s.budget.keptStatements
}

func (c *Session) notePrepared(change int) {
	if change == 0 {
		return
	}
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	c.prepared += change
	c.server.prepared += change
}

func outOfStatements(err error) bool {
	return wire.Errno(err) == mysql.ER_MAX_PREPARED_STMT_COUNT_REACHED
}

// WithRoom prepares a statement. While the server has no room for that, it gives up others, also those of idle connections.
func (c *Session) WithRoom(prepare func() error) error {
	for {
		refusal := prepare()
		if !outOfStatements(refusal) {
			return refusal
		}
		freed, err := c.freeStatement()
		if err != nil {
			return err
		}
		if !freed && !c.server.freeIdleStatement() {
			return refusal
		}
	}
}

// freeStatement gives up the connection's oldest statement of a client or, with none, its oldest tripwire.
func (c *Session) freeStatement() (freed bool, err error) {
	if len(c.statements) > 0 {
		return true, c.closeStatements(func(i int, _ *statement) bool { return i == 0 })
	}
	return c.Tripwires.Disarm(c)
}

func (s *Server) freeIdleStatement() (freed bool) {
	c := s.takeIdle(func(c *Session) bool { return c.prepared > 0 })
	if c == nil {
		return false
	}
	freed, err := c.freeStatement()
	if err == nil {
		err = c.Ping() // a statement is closed with no reply
	}
	if err != nil {
		c.forget()
		return true
	}
	c.Release()
	return freed
}
