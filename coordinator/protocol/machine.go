// Package protocol is the coordinator without its I/O. Requests, log messages,
// heartbeats and the time go in; events to append and answers to send come out.
//
// A coordinator forms groups, decides their rounds and answers their callers.
// It also finishes what any other coordinator leaves, so there is no election,
// and all that a crash loses is requests, which callers send again.
package protocol

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/projector"
)

// Config is what a Machine needs to know.
type Config struct {
	Writer events.WriterID
	Origin *events.Origin
	// Head is the message that the machine must have read before it acts.
	Head uint64
	// IntentTime is how long a participant lets an intent run.
	IntentTime time.Duration
	// CheckpointEvery is the most messages between two checkpoints.
	CheckpointEvery uint64
	Rand            *rand.Rand
}

// Request is an intent that passed validation, and who sent it.
type Request struct {
	Transaction events.Transaction
	// Shards has those with statements, and OnlyRead those of them that should not get the outcome row.
	Shards, OnlyRead []string
	NotAfter         time.Time
	// Size is the length of the intent's JSON.
	Size   int
	Caller Caller
	// OnePhase asks for that way of committing.
	OnePhase bool
	// Interactive says that it comes from the gateway. If Abort is set, it only records that.
	Interactive bool
	Abort       *events.Error
	// Named is as in events.Group.
	Named bool
}

// Caller is where an answer goes.
type Caller struct {
	Reply string
	// Queued says that the intent came from the intents stream, and that Reply
	// takes its acknowledgement.
	Queued bool
	// Local, if not zero, names a caller in the coordinator's own process.
	Local uint64
}

// Answer is an outcome to send to its callers, and to publish unless pending or Private.
type Answer struct {
	Outcome events.Outcome
	Callers []Caller
	// Earlier, if set, says where the log has the results that Outcome lacks.
	Earlier *events.Stored
	Private bool
	// Unapplied says that a shard has yet to apply the commit.
	Unapplied bool
}

// Effects is what the machine wants done. Answers go out before Append.
type Effects struct {
	Answers []Answer
	Append  []events.Event
	// Deliveries are each answered by a call of Machine.Delivered.
	Deliveries []Delivery
	// Viewing has the readers whose Snapshot has just been read from the log.
	Viewing []events.Key
	// Victims has the interactive transactions, of any gateway, that must end to break a deadlock.
	Victims []events.Key
}

// Machine is one coordinator's state.
type Machine struct {
	config Config
	state  *projector.State
	pulse  *projector.Pulse
	now    time.Time
	out    Effects

	queue   queue
	sent    map[uint64]*flight // own groups on their way to the log, by Ref
	flights map[events.Position]*flight
	// watched has the flights that time may yet concern, in log order.
	watched []*flight
	lastRef uint64
	// leading is the own group in the main lane that is still undecided.
	leading *flight
	solos   int
	waves   []*wave
	// busy has the ids of own groups, with how many hold each.
	busy     map[string]int
	releases []events.Event
	logFull  bool
	swept    time.Time
	// excusedAt is the last time at which any group had a reason to stand still:
	// a piece of a redo log was read, or this process had been paused.
	excusedAt time.Time
	unsaved   unsaved
	slow      slowShapes
	offers    projector.Offers
	// heldShapes has the shapes of intents that met a hold, with the time of their next try.
	heldShapes slowShapes
	deadlocks  deadlocks
	// readers wait for the Snapshot that is on its way to the log, if snapping.
	readers  []events.Key
	snapping bool
	undoing  []undoing
}

// New makes a coordinator.
func New(now time.Time, config Config) *Machine {
	m := &Machine{
		config: config, state: projector.Restore(config.Origin), pulse: projector.NewPulse(now), now: now,
		queue: newQueue(), sent: map[uint64]*flight{}, flights: map[events.Position]*flight{}, busy: map[string]int{},
		unsaved: unsaved{since: now}, slow: slowShapes{}, heldShapes: slowShapes{}, offers: projector.Offers{}, deadlocks: newDeadlocks(),
	}
	for _, g := range m.state.Groups() {
		m.opened(g)
		m.finishIfApplied(m.flights[g.GTID()])
	}
	return m
}

// State is the machine's fold of the log.
func (m *Machine) State() *projector.State { return m.state }

// CaughtUp reports whether the machine has read what the log held at its start.
func (m *Machine) CaughtUp() bool { return m.state.Seq >= m.config.Head }

// Idle reports whether the machine has no intent and no group of its own.
func (m *Machine) Idle() bool {
	for _, f := range m.flights {
		if f.own {
			return false
		}
	}
	return len(m.queue.entries) == 0
}

// Backlog is how many intents wait for their turn and for nothing else.
func (m *Machine) Backlog() int { return len(m.queue.waiting) }

// SetLogFull stops or resumes admission, so that votes and decisions always fit.
func (m *Machine) SetLogFull(full bool) { m.logFull = full }

// Read takes the log's next message.
func (m *Machine) Read(now time.Time, msg *events.Message) {
	m.now = now
	m.unsaved.count(msg)
	if slices.ContainsFunc(msg.Events, isRedo) {
		m.excusedAt = now
	}
	m.state.Apply(msg, m.changed)
}

func isRedo(e events.Event) bool {
	_, is := e.(*events.Redo)
	return is
}

func (m *Machine) changed(c projector.Change) {
	switch c.Kind {
	case projector.Opened:
		m.opened(c.Group)
	case projector.Voted:
		f := m.flights[c.Group.GTID()]
		f.moved = m.now
		if f.own {
			m.decideIfDue(f)
		}
	case projector.Retried:
		m.retried(m.flights[c.Group.GTID()])
	case projector.Committed:
		m.committed(m.flights[c.Group.GTID()])
	case projector.Aborted:
		m.aborted(m.flights[c.Group.GTID()], c.Record.Event)
	case projector.Applied:
		m.applied(m.flights[c.Group.GTID()])
	case projector.Released:
		m.forget(m.flights[c.Group.GTID()])
	case projector.TakenOver:
		m.pulse.Expect(m.now, m.state.Shard(c.Shard))
	case projector.ShardChanged:
		if _, ok := c.Record.Event.(*events.Barrier); ok {
			m.barriersChanged()
		}
		// A shard that has met a hole can go on only from a later checkpoint.
		if failed, ok := c.Record.Event.(*events.Failed); ok && failed.Loss == events.LossHistory {
			m.unsaved.awaited = true
		}
	case projector.Snapped:
		if c.Record.Writer == m.config.Writer {
			m.out.Viewing = append(m.out.Viewing, c.Record.Event.(*events.Snapshot).Readers...)
			m.snap()
		}
	case projector.Checkpointed:
		m.unsaved = unsaved{since: m.now}
	}
}

// Hear takes a participant's heartbeat.
func (m *Machine) Hear(now time.Time, beat *events.Beat) {
	m.now = now
	m.pulse.Hear(now, beat)
	for _, gtid := range beat.Applied {
		if f := m.flights[gtid]; f != nil {
			f.hinted = append(f.hinted, beat.Shard)
			m.decideOnOffers(f)
			m.finishIfApplied(f)
		}
	}
}

// Tick lets time pass.
func (m *Machine) Tick(now time.Time) {
	m.now = now
	if m.pulse.Paused(now) {
		m.excusedAt = now
	}
	m.pulse.Tick(now)
	m.watched = slices.DeleteFunc(m.watched, m.atRest)
	for _, f := range m.watched {
		m.noteWork(f)
	}
	m.sweep()
	m.answerUndone(timing.Lost)
	if !m.CaughtUp() {
		return
	}
	for _, f := range m.watched {
		m.resolve(f)
	}
	m.offers.Prune(m.state)
	m.slow.expire(now)
	m.heldShapes.expire(now)
	m.queue.unpark()
	m.flushReleases()
	m.checkpointIfDue()
}

// Effects forms groups from what waits, and hands over all that is to be done.
// Calling it after several inputs rather than each makes for larger groups.
func (m *Machine) Effects() Effects {
	if m.CaughtUp() && !m.logFull {
		m.form()
	}
	m.sendWaves()
	out := m.out
	m.out = Effects{}
	return out
}

func (m *Machine) append(event events.Event) { m.out.Append = append(m.out.Append, event) }

func (m *Machine) latest(shard string) events.Beat {
	state := m.state.Shard(shard)
	state.Name = shard
	return m.pulse.Latest(m.now, state)
}
