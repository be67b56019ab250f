// Package participant is the role that owns a shard: the only code that changes
// one. Its decisions are made in package protocol.
package participant

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/internal/metrics"
	"github.com/lockstep/lockstep/internal/relay"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/participant/protocol"
	"github.com/lockstep/lockstep/participant/round"
	"github.com/lockstep/lockstep/participant/shard"
	"github.com/lockstep/lockstep/participant/undo"
)

// Participant serves one shard, or stands by for the participant that does.
type Participant struct {
	name     string
	config   *config.Config
	conn     *nats.Conn
	log      *eventlog.Log
	appender *eventlog.Appender
	owners   *relay.Owners
	logger   *slog.Logger
	metrics  *metrics.Participant
	ids      round.IDs
	undoer   undo.Undoer
	work     sync.WaitGroup
	// seen is the last message that the machine has been given.
	seen atomic.Uint64
	// lastBeat is the last heartbeat that was sent, for as long as the participant owns the shard.
	lastBeat atomic.Pointer[events.Beat]
	// heard is the last heartbeat of the shard that came through NATS.
	heard atomic.Pointer[heardBeat]
	// life ends when Run returns, with a cause if the shard is refused.
	life context.Context
	end  context.CancelCauseFunc

	mu      sync.Mutex
	machine *protocol.Machine
	tenure  *tenure
	// trouble is the last that was logged, until the shard serves again.
	trouble string
	// primary is the address of the server that was last reached.
	primary string
	echoes  echoes
}

// New makes a participant that reads the feed, which must not be running yet. It is among owners while it serves.
func New(cfg *config.Config, name string, conn *nats.Conn, feed *eventlog.Feed, owners *relay.Owners, logger *slog.Logger, registry *metrics.Registry) *Participant {
	logger = logger.With("shard", name)
	p := &Participant{name: name, config: cfg, conn: conn, log: feed.Log, owners: owners, appender: feed.Log.NewAppender(logger), logger: logger}
	p.ids.Keep = 2*cfg.Limits.IntentTime + timing.Overdue
	p.ids.Send = func(shard string, loans *events.Loans) {
		_ = conn.Publish(cfg.Name.Loans(shard), events.Encode(loans)) // without them, the round is tried again
	}
	p.metrics = registry.Participant(name)
	p.life, p.end = context.WithCancelCause(context.Background())
	p.machine = protocol.New(time.Now(), protocol.Config{Shard: name, Writer: p.appender.ID, Origin: feed.Origin, Head: feed.Head})
	feed.Subscribe(func(m *events.Message) {
		p.seen.Store(m.Seq)
		p.step(func(now time.Time) { p.machine.Read(now, m); p.enforce(); p.hearEcho(m) })
	})
	return p
}

// step gives the machine an input, and does what it asks.
func (p *Participant) step(input func(now time.Time)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.life.Err() != nil {
		return
	}
	input(time.Now())
	effects := p.machine.Effects()
	if effects.Beat != nil {
		effects.Beat.Primary = p.primary
		p.beat(effects.Beat)
	} else if !p.machine.Owns() {
		p.lastBeat.Store(nil)
	}
	for _, offer := range effects.Offers {
		// The vote is logged if this is lost.
		_ = p.conn.Publish(p.log.Name.Offers(), events.Encode(offer))
	}
	for _, ticket := range effects.Granted {
		close(p.tenure.asks[ticket])
		delete(p.tenure.asks, ticket)
	}
	if len(effects.Ended) > 0 {
		p.tenure.roundsEnded(effects.Ended)
	}
	p.appender.Append(effects.Append...)
	for _, job := range effects.Jobs {
		p.start(job)
	}
}

// Ready reports whether the participant serves, or stands by for one that does.
func (p *Participant) Ready() (ready bool) {
	p.step(func(time.Time) { ready = p.machine.Ready() })
	return ready
}

// Run serves until ctx ends, and then finishes the rounds that it has begun. It
// fails at once if the first server that it finds is not fit to be the shard.
func (p *Participant) Run(ctx context.Context) error {
	defer p.stop()
	written := make(chan struct{})
	p.work.Go(func() { p.appender.Run(p.life); close(written) })
	p.work.Go(func() { every(p.life, timing.ParticipantTick, func() { p.step(p.machine.Tick) }) })
	p.work.Go(p.keepBeating)
	stopBeats, err := eventlog.Listen(p.conn, p.log.Name.Beat(p.name), func(beat *events.Beat) {
		p.heard.Store(&heardBeat{beat.Epoch, time.Now()})
		p.step(func(now time.Time) { p.machine.Hear(now, beat) })
	})
	if err != nil {
		return err
	}
	defer stopBeats()
	stopOffers, err := eventlog.Listen(p.conn, p.log.Name.Offers(), func(vote *events.Vote) {
		p.step(func(now time.Time) { p.machine.Offered(now, vote) })
	})
	if err != nil {
		return err
	}
	defer stopOffers()
	stopLoans, err := eventlog.Listen(p.conn, p.log.Name.Loans(p.name), p.ids.Hear)
	if err != nil {
		return err
	}
	defer stopLoans()

	select {
	case <-p.life.Done():
		return fmt.Errorf("shard %s: %w", p.name, context.Cause(p.life))
	case <-ctx.Done():
	}
	p.drain()
	p.step(func(time.Time) { p.machine.Quit() })
	p.appender.Close()
	select {
	case <-written:
	case <-time.After(timing.Flush):
	}
	return nil
}

func (p *Participant) drain() {
	p.step(func(time.Time) { p.machine.Leave() })
	for deadline := time.Now().Add(timing.ParticipantDrain); time.Now().Before(deadline); time.Sleep(timing.ParticipantTick / 5) {
		idle := true
		if p.step(func(time.Time) { idle = p.machine.Idle() }); idle {
			return
		}
	}
}

func (p *Participant) stop() {
	p.mu.Lock()
	p.end(nil)
	p.mu.Unlock()
	p.work.Wait()
	p.undoer.Close()
}

// report logs why a tenure ended, once for as long as the reason stays the same.
func (p *Participant) report(err error) {
	_, refused := errors.AsType[*shard.Refusal](err)
	_, failed := errors.AsType[*protocol.Failure](err)
	switch {
	case refused && p.tenure.number == 0 && p.tenure.server == nil:
		p.end(err)
	case err.Error() == p.trouble:
	case refused || failed:
		p.logger.Error("the shard needs an operator", "error", err)
	default:
		p.logger.Warn("the shard is down; trying again", "error", err)
	}
	p.trouble = err.Error()
}

// every calls do at each interval until ctx ends.
func every(ctx context.Context, interval time.Duration, do func()) {
	for wait(ctx, interval) {
		do()
	}
}

func wait(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return true
	case <-ctx.Done():
		return false
	}
}
