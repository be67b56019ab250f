package eventlog

import (
	"context"
	"weak"

	"github.com/lockstep/lockstep/events"
)

// Lean gives the same log, whose origins may lack the groups that every shard has applied.
// A recovery needs none of those, however many wait for their messages to be published.
func (l *Log) Lean() *Log {
	other := *l
	other.lean = true
	return &other
}

// sharer lets a process's recoveries share an origin that is long even when lean, as one is
// whose checkpoint was written before there were pieces. Else each shard would read all of it.
type sharer struct {
	// turn is held while a long origin is loaded.
	turn chan struct{}
	last weak.Pointer[events.Origin]
}

func newSharer() *sharer { return &sharer{turn: make(chan struct{}, 1)} }

func (l *Log) sharedOrigin(ctx context.Context, at events.Position, load func() (*events.Origin, error)) (*events.Origin, error) {
	s := l.sharer
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if last := s.last.Value(); l.lean && last != nil && last.At == at {
		return last, nil
	}
	origin, err := load()
	if err == nil && !origin.Incomplete {
		s.last = weak.Make(origin)
	}
	return origin, err
}
