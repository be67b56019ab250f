package stress

import (
	"context"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv/child"
	"github.com/lockstep/lockstep/testenv/proxy"
)

// replayBegins is sent by replays alone.
const replayBegins = "; SET sql_mode"

// end runs the endings, on a cluster that has no other work.
func (r *run) end(ctx context.Context, endings []fault) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errStuck)
	defer cancel()
	r.ending.Store(true)
	for _, f := range endings {
		if err := r.newScene(ctx, f, nil).play(); err != nil {
			return err
		}
		r.tally.healed(f.name, 0)
	}
	return nil
}

// loseCommit starts a probe that the log commits and the target loses.
func (s *scene) loseCommit(before func()) error {
	// A COMMIT that comes before the probe's statement is some other round's.
	lost := make(chan *proxy.Armed, 1)
	ran := s.target.link.Arm(proxy.Trigger{Match: proxy.Contains("commits + 1"), Before: func() {
		lost <- s.target.link.Arm(proxy.Trigger{Match: proxy.Contains("COMMIT"), Action: proxy.Drop, Before: before})
	}})
	s.client.Start(s.ctx, probeIntent("", shardNames))
	if err := ran.Wait(s.ctx); err != nil {
		return err
	}
	return (<-lost).Wait(s.ctx)
}

// fails waits until the target needs an operator, for a cause.
func (s *scene) fails(cause string) func() error {
	return func() error {
		return child.Until(s.ctx, "the shard is failed with "+cause, func() (bool, error) {
			beat := s.target.beat.Load()
			return beat.Health == events.Broken && strings.Contains(beat.Detail, cause), nil
		})
	}
}

// writeBeforeReplay takes away a row that a replay needs. Once it is back, the shard goes on.
func writeBeforeReplay(s *scene) error {
	replay := s.target.link.Arm(proxy.Trigger{Match: proxy.Contains(replayBegins), Action: proxy.Hold})
	defer replay.Release()
	move := func(id int) func() error {
		return func() error {
			_, err := s.target.db.ExecContext(s.ctx, fmt.Sprint("UPDATE probe SET id = ", id))
			return err
		}
	}
	lose := func() error { return s.loseCommit(nil) }
	return inOrder(lose, s.with(replay.Wait), move(2), surely(replay.Release), s.fails("matched 0 rows"), move(1), s.commits)
}

// purgeLog takes away the redo of a commit that the target is about to lose.
func purgeLog(s *scene) error {
	purged := make(chan error, 1)
	purge := func() {
		// No recovery may read the log first.
		s.target.link.Retarget(s.target.nowhere.Addr())
		defer s.target.link.Retarget(s.target.server.Addr())
		purged <- s.purgeWhatIsRead()
	}
	return inOrder(func() error { return s.loseCommit(purge) }, func() error { return <-purged }, s.fails("hole"))
}

// purgeWhatIsRead spares what a process has yet to read, as that one would rightly exit.
func (s *scene) purgeWhatIsRead() error {
	stream, err := s.js.Stream(s.ctx, s.env.Config.Name.LogStream())
	if err != nil {
		return err
	}
	last := stream.CachedInfo().State.LastSeq
	read := func() error {
		return child.Until(s.ctx, "every process has the log", func() (bool, error) {
			readers, have := stream.ListConsumers(s.ctx), 0
			for reader := range readers.Info() {
				if reader.Delivered.Stream >= last {
					have++
				}
			}
			return have >= len(s.regular), readers.Err()
		})
	}
	return inOrder(read, func() error { return stream.Purge(s.ctx, jetstream.WithPurgeSequence(last)) })
}

// replaceLog deletes the stream. Every process must stop, and no shard may serve the log that a restart makes.
func replaceLog(s *scene) error {
	if err := s.js.DeleteStream(s.ctx, s.env.Config.Name.LogStream()); err != nil {
		return err
	}
	owners := []*process{s.serve}
	if s.serve == nil {
		owners = nil
		for _, each := range s.shards {
			owners = append(owners, each.participants.regular[0])
		}
	}
	return inOrder(
		together(s.regular, func(p *process) error { return s.exits(p.Child, events.ErrReplaced.Error())() }),
		together(owners, func(p *process) error { return inOrder(p.Start, s.exits(p.Child, "the stream was replaced")) }))
}
