package shard

import (
	"context"
	"slices"
	"strings"
	"time"
)

// hold keeps new transactions off some tables, or off all if it names none.
type hold struct {
	tables   []string
	released chan struct{}
}

func (h *hold) covers(tables []string) bool {
	return slices.ContainsFunc(tables, func(table string) bool {
		return len(h.tables) == 0 || slices.ContainsFunc(h.tables, func(held string) bool { return strings.EqualFold(held, table) })
	})
}

// Enter notes that the session's transaction touches some tables. If one is
// held it does not, and gives a channel that is closed when that hold ends. A
// transaction that a hold is waiting for may go on.
func (c *Session) Enter(tables []string) (held <-chan struct{}) {
	s := c.server
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, h := range s.holds {
		if h.covers(tables) && !h.covers(c.touched) {
			return h.released
		}
	}
	for _, table := range tables {
		if !slices.Contains(c.touched, table) {
			c.touched = append(c.touched, table)
		}
	}
	return nil
}

// Hold keeps new transactions off some tables, and waits until no open one has
// touched them. Metadata locks would not do: a transaction that has voted and
// then lost its connection has none, and must yet be replayed.
func (s *Server) Hold(ctx context.Context, tables []string) (release func(), err error) {
	h := &hold{tables: tables, released: make(chan struct{})}
	s.mu.Lock()
	s.holds = append(s.holds, h)
	s.mu.Unlock()
	release = func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.holds = slices.DeleteFunc(s.holds, func(other *hold) bool { return other == h })
		close(h.released)
	}
	for s.crosses(h) {
		select {
		case <-ctx.Done():
			release()
			return nil, ctx.Err()
		case <-time.After(2 * time.Millisecond):
		}
	}
	return release, nil
}

func (s *Server) crosses(h *hold) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.sessions[:], func(c *Session) bool { return c != nil && h.covers(c.touched) })
}
