package round

import (
	"cmp"
	"context"
	"fmt"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/participant/catalog"
	"github.com/lockstep/lockstep/participant/undo"
)

// reversal is what a one-phase round learns about its undo, before any commit.
type reversal struct {
	probe *undo.Probe
	// irreversible says why a statement could not be undone, if so.
	irreversible string
}

// probeWith makes a one-phase round that writes ask about the binlog.
func (r *run) probeWith(ctx context.Context, undoer *undo.Undoer) {
	switch {
	case !r.attempt.Spec.OnePhase || !r.wrote:
	case !r.server.Config.SoleWriter:
		r.irreversible = "the shard does not have sole_writer"
	default:
		r.probe = undoer.Probe(ctx, r.server, r.session, r.session.Undoable)
	}
}

// querier is the round's connection, by way of its probe if it has one.
func (r *run) querier() catalog.Querier {
	if r.probe != nil {
		return r.probe
	}
	return r.session
}

func (r *run) noteReversal(view *catalog.View, s *share, t *task) {
	if r.probe != nil && r.irreversible == "" && s.Runs() {
		r.irreversible = view.Irreversible(t.parsed)
	}
}

// twoPhase is the vote's TwoPhase.
func (r *run) twoPhase() string {
	if r.probe == nil {
		return r.irreversible
	}
	return cmp.Or(r.probe.Obstacle, r.irreversible)
}

func (r *run) markerSQL() string {
	place, round := []byte("NULL"), r.attempt.Round
	if r.probe != nil && r.probe.Place != "" {
		place, r.session.Undoable = admit.AppendString(nil, r.probe.Place), true
	}
	return fmt.Sprintf("INSERT INTO %s (gtid, round, binlog) VALUES (%d,%d,%s)", events.TableMarkers, round.GTID, round.N, place)
}

// probe asks for a one-phase round what its statements did not.
func (t *Interactive) probe(ctx context.Context, r *run) error {
	if r.probeWith(ctx, t.undoer); r.probe == nil {
		return nil
	}
	r.irreversible = cmp.Or(t.irreversible, t.unrepeatable)
	if err := t.session.Revert(); err != nil {
		return err
	}
	return r.probe.Ask()
}
