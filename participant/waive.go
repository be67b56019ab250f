package participant

import (
	"context"
	"fmt"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/projector"
)

// WaiveCommit implements protocol.Waiver.
func (r *recovery) WaiveCommit(ctx context.Context, attempt projector.Attempt, vote *events.Vote) error {
	r.tenure.logger.Warn("passing over a commit, as an operator has accepted", "gtid", attempt.Round.GTID)
	return r.tenure.executor.Waive(ctx, attempt, vote)
}

// WaiveUndo implements protocol.Waiver.
func (r *recovery) WaiveUndo(ctx context.Context, attempt projector.Attempt) error {
	gtid := attempt.Round.GTID
	r.tenure.logger.Warn("passing over an undo, as an operator has accepted", "gtid", gtid)
	_, err := r.Aside(ctx).Query(fmt.Sprintf("DELETE FROM %s WHERE clock = %d AND gtid = %d; UPDATE %s SET undone = TRUE WHERE gtid = %[3]d",
		events.TableOutcomes, attempt.Spec.Clock, gtid, events.TableMarkers))
	return err
}

// WaiveMarker implements protocol.Waiver.
func (r *recovery) WaiveMarker(ctx context.Context, gtid events.Position) error {
	r.tenure.logger.Warn("keeping a commit that the log lacks, as an operator has accepted", "gtid", gtid)
	_, err := r.Aside(ctx).Query(fmt.Sprintf("DELETE FROM %s WHERE gtid = %d", events.TableMarkers, gtid))
	return err
}
