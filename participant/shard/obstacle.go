package shard

import (
	"context"

	"github.com/lockstep/lockstep/events"
)

// Obstacle is something of Lockstep's own that transactions wait at, such as a hold. No server
// sees such a wait, so whoever begins one calls Await, which puts it in the graph of waits.
// All that wait at one obstacle must pass equal values.
type Obstacle interface {
	// blockers is called with the server's lock held.
	blockers(*Server) Blockers
}

// Blockers is whom an Obstacle waits for. If any of them cannot go on, neither can those who wait at it.
type Blockers struct {
	// What names the obstacle for people.
	What        string
	Connections []uint64
	Clients     []events.Key
}

// Blockers tells whom an obstacle waits for now.
func (s *Server) Blockers(o Obstacle) Blockers {
	s.mu.Lock()
	defer s.mu.Unlock()
	return o.blockers(s)
}

type awaitKey struct{}

// WithAwait gives a context for one transaction's work. Await calls note with the obstacle, and later with nil.
func WithAwait(ctx context.Context, note func(Obstacle)) context.Context {
	return context.WithValue(ctx, awaitKey{}, note)
}

// Await says that the transaction of ctx waits at an obstacle until passed is called.
// Neither may be called with the server's lock held.
func Await(ctx context.Context, o Obstacle) (passed func()) {
	note, watched := ctx.Value(awaitKey{}).(func(Obstacle))
	if !watched {
		return func() {}
	}
	note(o)
	return func() { note(nil) }
}
