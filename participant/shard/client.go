package shard

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
)

// ErrUnpinned means that the connection with a client's temporary tables or locks is gone.
var ErrUnpinned = errors.New("the session's temporary tables and locks were lost with their connection")

// spare is how many idle connections may have other settings before one of them is set anew.
// It lets a few kinds of client keep their own, without a connection for each.
const spare = 4

// fewPins is how many connections may be pinned however full the server is.
const fewPins = 4

func (u Use) capabilities() []uint32 {
	switch u {
	case forClients:
		return []uint32{mysql.CLIENT_LOCAL_FILES, mysql.CLIENT_PS_MULTI_RESULTS}
	case forFinders:
		return append(forClients.capabilities(), mysql.CLIENT_FOUND_ROWS)
	}
	return nil
}

// pin keeps a connection for one client, between its transactions too.
type pin struct {
	session *Session
	// free has the session while nobody uses it, and is closed when the pin ends.
	free chan *Session
}

// Borrower is a client that wants a connection.
type Borrower struct {
	Client events.Key
	// Holds is on how many shards it has a connection or locks already.
	Holds int
}

// Borrow gives a connection for a client: its pinned one, else one that has its settings already if
// there is such. It queues while there is none. Call Adopt before each use, and end with Release or Discard.
func (s *Server) Borrow(ctx context.Context, b Borrower, q *events.Query, mode Mode) (*Session, error) {
	s.mu.Lock()
	pinned := s.pins[b.Client]
	r := request{home: s.homeOf(b, mode), holds: b.Holds > 0}
	s.mu.Unlock()
	if pinned != nil {
		return pinned.await(ctx)
	}
	for ; ; r.again = true {
		permit, err := s.permit(ctx, r)
		if err != nil {
			return nil, err
		}
		session, err := s.obtain(ctx, q, mode)
		s.mu.Lock()
		switch {
		case err == nil:
			s.turns++
			session.client, session.turn, session.permit = b.Client, s.turns, permit
		case errors.Is(err, errFull):
			s.quotas.forfeit(permit)
		default:
			s.quotas.give(permit)
		}
		s.mu.Unlock()
		if !errors.Is(err, errFull) {
			return session, err
		}
	}
}

// homeOf gives the quota to queue for. Whoever has a hold must not queue behind those who wait at it:
// that is a client under LOCK TABLES, and an operator's DDL, which has no client.
func (s *Server) homeOf(b Borrower, mode Mode) *quota {
	operator := b.Client == events.Key{} && mode.Style == Committing
	if operator || slices.ContainsFunc(s.holds, ownedBy(b.Client)) {
		return &s.quotas.holders
	}
	// A read of a client that holds something elsewhere does not queue behind other reads, which may be waiting for that.
	reads := &s.quotas.reads
	if mode.Style == Reading && (b.Holds == 0 || s.quotas.vacancy(reads) != nil) {
		return reads
	}
	return &s.quotas.clients[min(max(b.Holds, 0), ranks-1)]
}

// obtain gives a connection to a client that has a permit.
func (s *Server) obtain(ctx context.Context, q *events.Query, mode Mode) (*Session, error) {
	use := forClients
	if q.FoundRows {
		use = forFinders
	}
	if session := s.pick(use, q, mode, spare); session != nil {
		return session, nil
	}
	select {
	case s.dials <- struct{}{}:
		defer func() { <-s.dials }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if session := s.pick(use, q, mode, spare); session != nil {
		return session, nil
	}
	session, err := s.addForClient(use)
	if errors.Is(err, errFull) {
		if session := s.pick(use, q, mode, 1); session != nil {
			return session, nil
		}
	}
	return session, err
}

// addForClient lets Lockstep's own work go first. It connects even for a client that leaves
// meanwhile, since a server blocks a host that has broken off max_connect_errors logins.
func (s *Server) addForClient(use Use) (*Session, error) {
	s.keepReady(Chores)
	s.mu.Lock()
	starved := s.starved > 0
	s.mu.Unlock()
	if starved {
		return nil, errFull
	}
	return s.add(s.life, use)
}

// pick takes an idle connection. One with other settings will do if enough are idle, or no more may be made.
func (s *Server) pick(use Use, q *events.Query, mode Mode, enough int) *Session {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.room() <= 0 {
		enough = 1
	}
	idle := s.idle[use]
	best := len(idle) - 1
	for best >= 0 && (idle[best].mode != mode || !idle[best].has(q)) {
		best--
	}
	if best < 0 && len(idle) < enough {
		return nil
	}
	best = max(best, 0) // the one that has been idle longest
	session := idle[best]
	s.idle[use] = slices.Delete(idle, best, best+1)
	return session
}

// await waits for the client's last transaction, which may have been answered before it was applied.
func (p *pin) await(ctx context.Context) (*Session, error) {
	select {
	case session, open := <-p.free:
		if !open {
			return nil, ErrUnpinned
		}
		return session, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Pin keeps the session for the client that has borrowed it, until that leaves. It may never come back, so
// it leaves the pool, and counts as another program's. It is refused if that would leave the server nearly full.
func (c *Session) Pin() error {
	s := c.server
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.spoiled {
		return nil
	}
	if len(s.pins) >= fewPins && s.budget.pins <= 0 {
		return fmt.Errorf("%d sessions keep a connection of shard %s for temporary tables or named locks, and its "+
			"server has no room for more; close some, or raise max_connections there", len(s.pins), s.Name)
	}
	c.spoiled, c.pin = true, &pin{session: c, free: make(chan *Session, 1)}
	s.pins[c.client] = c.pin
	s.budget.pins--
	s.setConnections(s.budget.connections - 1)
	c.leavePool()
	return nil
}

// Pinned reports whether the session may have temporary tables or named locks.
func (c *Session) Pinned() bool { return c.spoiled }

// Keeps reports whether the server has a connection or table locks for a client.
func (s *Server) Keeps(client events.Key) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pins[client] != nil || slices.ContainsFunc(s.holds, ownedBy(client))
}

// Leave drops all that the server keeps for a client.
func (s *Server) Leave(client events.Key) {
	s.mu.Lock()
	idle := s.leave(client)
	s.mu.Unlock()
	if idle != nil {
		_ = idle.Discard() // if the server is gone, so are the locks
	}
}

// leave gives the pinned session, unless that is in use.
func (s *Server) leave(client events.Key) *Session {
	s.dropHolds(ownedBy(client))
	pinned := s.pins[client]
	if pinned == nil {
		return nil
	}
	delete(s.pins, client)
	pinned.session.pin = nil
	close(pinned.free)
	return <-pinned.free
}
