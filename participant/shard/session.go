package shard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/participant/catalog"
	"github.com/lockstep/lockstep/participant/wire"
)

// slots bounds a shard's connections, with those that are dying. A fence looks at each slot, so releases must agree on it.
const slots = 1024

// ErrFenced means that the server has restarted, or has another owner.
var ErrFenced = errors.New("the server has restarted, or the shard has another owner")

// Use is what a session is set up for.
type Use uint8

// The uses.
const (
	// Chores commits each statement, and reads without locks.
	Chores Use = iota
	// Rounds commits nothing unasked, and locks all that it reads.
	Rounds
	// forClients runs the statements of gateways' clients, and forFinders those of clients that count found rows.
	forClients
	forFinders
	uses
)

func (u Use) forClient() bool { return u >= forClients }

// Session is a connection that any later owner's fence will find.
type Session struct {
	*wire.Conn
	// ID is what the server calls the connection.
	ID uint64
	// MaxPacket is its max_allowed_packet.
	MaxPacket int
	// Undoable says that its binlog settings, which never change, are known to allow an undo.
	Undoable bool
	// Tripwires are the catalog's prepared statements on the connection.
	Tripwires catalog.Tripwires

	server *Server
	use    Use
	slot   int
	// The server's lock guards these. touched has the tables of its transaction, and written those that it may change.
	touched, written []string
	// client is the one that has borrowed it, and pin is set if it stays with that one.
	client events.Key
	pin    *pin
	// spoiled says that it has been pinned, and so must serve no other client.
	spoiled bool
	// permit is what it is in use under, and turn orders those that clients have borrowed.
	permit *quota
	turn   uint64
	// counted says that the pool counts it, and idleFrom is the survey after which it was last given back.
	counted  bool
	idleFrom int
	// prepared counts its tripwires and its statements.
	prepared int

	state
	statements []*statement
}

// fixed has the variables that every session has, whatever the server's defaults.
func (s *Server) fixed() []events.Setting {
	return []events.Setting{
		{Name: "sql_mode", Value: quote(s.SQLMode)}, {Name: "time_zone", Value: quote(s.TimeZone)},
		{Name: "lc_messages", Value: "'en_US'"}, {Name: "completion_type", Value: "'NO_CHAIN'"},
		{Name: "sql_auto_is_null", Value: "0"}, {Name: "sql_safe_updates", Value: "0"},
		{Name: "sql_select_limit", Value: "18446744073709551615"},
		{Name: "wait_timeout", Value: "2147483"}, {Name: "net_write_timeout", Value: "86400"},
	}
}

func (s *Server) setup(use Use) string {
	const format = "SET SESSION TRANSACTION ISOLATION LEVEL %s, READ WRITE;" +
		"SET autocommit = %d, innodb_lock_wait_timeout = %d, lock_wait_timeout = %[3]d;%s"
	switch use {
	case Chores:
		return fmt.Sprintf(format, "REPEATABLE READ", 1, 1, SetSQL(s.fixed()))
	case Rounds:
		return fmt.Sprintf(format, "SERIALIZABLE", 0, int(s.LockWait.Seconds())+2, SetSQL(s.fixed()))
	}
	setup := SetSQL(s.fixed()) + ", net_read_timeout = 86400" // a client may pause in a file
	if s.attaches {
		setup += ", " + attachXA
	}
	return setup
}

// connect makes a connection. One that a server refuses for want of room gives errFull.
func (s *Server) connect(ctx context.Context, use Use) (*Session, error) {
	s.mu.Lock()
	s.count(use, 1)
	s.mu.Unlock()
	session, err := s.newSession(ctx, use)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.count(use, -1)
		err = asFull(err)
		if use == Rounds && errors.Is(err, errFull) {
			s.shutOutAt = time.Now()
		}
		return nil, err
	}
	s.fenced, session.counted = true, true
	return session, nil
}

func (s *Server) count(use Use, change int) {
	s.open += change
	s.openFor[use] += change
}

func (s *Server) newSession(ctx context.Context, use Use) (*Session, error) {
	conn, err := s.dial(ctx, use.capabilities()...)
	if err != nil {
		return nil, err
	}
	session := &Session{Conn: conn, server: s, use: use, slot: -1}
	if err := session.join(); err != nil {
		session.forget()
		return nil, err
	}
	s.watch.add(session)
	return session, nil
}

func (c *Session) join() error {
	if err := c.takeSlot(); err != nil {
		return err
	}
	if err := c.checkEpoch(); err != nil {
		return err
	}
	if err := c.setUp(); err != nil {
		return err
	}
	return c.startPreparing()
}

// takeSlot labels the connection. A slot may still be held by one that is dying.
func (c *Session) takeSlot() error {
	for from := 0; ; from = c.slot + 1 {
		if err := c.server.reserve(c, from); err != nil {
			return err
		}
		rows, err := c.Rows(fmt.Sprintf("SELECT GET_LOCK(@_lockstep_label := '%s%d', 0), CONNECTION_ID()", c.server.label, c.slot))
		if err != nil {
			return err
		}
		if c.ID = number(rows[0][1]); number(rows[0][0]) == 1 {
			return nil
		}
	}
}

func (s *Server) reserve(c *Session, from int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.slot >= 0 {
		s.sessions[c.slot] = nil
	}
	free := slices.Index(s.sessions[from:], nil)
	switch c.slot = -1; {
	case s.closed:
		return ErrFenced
	case free < 0:
		return errFull
	}
	c.slot = from + free
	s.sessions[c.slot] = c
	return nil
}

// checkEpoch comes after the label: a fence that missed the label has raised the epoch.
func (c *Session) checkEpoch() error {
	s := c.server
	rows, err := c.Rows(fmt.Sprintf("SELECT epoch, IS_USED_LOCK('%s') FROM %s", s.epochLock(), events.TableShard))
	if err == nil && (len(rows) == 0 || number(rows[0][0]) != uint64(s.epoch) || number(rows[0][1]) != s.anchor.ID) {
		return ErrFenced
	}
	return err
}

// Release keeps the session for later. It must have no transaction.
func (c *Session) Release() {
	c.Limit(0, time.Time{})
	s := c.server
	s.mu.Lock()
	keep := s.takeBack(c)
	s.mu.Unlock()
	if !keep {
		c.forget()
	}
}

func (s *Server) takeBack(c *Session) (kept bool) {
	c.touched, c.written = c.touched[:0], c.written[:0]
	switch {
	case c.pin != nil:
		c.pin.free <- c
	case c.spoiled, c.hoards(), c.use.forClient() && (s.starved > 0 || s.room() < 0):
		return false
	default:
		s.idle[c.use], c.idleFrom = append(s.idle[c.use], c), s.surveys
		s.quotas.give(c.permit)
		c.permit = nil
	}
	return true
}

// Discard ends the session and whatever it runs. It waits a moment for its locks to go.
func (c *Session) Discard() error {
	defer c.forget()
	c.Close()
	s := c.server
	if err := s.kill(c.ID); err != nil {
		return err
	}
	held := fmt.Sprintf("SELECT IS_USED_LOCK('%s%d')", s.label, c.slot)
	for pause := timing.Poll / 5; pause < timing.Beat; pause *= 2 {
		if rows, err := s.askAnchor(held); err != nil || number(rows[0][0]) != c.ID {
			return err
		}
		time.Sleep(pause)
	}
	return nil
}

func (c *Session) forget() {
	c.Close()
	s := c.server
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.slot >= 0 && s.sessions[c.slot] == c {
		s.sessions[c.slot] = nil
	}
	if c.pin != nil {
		s.leave(c.client)
	}
	s.prepared -= c.prepared
	c.prepared = 0
	c.leavePool()
}

// leavePool makes room for another. The server's lock is held.
func (c *Session) leavePool() {
	if c.counted {
		c.server.count(c.use, -1)
	}
	c.server.quotas.give(c.permit)
	c.counted, c.permit = false, nil
}

// Aside runs batches on connections of their own.
type Aside struct {
	server *Server
	ctx    context.Context
}

// Aside gives one that connects for as long as ctx lasts.
func (s *Server) Aside(ctx context.Context) Aside { return Aside{s, ctx} }

// Query gives the rows of each statement.
func (a Aside) Query(sql string) ([][][]events.Value, error) {
	session, err := a.server.Session(a.ctx, Chores)
	if err != nil {
		return nil, err
	}
	results, err := session.Query(sql)
	// A connection that is sound is kept, as a full server would give no other.
	if err != nil && (wire.Errno(err) == 0 || session.Exec("ROLLBACK") != nil) {
		return nil, errors.Join(err, session.Discard())
	}
	session.Release()
	if err != nil {
		return nil, err
	}
	return results, nil
}

// chore gives the rows of a batch's last statement.
func (s *Server) chore(ctx context.Context, sql string) ([][]events.Value, error) {
	results, err := s.Aside(ctx).Query(sql)
	if err != nil {
		return nil, err
	}
	return results[len(results)-1], nil
}

func quote(text string) string { return string(admit.AppendString(nil, text)) }

func denied(err error) bool { return slices.Contains(accessErrors, wire.Errno(err)) }
