package participant

import (
	"context"
	"errors"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/participant/protocol"
	"github.com/lockstep/lockstep/participant/shard"
	"github.com/lockstep/lockstep/projector"
)

// recovery is the protocol.Shard of a tenure.
type recovery struct {
	*shard.Server
	tenure   *tenure
	replayed int
}

func (t *tenure) recover(job protocol.Job) {
	t.epoch = job.Epoch
	r := &recovery{Server: t.server, tenure: t}
	result := protocol.RecoverShard(t.ctx, t.name, job, countedRecovery{r}, t.log.Patient().Lean())
	if result.Err == nil {
		t.step(func(time.Time) { t.enforcer.on = true; t.enforce() })
		result.Err = errors.Join(t.answerForOutcomes(), t.takeSessions())
	}
	t.done(job, result, func() {
		if result.Err != nil {
			return
		}
		t.logger.Info("serving", "server", t.server.Addr, "epoch", job.Epoch, "replayed", r.replayed)
		t.trouble = ""
		t.owners.Add(t.ctx, t.name, t)
		t.work.Go(t.pruneOutcomes)
	})
}

// Fence also starts the watch on the server, as a replay may wait without limit.
func (r *recovery) Fence(ctx context.Context, epoch, limit events.Position) (protocol.Standing, error) {
	found, err := r.Server.Fence(ctx, epoch, limit)
	if err == nil && found.Epoch <= limit {
		r.tenure.work.Go(r.tenure.watchServer)
	}
	return found, err
}

func (r *recovery) Replay(ctx context.Context, attempt projector.Attempt, vote *events.Vote) error {
	t := r.tenure
	t.mu.Lock()
	t.watch(t.open(attempt).locker)
	t.mu.Unlock()
	defer t.step(func(time.Time) { t.forget(attempt.Round) })
	r.replayed++
	return t.executor.Replay(ctx, attempt, vote)
}

func (r *recovery) Undo(ctx context.Context, round events.Round) error {
	t, l := r.tenure, &locker{party: events.Party{GTID: round.GTID}}
	defer t.step(func(time.Time) { delete(t.lockers, l) })
	err := t.undoer.Undo(ctx, t.server, round, func(connection uint64) {
		t.step(func(time.Time) { l.connection = connection; t.watch(l) })
	})
	if err == nil {
		t.logger.Info("undid a one-phase commit", "round", round)
	}
	return err
}
