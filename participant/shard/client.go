package shard

import (
	"context"
	"errors"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
)

// ErrUnpinned means that the connection with a client's temporary tables or locks is gone.
var ErrUnpinned = errors.New("the session's temporary tables and locks were lost with their connection")

// spare is how many idle connections may have other settings before one of them is set anew.
// It lets a few kinds of client keep their own, without a connection for each.
const spare = 4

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

// Borrow gives a connection for a client: its pinned one, else one that has its settings
// already if there is such. Call Adopt before each use, and end with Release or Discard.
func (s *Server) Borrow(ctx context.Context, client events.Key, q *events.Query, mode Mode) (*Session, error) {
	use := forClients
	if q.FoundRows {
		use = forFinders
	}
	s.mu.Lock()
	pinned := s.pins[client]
	var session *Session
	if pinned == nil {
		session = s.pick(use, q, mode)
	}
	if session != nil {
		session.client = client
	}
	s.mu.Unlock()
	switch {
	case session != nil:
		return session, nil
	case pinned != nil:
		return pinned.await(ctx)
	}
	session, err := s.connect(ctx, use)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	session.client = client
	return session, nil
}

func (s *Server) pick(use Use, q *events.Query, mode Mode) *Session {
	idle := s.idle[use]
	best := len(idle) - 1
	for best >= 0 && (idle[best].mode != mode || !idle[best].has(q)) {
		best--
	}
	if best < 0 && len(idle) < spare {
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

// Pin keeps the session for the client that has borrowed it, until that leaves.
func (c *Session) Pin() {
	s := c.server
	s.mu.Lock()
	defer s.mu.Unlock()
	if !c.spoiled {
		c.spoiled, c.pin = true, &pin{session: c, free: make(chan *Session, 1)}
		s.pins[c.client] = c.pin
	}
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
