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
	ids := make([]string, len(attempt.Spec.Transactions))
	for i := range ids {
		ids[i] = attempt.Spec.Transactions[i].ID
	}
	if err := r.DeleteOutcomes(ctx, ids, fmt.Sprint("gtid = ", uint64(gtid))); err != nil {
		return err
	}
	_, err := r.Aside(ctx).Query(fmt.Sprintf("UPDATE %s SET undone = TRUE WHERE gtid = %d", events.TableMarkers, gtid))
	return err
}

// WaiveMarker implements protocol.Waiver.
func (r *recovery) WaiveMarker(ctx context.Context, gtid events.Position) error {
	r.tenure.logger.Warn("keeping a commit that the log lacks, as an operator has accepted", "gtid", gtid)
	_, err := r.Aside(ctx).Query(fmt.Sprintf("DELETE FROM %s WHERE gtid = %d", events.TableMarkers, gtid))
	return err
}
