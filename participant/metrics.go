package participant

import (
	"context"
	"errors"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/metrics"
	"github.com/lockstep/lockstep/participant/protocol"
	"github.com/lockstep/lockstep/projector"
)

// countJob notes the end of prepared work. Recovery finishes whatever fails.
func (t *tenure) countJob(kind protocol.JobKind, err error) {
	switch kind {
	case protocol.Commit:
		t.metrics.Commits.Count(err, false)
	case protocol.Rollback:
		t.metrics.Rollbacks.Count(err, false)
	}
}

// countDirect notes a direct commit. Nothing can settle one that is in doubt.
func (t *tenure) countDirect(began time.Time, failure *events.Condition) {
	if failure != nil {
		t.metrics.DirectCommits.Count(failure, failure.Errno == events.ErrnoUnknown)
		return
	}
	t.metrics.DirectCommits.Count(nil, false)
	t.metrics.DirectTime.Observe(time.Since(began).Seconds())
}

// countedRecovery counts replays and undos.
type countedRecovery struct{ *recovery }

func (c countedRecovery) Replay(ctx context.Context, attempt projector.Attempt, vote *events.Vote) error {
	return countRepair(c.tenure.metrics.Replays, c.recovery.Replay(ctx, attempt, vote))
}

func (c countedRecovery) Undo(ctx context.Context, round events.Round) error {
	return countRepair(c.tenure.metrics.Undos, c.recovery.Undo(ctx, round))
}

func countRepair(tries metrics.Tries, err error) error {
	_, fatal := errors.AsType[*protocol.Failure](err)
	tries.Count(err, fatal)
	return err
}
