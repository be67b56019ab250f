// Package coordinator serves Lockstep's NATS subjects: it takes intents, drives
// them through the log, and answers. Its decisions are made in package protocol.
package coordinator

import (
	"context"
	"log/slog"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"

	"github.com/lockstep/lockstep/coordinator/outbox"
	"github.com/lockstep/lockstep/coordinator/protocol"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/internal/metrics"
	"github.com/lockstep/lockstep/internal/relay"
	"github.com/lockstep/lockstep/internal/timing"
)

// maxErrands bounds the answers that wait for a shard or for old log messages.
const maxErrands = 4096

// Coordinator is the coordinator role. Any number may run.
type Coordinator struct {
	config   *config.Config
	conn     *nats.Conn
	log      *eventlog.Log
	appender *eventlog.Appender
	owners   *relay.Owners
	logger   *slog.Logger
	metrics  *metrics.Coordinator
	archive  *archive
	outbox   *outbox.Outbox
	desk     *desk
	errands  *semaphore.Weighted
	// heardOf is the last message of the log that this process, or a shard that committed for it, has read.
	heardOf atomic.Uint64
	// rejections is set before the first published intent is read.
	rejections atomic.Pointer[rejections]
	// life ends when Run returns, which is a drain later than its context.
	life context.Context
	end  context.CancelFunc

	mu      sync.Mutex
	machine *protocol.Machine
	space   space
	open    bool
}

// New makes a coordinator that reads the feed, which must not be running yet. It calls
// the owners that are in its process, and reaches the others through NATS.
func New(cfg *config.Config, conn *nats.Conn, feed *eventlog.Feed, owners *relay.Owners, logger *slog.Logger, registry *metrics.Registry) *Coordinator {
	c := &Coordinator{
		config: cfg, conn: conn, log: feed.Log, owners: owners, appender: feed.Log.NewAppender(logger), logger: logger,
		archive: &archive{log: feed.Log}, desk: newDesk(conn), errands: semaphore.NewWeighted(maxErrands),
	}
	c.space.extent.Limit = math.MaxUint64
	c.metrics = registry.Coordinator()
	c.life, c.end = context.WithCancel(context.Background())
	c.outbox = c.newOutbox()
	c.machine = protocol.New(time.Now(), protocol.Config{
		Writer: c.appender.ID, Origin: feed.Origin, Head: feed.Head, IntentTime: cfg.Limits.IntentTime,
		CheckpointEvery: protocol.CheckpointEvery, Rand: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())),
	})
	feed.Subscribe(func(m *events.Message) {
		c.hearOf(m.Seq)
		c.step(func(now time.Time) {
			c.machine.SetLogFull(c.space.grow(m))
			c.machine.Read(now, m)
		})
	})
	return c
}

func (c *Coordinator) hearOf(message uint64) {
	for last := c.heardOf.Load(); last < message && !c.heardOf.CompareAndSwap(last, message); {
		last = c.heardOf.Load()
	}
}

// step gives the machine an input, and does what it asks. Inputs come on their
// own goroutines: handing them to a loop would add a wake-up to every hop.
func (c *Coordinator) step(input func(now time.Time)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	input(time.Now())
	effects := c.machine.Effects()
	for i := range effects.Answers {
		c.answer(&effects.Answers[i])
	}
	c.appender.Append(effects.Append...)
	for _, d := range effects.Deliveries {
		c.outbox.Send(d)
	}
	c.desk.each(effects.Victims, func(t *Transaction) { c.metrics.Deadlocks.Inc(); t.cancel(errVictim) })
	for _, event := range effects.Append {
		if d, ok := event.(*events.Decision); ok && d.Reason == protocol.Deadlock {
			c.metrics.Deadlocks.Inc()
		}
	}
	c.desk.each(effects.Viewing, func(t *Transaction) { close(t.viewing) })
}

// ask reads from the machine.
func ask[T any](c *Coordinator, read func(*protocol.Machine) T) T {
	c.mu.Lock()
	defer c.mu.Unlock()
	return read(c.machine)
}

// Ready reports whether the coordinator takes intents.
func (c *Coordinator) Ready() bool {
	return ask(c, func(m *protocol.Machine) bool { return c.open && m.CaughtUp() })
}

// Run serves until ctx ends, and then finishes the intents that it holds.
func (c *Coordinator) Run(ctx context.Context) error {
	var work sync.WaitGroup
	defer work.Wait()
	defer c.end()
	written := make(chan struct{})
	work.Go(func() { c.appender.Run(c.life); close(written) })
	work.Go(c.tick)
	work.Go(c.watchSpace)
	work.Go(c.trim)
	work.Go(c.renewLeases)
	if err := c.listen(); err != nil {
		return err
	}
	if err := c.takeIntents(ctx); err != nil {
		return err
	}

	deadline := time.Now().Add(timing.CoordinatorDrain)
	for !ask(c, (*protocol.Machine).Idle) && time.Now().Before(deadline) {
		time.Sleep(timing.CoordinatorTick)
	}
	c.step(func(time.Time) { c.machine.Leave() })
	c.appender.Close()
	select {
	case <-written:
	case <-time.After(timing.Flush):
	}
	// Callers that miss their answer ask again.
	_ = c.conn.FlushTimeout(timing.Flush)
	return nil
}

// listen takes what participants send outside the log, for as long as the coordinator lives.
func (c *Coordinator) listen() error {
	stopBeats, err := eventlog.Listen(c.conn, c.log.Name.Beat("*"), func(beat *events.Beat) {
		c.step(func(now time.Time) { c.machine.Hear(now, beat) })
	})
	if err != nil {
		return err
	}
	context.AfterFunc(c.life, stopBeats)
	stopWaits, err := eventlog.Listen(c.conn, c.log.Name.Waits(), func(page *events.WaitGraph) {
		c.step(func(now time.Time) { c.machine.HearWaits(now, page) })
	})
	if err != nil {
		return err
	}
	context.AfterFunc(c.life, stopWaits)
	stopOffers, err := eventlog.Listen(c.conn, c.log.Name.Offers(), func(vote *events.Vote) {
		c.step(func(now time.Time) { c.machine.Offered(now, vote) })
	})
	if err != nil {
		return err
	}
	context.AfterFunc(c.life, stopOffers)
	answers, err := c.conn.Subscribe(c.desk.inbox+"*", func(m *nats.Msg) { c.desk.route(c.conn, m) })
	if err != nil {
		return err
	}
	context.AfterFunc(c.life, func() { _ = answers.Unsubscribe() })
	// Each link has one answer on its way at most.
	return answers.SetPendingLimits(-1, -1)
}

func (c *Coordinator) tick() {
	c.every(timing.CoordinatorTick, func() { c.step(c.machine.Tick) })
}

// every calls do now, and then at each interval for as long as the coordinator lives.
func (c *Coordinator) every(interval time.Duration, do func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		do()
		select {
		case <-ticker.C:
		case <-c.life.Done():
			return
		}
	}
}
