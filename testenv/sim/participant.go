package sim

import (
	"errors"
	"slices"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/participant/protocol"
)

var (
	errFenced  = errors.New("the server has restarted, or the shard has another owner")
	errRefused = errors.New("the server rolled back")
)

// participant does what package participant does.
type participant struct {
	*process
	shard   *shard
	machine *protocol.Machine
	tenure  *tenure
}

// tenure is one attempt to own the shard, with all its connections.
type tenure struct {
	*participant
	number  int
	dropped bool
	server  *server
	anchor  *connection
	epoch   events.Position

	sessions          []*connection
	rounds            []*round
	open              []*session
	asks              map[protocol.Ticket]*bell
	serving, watching bool
}

func newParticipant(p *process, s *shard, origin *events.Origin) role {
	config := protocol.Config{Shard: s.name, Writer: p.writer, Origin: origin, Head: p.log.last()}
	r := &participant{process: p, shard: s, machine: protocol.New(p.time(), config)}
	p.later(p.between(0, timing.ParticipantTick), func() {
		r.act()
		p.every(timing.ParticipantTick, func() bool { r.machine.Tick(p.time()); r.act(); return true })
	})
	return r
}

func (p *participant) read(m *events.Message) { p.machine.Read(p.time(), m); p.act() }
func (p *participant) hear(b *events.Beat)    { p.machine.Hear(p.time(), b); p.act() }
func (p *participant) offered(v *events.Vote) { p.machine.Offered(p.time(), v); p.act() }
func (p *participant) leave()                 { p.machine.Leave(); p.act() }

func (p *participant) exit() {
	if p.tenure != nil {
		p.tenure.drop()
	}
}

func (p *participant) act() {
	effects := p.machine.Effects()
	if effects.Beat != nil {
		p.oracle.heard(effects.Beat)
		p.publish(effects.Beat)
	}
	for _, vote := range effects.Offers {
		p.offer(vote)
	}
	for _, ticket := range effects.Granted {
		p.tenure.asks[ticket].ring()
	}
	p.append(effects.Append)
	for _, job := range effects.Jobs {
		p.start(job)
	}
}

func (p *participant) start(job protocol.Job) {
	if job.Kind == protocol.Connect {
		p.tenure = &tenure{participant: p, number: job.Tenure, asks: map[protocol.Ticket]*bell{}}
	}
	t := p.tenure
	switch job.Kind {
	case protocol.Drop:
		t.drop()
	case protocol.Cancel:
		// In a shared lane it only ends waits for ids, which no simulated round has.
		if r := t.round(job.Attempt.Round); r.solo() {
			r.cancel()
		}
	case protocol.Execute:
		if job.Attempt.Spec.Lane == events.SessionLane {
			t.seal(job)
		} else {
			t.do(job, t.newRound(job.Attempt, nil).execute)
		}
	default:
		t.do(job, func(k *task) protocol.Result { return t.perform(k, job) })
	}
}

func (t *tenure) do(job protocol.Job, work func(*task) protocol.Result) {
	t.spawn(func(k *task) {
		if result := work(k); !t.over {
			t.traceJob(job, result)
			t.machine.Done(t.time(), job, result)
			t.act()
		}
	})
}

func (t *tenure) perform(k *task, job protocol.Job) (result protocol.Result) {
	switch job.Kind {
	case protocol.Connect:
		result.Err = t.connect(k)
	case protocol.Recover:
		r := recovery{t, k}
		result = protocol.RecoverShard(ctx, t.shard.name, job, r, r)
		t.serving = result.Err == nil
	case protocol.RaiseFloor:
		result.Err = recovery{t: t, k: k}.RaiseFloor(ctx, *job.Floor)
	case protocol.OpenViews:
		result.Err = t.openViews(k, job.Readers)
	case protocol.Mark:
		result.Err = t.mark(k, job.Direct)
	case protocol.LookUp:
		result.Found, result.Err = t.lookUp(k, job.IDs)
	case protocol.StoreCopies:
		result.Err = t.store(k, job.Rows)
	case protocol.Collect:
		result.Next, result.Err = t.collect(k, job)
	case protocol.Ping:
		result.Err = t.round(job.Attempt.Round).ping(k)
	case protocol.Prepare:
		result.Err = t.round(job.Attempt.Round).prepare(k)
	case protocol.Commit:
		result.Err = t.round(job.Attempt.Round).commit(k)
	case protocol.Rollback:
		result.Err = t.round(job.Attempt.Round).rollBack(k)
	}
	return result
}

func (t *tenure) connect(k *task) (err error) {
	if err = k.sleep(t.latency()); err != nil {
		return err
	}
	t.server = t.shard.primary
	if t.anchor, err = t.dial(); err != nil {
		return err
	}
	return k.exec(t.anchor, func() error { return nil })
}

func (t *tenure) dial() (*connection, error) {
	if t.dropped {
		return nil, errGone
	}
	c, err := t.server.accept()
	if err == nil {
		t.sessions = append(slices.DeleteFunc(t.sessions, func(c *connection) bool { return c.dead }), c)
	}
	return c, err
}

// session labels a connection, and then checks the epoch.
func (t *tenure) session(k *task) (*connection, error) {
	c, err := t.dial()
	if err != nil {
		return nil, err
	}
	if err = k.exec(c, func() error { c.labelled = true; return t.check() }); err != nil {
		c.kill()
		return nil, err
	}
	return c, nil
}

// chore runs a statement on a connection of its own.
func (t *tenure) chore(k *task, do func() error) error {
	c, err := t.session(k)
	if err != nil {
		return err
	}
	defer c.kill()
	return k.exec(c, do)
}

func (t *tenure) check() error {
	if t.anchor.dead || t.server.epoch != t.epoch {
		return errFenced
	}
	return nil
}

func (t *tenure) drop() {
	t.dropped = true
	for _, c := range t.sessions {
		c.close()
	}
}

func (t *tenure) watchServer() {
	t.every(250*ms, func() bool {
		if err := t.check(); err != nil && !t.dropped {
			t.tracef(t.name, "loses its server")
			t.machine.Lost(t.time(), t.number, err)
			t.act()
		}
		return !t.dropped
	})
}
