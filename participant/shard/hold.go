package shard

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
)

// Hold keeps new transactions off some tables, or off all if it names none.
type Hold struct {
	Denies bool
	// Released is closed when the hold has ended or changed.
	Released chan struct{}

	tables []string
	// awaited has all tables of a barrier that is not yet in force.
	awaited []string
	// logged says that it is a barrier of the log.
	logged bool
	// shared says that it keeps off only those that write, and owner is a client that it lets pass.
	shared bool
	owner  events.Key
	// lasting says that it is a LOCK TABLES.
	lasting bool
	// connection is as in Claim.
	connection uint64
}

func ownedBy(client events.Key) func(*Hold) bool {
	return func(h *Hold) bool { return h.lasting && h.owner == client }
}

func (h *Hold) lets(client events.Key) bool { return h.owner == client && client != events.Key{} }

func (h *Hold) covers(tables, written []string) bool {
	if h.shared {
		tables = written
	}
	return len(h.tables) == 0 && len(tables) > 0 || overlap(h.tables, tables)
}

func overlap(some, others []string) bool {
	return slices.ContainsFunc(some, func(table string) bool {
		return slices.ContainsFunc(others, func(other string) bool { return strings.EqualFold(table, other) })
	})
}

func (h *Hold) waitsFor(c *Session) bool {
	return c != nil && !h.lets(c.client) && (h.covers(c.touched, c.written) || overlap(h.awaited, c.touched))
}

// Refusal is what a transaction that meets the hold is told.
func (h *Hold) Refusal(shard string) *events.Error {
	what := "shard " + shard
	if len(h.tables) > 0 {
		what = fmt.Sprintf("table %s of %s", strings.Join(h.tables, ", "), what)
	}
	switch {
	case h.Denies:
		return &events.Error{Code: events.CodeDenied, Message: what + " is denied until `lockstep tables allow`"}
	case h.logged:
		return &events.Error{Code: events.CodeUnavailable, Message: what + " is held until `lockstep tables allow`"}
	case h.lasting:
		return &events.Error{Code: events.CodeUnavailable, Message: what + " is held by a client's LOCK TABLES"}
	}
	return &events.Error{Code: events.CodeUnavailable, Message: what + " is held for a schema change"}
}

// Enter notes that the session's transaction touches some tables, and may change some of them. If one
// is held it does not, and gives the hold. A transaction that a hold is waiting for may go on.
func (c *Session) Enter(tables, written []string) (met *Hold) {
	s := c.server
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, h := range s.holds {
		if (met == nil || h.Denies) && h.covers(tables, written) && !h.lets(c.client) && !h.waitsFor(c) {
			met = h
		}
	}
	if met == nil {
		c.touched, c.written = union(c.touched, tables), union(c.written, written)
	}
	return met
}

// HoldOn gives a hold that a client's new transaction would have to wait at, if it touched some tables and changed others.
func (s *Server) HoldOn(client events.Key, read, written []string) *Hold {
	s.mu.Lock()
	defer s.mu.Unlock()
	var met *Hold
	for _, h := range s.holds {
		switch {
		case h.lets(client), !h.covers(slices.Concat(read, written), written):
		case h.Denies:
			return nil // it is refused at once
		case met == nil:
			met = h
		}
	}
	return met
}

func union(all, more []string) []string {
	for _, table := range more {
		if !slices.Contains(all, table) {
			all = append(all, table)
		}
	}
	return all
}

// Written lists the tables that the session's transaction may have changed.
func (c *Session) Written() []string {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	return slices.Clone(c.written)
}

// Awaited reports whether a hold is waiting for the session's transaction.
func (c *Session) Awaited() bool {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	return slices.ContainsFunc(c.server.holds, func(h *Hold) bool { return h.waitsFor(c) })
}

// Claim is what a client wants held.
type Claim struct {
	Client events.Key
	// Connection runs the statement that it is for, unless it is Lasting.
	Connection uint64
	// Nobody else may touch Exclusive, nor change Shared. With neither, nobody else may change any table.
	Exclusive, Shared []string
	// Lasting makes it stay until Unlock or Leave.
	Lasting bool
}

// Hold keeps new transactions off some tables, and waits until no open one has
// touched them. Metadata locks would not do: a transaction that has voted and
// then lost its connection has none, and must yet be replayed.
func (s *Server) Hold(ctx context.Context, claim Claim) (release func(), err error) {
	var holds []*Hold
	add := func(tables []string, shared bool) {
		holds = append(holds, &Hold{
			tables: tables, shared: shared, owner: claim.Client, lasting: claim.Lasting, connection: claim.Connection,
			Released: make(chan struct{}),
		})
	}
	if len(claim.Exclusive) > 0 {
		add(claim.Exclusive, false)
	}
	if len(claim.Shared) > 0 || len(holds) == 0 {
		add(claim.Shared, true)
	}
	for rival := s.addHolds(holds); rival != nil; rival = s.addHolds(holds) {
		if err := rival.Await(ctx); err != nil {
			return nil, err
		}
	}
	release = func() { s.replaceHolds(func(h *Hold) bool { return slices.Contains(holds, h) }, nil) }
	for _, h := range holds {
		if err := s.awaitClear(ctx, h); err != nil {
			release()
			return nil, err
		}
	}
	return release, nil
}

// Await waits until the hold has ended or changed.
func (h *Hold) Await(ctx context.Context) error {
	defer Await(ctx, h)()
	select {
	case <-h.Released:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// addHolds adds all, or else gives another client's that is in the way of one.
func (s *Server) addHolds(holds []*Hold) (rival *Hold) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, other := range s.holds {
		for _, h := range holds {
			meets := len(h.tables) == 0 || len(other.tables) == 0 || overlap(h.tables, other.tables)
			if meets && !other.logged && !other.lets(h.owner) && (!h.shared || !other.shared) {
				return other
			}
		}
	}
	s.holds = append(s.holds, holds...)
	return nil
}

// Unlock ends a client's lasting holds.
func (s *Server) Unlock(client events.Key) { s.replaceHolds(ownedBy(client), nil) }

// SetBarriers replaces the holds that come from the log, with no moment in between.
func (s *Server) SetBarriers(barriers []events.TableBarrier) {
	holds := make([]*Hold, len(barriers))
	for i, b := range barriers {
		holds[i] = &Hold{Denies: b.Mode == events.Deny, Released: make(chan struct{}), logged: true}
		if b.Table != "" {
			holds[i].tables = []string{b.Table}
		}
		for _, other := range barriers {
			if other.At == b.At && !other.InForce && !b.InForce {
				holds[i].awaited = append(holds[i].awaited, other.Table)
			}
		}
	}
	s.replaceHolds(func(h *Hold) bool { return h.logged }, holds)
}

func (s *Server) replaceHolds(ends func(*Hold) bool, added []*Hold) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropHolds(ends)
	s.holds = append(s.holds, added...)
}

func (s *Server) dropHolds(ends func(*Hold) bool) {
	for _, h := range s.holds {
		if ends(h) {
			close(h.Released)
		}
	}
	s.holds = slices.DeleteFunc(s.holds, ends)
}

// AwaitClear waits until no open transaction has touched one of some tables or, with none, any table.
func (s *Server) AwaitClear(ctx context.Context, tables []string) error {
	return s.awaitClear(ctx, &Hold{tables: tables})
}

func (s *Server) awaitClear(ctx context.Context, h *Hold) error {
	defer Await(ctx, clearing{h})()
	for s.crosses(h) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(2 * timing.Poll):
		}
	}
	return ctx.Err()
}

func (s *Server) crosses(h *Hold) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.sessions[:], h.waitsFor)
}

// blockers implements Obstacle. A claim's hold lasts until its client is done, which waits in turn for those
// that have the tables. A barrier lasts until an operator is done, who may first want the shard's other
// barriers in force, or be running `lockstep ddl`.
func (h *Hold) blockers(s *Server) Blockers {
	switch {
	case h.lasting:
		return Blockers{Clients: []events.Key{h.owner}}
	case !h.logged:
		return Blockers{Connections: []uint64{h.connection}}
	}
	b := Blockers{What: "an operator's hold"}
	for _, other := range s.holds {
		if other.logged {
			b.Connections = append(b.Connections, clearing{other}.blockers(s).Connections...)
		} else if other.owner == (events.Key{}) && overlap(h.tables, other.tables) {
			b.Connections = append(b.Connections, other.connection)
		}
	}
	slices.Sort(b.Connections)
	b.Connections = slices.Compact(b.Connections)
	return b
}

// clearing is the Obstacle of one who waits for a hold to come into force.
type clearing struct{ hold *Hold }

func (c clearing) blockers(s *Server) Blockers {
	b := Blockers{What: "a transaction that is ending"}
	for _, session := range s.sessions {
		if c.hold.waitsFor(session) {
			b.Connections = append(b.Connections, session.ID)
		}
	}
	return b
}

// OnShard reports whether it is a barrier on a whole shard. A reparent sets one on every shard of a server,
// and lifts none until all are in force, which no graph of waits shows.
func (h *Hold) OnShard() bool { return h.logged && len(h.tables) == 0 }
