// Package protocol is the participant without its I/O. Log messages, the ends
// of jobs, heartbeats and the time go in; jobs, events and heartbeats come out.
//
// A participant claims its shard with a takeover, recovers, and then runs the
// rounds that the log holds. Whatever goes wrong with the server, it drops its
// connections and starts over, so there is one path to get right.
package protocol

import (
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/projector"
)

// Config is what a Machine needs to know.
type Config struct {
	Shard  string
	Writer events.WriterID
	Origin *events.Origin
	// Head is the message that the machine must have read before it acts.
	Head uint64
}

// Machine is one participant's state.
type Machine struct {
	config Config
	state  *projector.State
	pulse  *projector.Pulse
	now    time.Time
	out    Effects

	phase  phase
	tenure int
	// epoch is the latest that this participant has had.
	epoch    events.Position
	failures int
	retryAt  time.Time
	// trouble says why the last tenure ended, and broken that it needs an operator.
	trouble string
	broken  bool
	leaving bool
	// obstacle, if set, says why the server can commit nothing for now.
	obstacle string

	runs    []*run // in log order
	clock   Stamp
	offers  projector.Offers
	views   []*view // in log order
	asks    []*ask
	lastAsk Ticket
	marks   marks
	// syncedAt is when a round was last prepared or committed.
	syncedAt time.Time
	// pingDebt is when the pings sent so far are paid for.
	pingDebt time.Time

	floor   Floor
	raising bool
	raiseAt time.Time

	lookups    lookups
	copies     copies
	collection collection
	// shardsChanged says that the shard's ring may no longer be the one to have.
	shardsChanged bool

	// applied waits for the next tick, and hints for the next beat.
	applied []events.Event
	hints   []events.Position
	waits   []events.Wait
	beatAt  time.Time
}

// New makes a participant that stands by.
func New(now time.Time, config Config) *Machine {
	return &Machine{config: config, state: projector.Restore(config.Origin), pulse: projector.NewPulse(now), now: now, offers: projector.Offers{}}
}

// Read takes the log's next message.
func (m *Machine) Read(now time.Time, msg *events.Message) {
	m.now = now
	m.state.Apply(msg, m.changed)
}

func (m *Machine) changed(c projector.Change) {
	if c.Kind == projector.TakenOver && c.Shard == m.config.Shard {
		m.takenOver(c.Record)
	}
	if c.Kind == projector.ShardChanged && c.Shard == m.config.Shard {
		m.shardChanged(c.Record.Event)
	}
	if c.Shard != "" {
		m.shardsChanged = true
	}
	if c.Kind == projector.Committed && m.phase >= recovering {
		m.noteCopies(c.Group)
	}
	if c.Group != nil && m.phase >= recovering && c.Group.Part(m.config.Shard) != nil {
		m.groupChanged(c.Kind, c.Group)
	}
	if c.Kind == projector.Snapped && m.phase >= recovering {
		m.snapped(c.Record)
	}
	m.cutViews(c)
}

// Hear takes a heartbeat.
func (m *Machine) Hear(now time.Time, beat *events.Beat) {
	m.now = now
	m.pulse.Hear(now, beat)
}

// Done takes the end of a job.
func (m *Machine) Done(now time.Time, job Job, result Result) {
	m.now = now
	switch {
	case job.Tenure != m.tenure:
	case job.Kind == RaiseFloor:
		m.floorRaised(job, result.Err)
	case job.Kind == LookUp:
		m.lookedUp(result)
	case job.Kind == StoreCopies:
		m.copiesStored(result.Err)
	case job.Kind == Collect:
		m.collected(result)
	case job.Kind == Recover:
		m.recovered(job, result)
	case result.Err != nil:
		m.lose(result.Err)
	case job.Kind == Connect:
		m.connected()
	case job.Kind == OpenViews:
		m.views = m.views[1:]
	case job.Kind == Mark:
		m.marks.storing = false
		m.say(*job.Direct)
	default:
		m.runDone(job, result)
	}
}

// Lost says that a tenure's server is gone, or is no longer the primary.
func (m *Machine) Lost(now time.Time, tenure int, err error) {
	if m.now = now; tenure == m.tenure {
		m.lose(err)
	}
}

// Waiting says who waits for whom on a tenure's server.
func (m *Machine) Waiting(tenure int, waits []events.Wait) {
	if tenure == m.tenure && !slices.Equal(waits, m.waits) {
		m.waits, m.beatAt = waits, time.Time{}
	}
}

// Obstructed says why a tenure's server can commit nothing for now, or with "", that it can.
func (m *Machine) Obstructed(tenure int, obstacle string) {
	if tenure == m.tenure {
		m.obstacle = obstacle
	}
}

// Owns reports whether the participant is the shard's owner, and so sends heartbeats.
func (m *Machine) Owns() bool { return m.owner() }

// Tick lets time pass.
func (m *Machine) Tick(now time.Time) {
	m.now = now
	m.pulse.Tick(now)
	m.offers.Prune(m.state)
	m.flushApplied()
}

// Leave makes the participant take no new round.
func (m *Machine) Leave() { m.leaving, m.beatAt = true, time.Time{} }

// Quit ends the tenure of a participant that has left, so that the log gets its last tallies.
func (m *Machine) Quit() { m.drop() }

// Idle reports whether no round has begun and not ended, and all is reported.
func (m *Machine) Idle() bool {
	reported := len(m.applied) == 0 && !m.marks.pending
	return reported && len(m.asks) == 0 && !slices.ContainsFunc(m.runs, func(r *run) bool { return r.begun })
}

// Ready reports whether the participant serves, or stands by for one that is there.
func (m *Machine) Ready() bool {
	if m.phase == standby && !m.owner() && m.caughtUp() {
		health := m.ownerHealth()
		return health == events.Serving || health == events.Stalled || health == events.Recovering ||
			health == events.OtherVersion
	}
	return m.phase == serving && !m.leaving
}

// Serving gives the tenure whose server is in line with the log, if there is one.
func (m *Machine) Serving() (tenure int, ok bool) { return m.tenure, m.phase == serving }

// Effects hands over all that is to be done.
func (m *Machine) Effects() Effects {
	switch {
	case m.phase == standby && m.vacant() && !m.now.Before(m.retryAt):
		m.connect()
	case m.phase == serving && m.copies.dropped:
		m.lose(errBehind)
	case m.phase == serving:
		m.advance()
		m.lookUp()
		m.storeCopies()
		m.collect()
		m.mark()
		m.raiseFloor()
	}
	m.beat()
	out := m.out
	m.out = Effects{}
	return out
}

func (m *Machine) start(job Job) {
	job.Tenure = m.tenure
	m.out.Jobs = append(m.out.Jobs, job)
}

func (m *Machine) append(event events.Event) { m.out.Append = append(m.out.Append, event) }

func (m *Machine) caughtUp() bool { return m.state.Seq >= m.config.Head }
