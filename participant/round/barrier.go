package round

import (
	"context"
	"errors"
	"slices"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/internal/timing"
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

// shardHoldTime is how long a transaction that has work on other shards waits at a barrier on
// this whole shard. Whoever set that may be waiting for the transaction on one of those.
const shardHoldTime = timing.Deadlock / 2

// interactPastHolds takes a connection for a transaction's first call. If the statement names a table that is held,
// it waits without one, or those who wait for one table would take every connection from the others.
func (e *Executor) interactPastHolds(ctx context.Context, call *events.Call, mode shard.Mode) (*Interactive, error) {
	for {
		t, err := e.interact(ctx, shard.Borrower{Client: call.Client, Holds: call.Holds}, &call.Query, mode)
		if err != nil || call.Kind != events.CallStatement || mode.Style == shard.Committing {
			return t, err
		}
		h := e.Server.HoldOn(call.Client, call.Sketch.Reads, call.Sketch.Writes)
		if h == nil {
			return t, nil
		}
		t.session.Release()
		if err := awaitRelease(ctx, e.Server, h, call); err != nil {
			return nil, err
		}
	}
}

// enter waits for as long as one of some tables is held. If that is a deadlock, a coordinator breaks it.
func (t *Interactive) enter(ctx context.Context, tables, written []string, call *events.Call) error {
	for h := t.session.Enter(tables, written); h != nil; h = t.session.Enter(tables, written) {
		if h.Denies {
			return events.Refuse(h.Refusal(t.server.Name).Message)
		}
		if err := awaitRelease(ctx, t.server, h, call); err != nil {
			return err
		}
	}
	return nil
}

func awaitRelease(ctx context.Context, server *shard.Server, h *shard.Hold, call *events.Call) error {
	if elsewhere := call.Logged || call.Snapshot; !elsewhere || !h.OnShard() {
		return h.Await(ctx)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, shardHoldTime, errors.New(h.Refusal(server.Name).Message))
	defer cancel()
	if h.Await(ctx) != nil {
		return context.Cause(ctx)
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
