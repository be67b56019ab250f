package round

import (
	"context"
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/projector"
)

// Waive writes the marker and the outcome rows of a committed round, and none of its data.
func (e *Executor) Waive(ctx context.Context, attempt projector.Attempt, vote *events.Vote) error {
	sql := fmt.Appendf(nil, "START TRANSACTION; REPLACE INTO %s (gtid, round) VALUES (%d,%d);", events.TableMarkers, attempt.Round.GTID, attempt.Round.N)
	if r := newRun(e.Server, attempt, vote); slices.ContainsFunc(r.shares, func(s share) bool { return s.home }) {
		sql = append(r.appendOutcomeRows(sql), ';')
	}
	_, err := e.Server.Aside(ctx).Query(string(sql) + "COMMIT")
	return err
}
