package round

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/participant/catalog"
	"github.com/lockstep/lockstep/participant/shard"
)

// enter refuses each intent that has a statement on a table that is held or
// denied, and gives the other statements. A replay meets none of the log's
// barriers, as those are set once recovery is done.
func (r *run) enter(statements []*admit.Statement, tables func(*admit.Statement) []string) []*admit.Statement {
	met := map[*admit.Statement]*shard.Hold{}
	for _, st := range statements {
		reached, written := tables(st), []string(nil)
		if st.MayWrite() {
			written = reached
		}
		if h := r.session.Enter(reached, written); h != nil {
			met[st] = h
		}
	}
	if len(met) == 0 {
		return statements
	}
	for i := range r.shares {
		s := &r.shares[i]
		for j := range s.tasks {
			if h := met[s.tasks[j].parsed]; h != nil {
				s.refuse(&s.tasks[j], h.Refusal(r.server.Name))
			}
		}
	}
	return slices.DeleteFunc(statements, func(st *admit.Statement) bool { return met[st] != nil })
}

// obstructTime is how long a transaction waits at a hold that may be waiting for it.
const obstructTime = 500 * time.Millisecond

// enter waits for as long as one of some tables is held, unless that may be a deadlock, which no server would see.
func (t *Interactive) enter(ctx context.Context, tables, written []string, call *events.Call) error {
	for h := t.session.Enter(tables, written); h != nil; h = t.session.Enter(tables, written) {
		if h.Denies {
			return events.Refuse(h.Refusal(t.server.Name).Message)
		}
		select {
		case <-h.Released:
		case <-time.After(obstructTime):
			if elsewhere := call.Logged || call.Snapshot; t.session.Obstructs(elsewhere) {
				return errors.New(h.Refusal(t.server.Name).Message)
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// enterPinned cannot wait in a transaction, whose metadata locks would keep the
// hold's DDL from ever ending. So it gives that up.
func (t *Interactive) enterPinned(ctx context.Context, reach *catalog.Reach, call *events.Call) error {
	switch h := t.session.Enter(reach.Tables, reach.Written); {
	case h == nil:
		return nil
	case h.Denies, t.mode.Style != shard.Transacting:
		return t.enter(ctx, reach.Tables, reach.Written, call)
	default:
		return errors.New(h.Refusal(t.server.Name).Message)
	}
}
