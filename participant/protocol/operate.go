package protocol

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/projector"
)

// Barriers gives those of the shard that stand.
func (m *Machine) Barriers() []events.TableBarrier { return m.logged().Barriers }

// winding reports whether direct commits are about to end, so that the log should hear of that at once.
func (m *Machine) winding() bool { return m.leaving || projector.FindBarrier(m.Barriers(), "") >= 0 }

func (m *Machine) shardChanged(event events.Event) {
	switch e := event.(type) {
	case *events.Wake, *events.Accept:
		m.retryAt, m.failures = time.Time{}, 0 // an operator has acted
	case *events.Direct:
		m.directLogged(e)
	}
}

// Waiver is a Shard that can pass what an operator has accepted. Each method
// leaves users' rows as they are, and the markers as the log would have them.
type Waiver interface {
	// WaiveCommit writes a round's marker and outcome rows.
	WaiveCommit(ctx context.Context, attempt projector.Attempt, vote *events.Vote) error
	// WaiveUndo sets a marker's Undone, and drops the group's outcome rows, which would say committed.
	WaiveUndo(ctx context.Context, attempt projector.Attempt) error
	// WaiveMarker drops a marker that no commit explains.
	WaiveMarker(ctx context.Context, gtid events.Position) error
}

// acceptance is the Accept that covers an error, or nil.
func (r *recovery) acceptance(err error) *events.Accept {
	f, failed := errors.AsType[*Failure](err)
	if !failed || f.Code == events.CodeDataLost && f.Loss == "" {
		return nil
	}
	// The latest counts, as the log may have lost an earlier one's floor since.
	for i, a := range slices.Backward(r.accepted) {
		if a.Code == f.Code && a.Loss == f.Loss && (a.All || a.GTID == f.GTID) {
			return &r.accepted[i]
		}
	}
	return nil
}

// unlessAccepted gives err, or waives the work that it is about.
func (r *recovery) unlessAccepted(err error, waive func(Waiver) error) error {
	if waiver, able := r.shard.(Waiver); able && r.acceptance(err) != nil {
		return waive(waiver)
	}
	return err
}

// runFrom recovers from the floor or, if a hole has been accepted, from a checkpoint after that.
func (r *recovery) runFrom(ctx context.Context, at, epoch events.Position) (Floor, error) {
	floor, err := r.run(ctx, at, epoch)
	if !errors.Is(err, events.ErrHole) && !errors.Is(err, events.ErrReplaced) {
		return floor, err
	}
	hole := lost(0, "the shard needs the log from its floor at %s, but %v", at, err).of(events.LossHistory)
	hole.Floor = at
	a := r.acceptance(hole)
	if a == nil || a.Floor <= at {
		return Floor{}, hole
	}
	// The ids in the hole were not copied, so the shard must collect its share again.
	r.ring = nil
	return r.runFrom(ctx, a.Floor, epoch)
}

func (f *Failure) of(loss events.Loss) *Failure {
	f.Loss = loss
	return f
}
