package coordinator

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/singleflight"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/projector"
)

// archiveSize is how many groups are kept: resent intents come in runs.
const archiveSize = 16

// archive reads the results of intents that committed earlier back from the log.
type archive struct {
	log   *eventlog.Log
	reads singleflight.Group

	mu     sync.Mutex
	recent []*projector.Group
}

// results gives nil if the log no longer has them.
func (a *archive) results(ctx context.Context, stored *events.Stored) ([]events.Result, error) {
	if stored.Round.GTID == events.FormerLog {
		return nil, nil
	}
	if g := a.kept(stored.Round); g != nil {
		return g.Results(stored.Intent), nil
	}
	read := a.reads.DoChan(stored.Round.String(), func() (any, error) { return a.recall(stored.Round) })
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case r := <-read:
		if errors.Is(r.Err, events.ErrHole) {
			return nil, nil
		}
		if r.Err != nil {
			return nil, r.Err
		}
		return r.Val.(*projector.Group).Results(stored.Intent), nil
	}
}

func (a *archive) kept(round events.Round) *projector.Group {
	a.mu.Lock()
	defer a.mu.Unlock()
	if i := slices.IndexFunc(a.recent, func(g *projector.Group) bool { return g.Round == round }); i >= 0 {
		return a.recent[i]
	}
	return nil
}

func (a *archive) recall(round events.Round) (*projector.Group, error) {
	// This outlasts a caller, so that its next request finds the group kept.
	ctx, cancel := context.WithTimeout(context.Background(), timing.Absence)
	defer cancel()
	record, err := a.log.Record(ctx, round.GTID)
	if err != nil {
		return nil, err
	}
	g := projector.Recall(record, round)
	if g == nil {
		return nil, events.ErrReplaced
	}
	if err := a.findVotes(ctx, g); err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.recent = append(slices.Delete(a.recent, 0, max(len(a.recent)+1-archiveSize, 0)), g)
	return g, nil
}

// findVotes needs no fold: only a shard's owner at the group's position ever votes on it.
func (a *archive) findVotes(ctx context.Context, g *projector.Group) error {
	take := func(vote *events.Vote) {
		if part := g.Part(vote.Shard); part != nil && vote.Round == g.Round {
			part.Vote = vote
		}
	}
	if g.Spec.OnePhase {
		err := a.search(ctx, g.GTID(), new(events.Decision), func(event events.Event) bool {
			d, ok := event.(*events.Decision)
			if ok = ok && d.Round == g.Round && d.Verdict == events.Commit; ok {
				for i := range d.Votes {
					take(&d.Votes[i])
				}
			}
			return ok
		})
		if err != nil {
			return err
		}
	}
	for i := range g.Parts {
		if part := &g.Parts[i]; part.Vote == nil {
			err := a.search(ctx, g.GTID(), &events.Vote{Shard: part.Shard}, func(event events.Event) bool {
				if vote, ok := event.(*events.Vote); ok {
					take(vote)
				}
				return part.Vote != nil
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// search reads the later events on the topic of like, until one is found.
func (a *archive) search(ctx context.Context, after events.Position, like events.Event, found func(events.Event) bool) error {
	for seq := after.Seq(); ; {
		m, err := a.log.Next(ctx, seq+1, like.Topic())
		if err != nil || slices.ContainsFunc(m.Events, found) {
			return err
		}
		seq = m.Seq
	}
}
