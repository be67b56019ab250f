package stress

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv/child"
	"github.com/lockstep/lockstep/testenv/proxy"
)

// calm is the least time between two waves.
const calm = 200 * time.Millisecond

func (r *run) injectFaults(ctx context.Context, plan *plan) error {
	if err := r.awaitFirstOwners(ctx); err != nil {
		return err
	}
	for r.rest(ctx); ctx.Err() == nil && !r.enough(); r.rest(ctx) {
		var err error
		if wave := plan.wave(); isLoad(wave[0].name) {
			err = r.bear(ctx, wave[0])
		} else {
			err = r.injectWave(ctx, wave)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// awaitFirstOwners excuses the takeovers with which the cluster starts.
func (r *run) awaitFirstOwners(ctx context.Context) error {
	defer r.excuses.open(shardNames)()
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errStuck)
	defer cancel()
	_, err := r.probe(ctx, shardNames)
	return err
}

// rest lets transactions catch up with faults, so that a run reaches both goals together.
func (r *run) rest(ctx context.Context) {
	time.Sleep(calm)
	// It fails only once the run has failed.
	_ = child.Until(ctx, "transactions catch up", func() (bool, error) {
		transactions, faults, violations := r.tally.progress()
		return violations > 0 || r.Faults == 0 || transactions*r.Faults >= min(faults, r.Faults)*r.Transactions, nil
	})
}

// injectWave runs faults at once. Each probes the shards that the others leave
// alone, and the probe of all shards that follows counts for every one.
func (r *run) injectWave(ctx context.Context, wave []fault) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errStuck)
	defer cancel()
	scenes := make([]*scene, len(wave))
	playing, during := errgroup.WithContext(ctx)
	for i, f := range wave {
		defer r.excuse(f)()
		scenes[i] = r.newScene(during, f, slices.Concat(wave[:i], wave[i+1:]))
		playing.Go(scenes[i].play)
	}
	if err := playing.Wait(); err != nil {
		return err
	}
	took, err := r.probe(ctx, shardNames)
	if err != nil {
		return fmt.Errorf("after %v: %w", wave, err)
	}
	for _, s := range scenes {
		healing := max(s.healing, took)
		r.journal.Info("healed", "fault", s.String(), "healing", healing)
		if r.tally.healed(s.name, healing); r.HealWithin > 0 && healing > r.HealWithin {
			r.tally.violate("%s took %.1f s to heal, in the wave %v", s.fault, healing.Seconds(), wave)
		}
	}
	return nil
}

// scene is one fault as it runs.
type scene struct {
	*run
	fault
	ctx    context.Context
	rand   *rand.Rand
	target *shard
	// epoch is the target's at the start.
	epoch   events.Position
	probed  []string
	healing time.Duration
}

func (r *run) newScene(ctx context.Context, f fault, others []fault) *scene {
	target := r.shard(f.shard)
	return &scene{
		run: r, fault: f, ctx: ctx, rand: rand.New(rand.NewPCG(f.seed, 0)),
		target: target, epoch: target.beat.Load().Epoch, probed: undisturbed(others),
	}
}

func (s *scene) play() error {
	s.journal.Info("begins", "fault", s.String())
	if err := s.inject(s); err != nil {
		return fmt.Errorf("%s: %w", s.fault, err)
	}
	return nil
}

// inOrder stops at the first step that fails.
func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// together makes a step that does something to each of some things at once.
func together[T any](things []T, do func(T) error) func() error {
	return func() error {
		var doing errgroup.Group
		for _, thing := range things {
			doing.Go(func() error { return do(thing) })
		}
		return doing.Wait()
	}
}

// with makes a step of a call that waits.
func (s *scene) with(call func(context.Context) error) func() error {
	return func() error { return call(s.ctx) }
}

// surely makes a step of a call that cannot fail.
func surely(call func()) func() error { return func() error { call(); return nil } }

// heals times a probe. It is called once the servers that are needed are reachable.
func (s *scene) heals() error {
	took, err := s.probe(s.ctx, s.probed)
	s.journal.Info("probed", "fault", s.String(), "took", took)
	s.healing = max(s.healing, took)
	return err
}

// commits waits for a commit on the target, without timing it.
func (s *scene) commits() error {
	_, err := s.probe(s.ctx, []string{s.target.name})
	return err
}

// takenOver proves that a fault cost the target's participant its hold.
// Coordinators hold nothing.
func (s *scene) takenOver() error {
	return child.Until(s.ctx, "the shard is taken over", func() (bool, error) {
		return s.scope == coordinators || s.target.beat.Load().Epoch > s.epoch, nil
	})
}

// linger makes a step that keeps things as they are, for between half and all of a time.
func (s *scene) linger(most time.Duration) func() error {
	return surely(func() { time.Sleep(most/2 + time.Duration(s.rand.Int64N(int64(most/2)))) })
}

// spring arms a trigger on some links, and says on which it fired first.
func (s *scene) spring(trigger proxy.Trigger, links ...*proxy.Proxy) (*proxy.Proxy, error) {
	var waiting sync.WaitGroup
	defer waiting.Wait()
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	fired := make(chan *proxy.Proxy, len(links))
	for _, link := range links {
		armed := link.Arm(trigger)
		waiting.Go(func() {
			defer armed.Release()
			if armed.Wait(ctx) == nil {
				fired <- link
			}
		})
	}
	select {
	case link := <-fired:
		return link, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("the fault did not fire: %w", context.Cause(ctx))
	}
}
