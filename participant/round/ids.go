package round

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
)

// IDs holds the generated ids that rounds pass between their shards. They travel
// outside the log, and may come before their round. It is safe for concurrent use.
type IDs struct {
	// Send takes ids to another shard's Hear.
	Send func(shard string, loans *events.Loans)
	// Keep is how long ids wait for a round that never runs here.
	Keep time.Duration

	mu     sync.Mutex
	rounds map[events.Round]*lent
	swept  time.Time
}

// source names the statement that generates an id.
type source struct{ intent, statement int }

// lent is one round's ids.
type lent struct {
	ids   map[source]uint64
	since time.Time
	// more is closed, and replaced, when ids come.
	more chan struct{}
	// abandoned is closed once the round is aborted.
	abandoned chan struct{}
}

// of needs the lock.
func (x *IDs) of(round events.Round) *lent {
	if x.rounds == nil {
		x.rounds = map[events.Round]*lent{}
	}
	if x.rounds[round] == nil {
		x.sweep()
		x.rounds[round] = &lent{ids: map[source]uint64{}, since: time.Now(), more: make(chan struct{}), abandoned: make(chan struct{})}
	}
	return x.rounds[round]
}

func (x *IDs) sweep() {
	if now := time.Now(); now.Sub(x.swept) > timing.Fresh {
		x.swept = now
		maps.DeleteFunc(x.rounds, func(_ events.Round, l *lent) bool { return now.Sub(l.since) > x.Keep })
	}
}

// Hear takes ids.
func (x *IDs) Hear(loans *events.Loans) {
	x.mu.Lock()
	defer x.mu.Unlock()
	l := x.of(loans.Round)
	for _, loan := range loans.IDs {
		l.ids[source{loan.Intent, loan.Statement}] = loan.ID
	}
	close(l.more)
	l.more = make(chan struct{})
}

// Abandon ends an aborted round's waits, as the shard that owes it an id may be
// gone. Call it once a round at most.
func (x *IDs) Abandon(round events.Round) { close(x.abandoned(round)) }

func (x *IDs) abandoned(round events.Round) chan struct{} {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.of(round).abandoned
}

// get gives an id, or a channel that is closed when it may have come.
func (x *IDs) get(round events.Round, from source) (id uint64, later <-chan struct{}) {
	x.mu.Lock()
	defer x.mu.Unlock()
	l := x.of(round)
	if id, known := l.ids[from]; known {
		return id, nil
	}
	return 0, l.more
}

func (x *IDs) await(ctx context.Context, round events.Round, from source) (uint64, error) {
	for {
		id, later := x.get(round, from)
		if later == nil {
			return id, nil
		}
		select {
		case <-later:
		case <-x.abandoned(round):
			return 0, errBusy
		case <-ctx.Done():
			return 0, errBusy
		}
	}
}

func (x *IDs) forget(round events.Round) {
	x.mu.Lock()
	defer x.mu.Unlock()
	delete(x.rounds, round)
}
