package shard

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lockstep/lockstep/events"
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
}

func (h *Hold) covers(tables []string) bool {
	return len(h.tables) == 0 && len(tables) > 0 || overlap(h.tables, tables)
}

func overlap(some, others []string) bool {
	return slices.ContainsFunc(some, func(table string) bool {
		return slices.ContainsFunc(others, func(other string) bool { return strings.EqualFold(table, other) })
	})
}

func (h *Hold) waitsFor(c *Session) bool {
	return c != nil && (h.covers(c.touched) || overlap(h.awaited, c.touched))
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
	}
	return &events.Error{Code: events.CodeUnavailable, Message: what + " is held for a schema change"}
}

// Enter notes that the session's transaction touches some tables. If one is
// held it does not, and gives the hold. A transaction that a hold is waiting for may go on.
func (c *Session) Enter(tables []string) (met *Hold) {
	s := c.server
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, h := range s.holds {
		if (met == nil || h.Denies) && h.covers(tables) && !h.waitsFor(c) {
			met = h
		}
	}
	for _, table := range tables {
		if met == nil && !slices.Contains(c.touched, table) {
			c.touched = append(c.touched, table)
		}
	}
	return met
}

// Hold keeps new transactions off some tables, and waits until no open one has
// touched them. Metadata locks would not do: a transaction that has voted and
// then lost its connection has none, and must yet be replayed.
func (s *Server) Hold(ctx context.Context, tables []string) (release func(), err error) {
	h := &Hold{tables: tables, Released: make(chan struct{})}
	s.mu.Lock()
	s.holds = append(s.holds, h)
	s.mu.Unlock()
	release = func() { s.replaceHolds(func(other *Hold) bool { return other == h }, nil) }
	if err := s.AwaitClear(ctx, tables); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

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
	for _, h := range s.holds {
		if ends(h) {
			close(h.Released)
		}
	}
	s.holds = append(slices.DeleteFunc(s.holds, ends), added...)
}

// AwaitClear waits until no open transaction has touched one of some tables or, with none, any table.
func (s *Server) AwaitClear(ctx context.Context, tables []string) error {
	for h := (&Hold{tables: tables}); s.crosses(h); {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(2 * time.Millisecond):
		}
	}
	return ctx.Err()
}

func (s *Server) crosses(h *Hold) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.sessions[:], h.waitsFor)
}

// Obstructs reports whether a transaction that waits at a hold may keep that or
// another from coming into force, by what it has here or, with elsewhere, on other shards.
func (c *Session) Obstructs(elsewhere bool) bool {
	s := c.server
	s.mu.Lock()
	defer s.mu.Unlock()
	return (elsewhere || len(c.touched) > 0) && slices.ContainsFunc(s.holds, func(h *Hold) bool {
		// A reparent holds every shard of a server, and waits for all of them.
		return len(h.tables) == 0 || slices.ContainsFunc(s.sessions[:], h.waitsFor)
	})
}
