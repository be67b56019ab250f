package participant

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/participant/protocol"
	"github.com/lockstep/lockstep/participant/round"
	"github.com/lockstep/lockstep/participant/shard"
	"github.com/lockstep/lockstep/projector"
)

// tenure is one attempt to own the shard, with all its connections.
type tenure struct {
	*Participant
	number int
	ctx    context.Context
	drop   context.CancelFunc
	// These are set once Connect is done.
	server   *shard.Server
	executor *round.Executor
	watcher  shard.WaitWatcher
	// epoch is set once Recover begins.
	epoch events.Position
	// voted has the rounds that readers may have to wait for, and exposed counts those that may be undone.
	voted   atomic.Pointer[[]*votedRound]
	exposed atomic.Int32
	// graphs counts the graphs of waits that have been sent.
	graphs atomic.Uint64

	// The participant's lock guards these.
	rounds   map[events.Round]*openRound
	sessions map[events.Key]*session
	// leaseClock advances with each look for expired leases, so it stands still while this process does.
	leaseClock time.Duration
	// clients has when, by that clock, each of other processes that has pinned state was last heard of.
	clients  map[events.Key]time.Duration
	asks     map[protocol.Ticket]chan struct{}
	lockers  map[*locker]bool
	enforcer enforcer
	// setback is the last error that was logged and did not end the tenure.
	setback string
	// watching says that lock waits are being read.
	watching bool
}

// openRound is a round from its Execute or replay to its end.
type openRound struct {
	*locker
	cancel context.CancelFunc
	solo   bool
	txn    *round.Transaction
}

func (p *Participant) newTenure(number int) *tenure {
	t := &tenure{
		Participant: p, number: number, rounds: map[events.Round]*openRound{}, sessions: map[events.Key]*session{},
		asks: map[protocol.Ticket]chan struct{}{}, lockers: map[*locker]bool{}, clients: map[events.Key]time.Duration{},
	}
	t.voted.Store(new([]*votedRound))
	t.ctx, t.drop = context.WithCancel(p.life)
	return t
}

// start begins a job. The participant's lock is held.
func (p *Participant) start(job protocol.Job) {
	if job.Kind == protocol.Connect {
		p.tenure = p.newTenure(job.Tenure)
	}
	t, r := p.tenure, p.tenure.rounds[job.Attempt.Round]
	switch job.Kind {
	case protocol.Connect:
		t.do(job, t.connect)
	case protocol.Recover:
		p.work.Go(func() { t.recover(job) })
	case protocol.Execute:
		t.execute(job)
	case protocol.Cancel:
		// A run in a shared lane ends soon by itself, unless it waits for an id, and so keeps its connection.
		t.ids.Abandon(job.Attempt.Round)
		if r != nil && !job.Attempt.Spec.Lane.Shared() {
			r.cancel()
		}
	case protocol.Ping:
		t.do(job, r.txn.Ping)
	case protocol.Prepare:
		t.do(job, r.txn.Prepare)
	case protocol.Commit:
		if job.Attempt.Spec.OnePhase {
			t.expose(job.Attempt.Round)
		}
		t.forget(job.Attempt.Round)
		t.do(job, r.txn.Commit)
	case protocol.Rollback:
		t.forget(job.Attempt.Round)
		t.do(job, r.txn.Rollback)
	case protocol.RaiseFloor:
		t.do(job, func() error { return t.server.RaiseFloor(t.ctx, *job.Floor) })
	case protocol.OpenViews:
		t.openViews(job)
	case protocol.Mark:
		t.do(job, func() error { return t.server.Mark(t.ctx, job.Direct.Mark) })
	case protocol.LookUp:
		t.find(job, func(result *protocol.Result) { result.Found, result.Err = t.server.Lookup(t.ctx, job.IDs...) })
	case protocol.StoreCopies:
		t.do(job, func() error { return t.server.StoreCopies(t.ctx, job.Rows) })
	case protocol.Collect:
		t.find(job, func(result *protocol.Result) { result.Next, result.Err = t.collect(job) })
	case protocol.Drop:
		t.drop()
	}
}

func (t *tenure) do(job protocol.Job, work func() error) {
	t.find(job, func(result *protocol.Result) { result.Err = work() })
}

// find does a job that gives more than an error.
func (t *tenure) find(job protocol.Job, work func(*protocol.Result)) {
	t.work.Go(func() {
		var result protocol.Result
		work(&result)
		t.done(job, result, func() {})
	})
}

// done hands a job's result to the machine, right after calling first.
func (t *tenure) done(job protocol.Job, result protocol.Result, first func()) {
	t.countJob(job.Kind, result.Err)
	t.step(func(now time.Time) {
		first()
		switch {
		case result.Err == nil || t.ctx.Err() != nil:
		case job.Kind.Vital():
			t.report(result.Err)
		case job.Kind != protocol.Collect && result.Err.Error() != t.setback:
			// A shard that gives no page has its own log line.
			t.setback = result.Err.Error()
			t.logger.Warn("cannot use Lockstep's own tables now; trying again", "error", result.Err)
		}
		t.machine.Done(now, job, result)
	})
}

func (t *tenure) lose(err error) {
	t.step(func(now time.Time) {
		if t.ctx.Err() == nil {
			t.report(err)
			t.machine.Lost(now, t.number, err)
		}
	})
}

func (t *tenure) connect() (err error) {
	intentTime := t.config.Limits.IntentTime
	t.server, err = shard.Open(t.ctx, shard.Options{
		Cluster: t.config.Name, Name: t.name, Log: t.log.ID, Config: t.config.Shards[t.name], LockWait: intentTime,
	})
	if err != nil {
		return err
	}
	t.step(func(time.Time) { t.primary = t.server.Addr })
	t.watcher.Server = t.server
	t.executor = &round.Executor{Server: t.server, IntentTime: intentTime, Began: t.began, IDs: &t.ids, Undoer: &t.undoer}
	t.work.Go(func() { <-t.ctx.Done(); t.server.Close() })
	return nil
}

func (t *tenure) execute(job protocol.Job) {
	if job.Attempt.Spec.Lane == events.SessionLane {
		t.seal(job)
		return
	}
	ctx, cancel := context.WithCancel(t.ctx)
	r := t.open(job.Attempt)
	if r.cancel = cancel; r.solo {
		t.watch(r.locker)
	}
	t.work.Go(func() {
		defer cancel()
		txn, vote, err := t.executor.Execute(ctx, job.Attempt)
		result := protocol.Result{Vote: vote, Err: err}
		t.done(job, result, func() { t.executed(job.Attempt.Round, txn, result) })
	})
}

// executed notes the end of an Execute, and what lock waits mean for its vote.
func (t *tenure) executed(id events.Round, txn *round.Transaction, result protocol.Result) {
	r, vote := t.rounds[id], result.Vote
	if result.Err == nil && r.solo {
		vote.Slow = !r.waited && time.Since(r.since) > timing.Sluggish+4*t.server.Lag()
		r.excuseTimeout(vote)
	}
	if r.txn, r.since = txn, (time.Time{}); result.Err != nil || vote.Stall != events.NoStall {
		t.forget(id)
	} else if txn != nil && vote.Wrote {
		t.noteVoted(id, txn.Written())
	}
}

// excuseTimeout lets an intent that was held up try again, since another's slowness is no reason to abort it.
// If it used most of its time itself, the try counts as wasted, so that work which never fits does end.
func (r *openRound) excuseTimeout(vote *events.Vote) {
	i := slices.IndexFunc(vote.Reports, timedOut)
	if i < 0 || r.heldUp == 0 {
		return
	}
	timeout := vote.Reports[i].Failure
	*vote = *round.Stall(events.StallBusy, events.NoSuspect)
	if 2*r.heldUp < r.looks {
		vote.Cause = timeout
	}
}

func timedOut(r events.Report) bool { return r.Failure != nil && r.Failure.Code == events.CodeTimeout }

func (t *tenure) open(attempt projector.Attempt) *openRound {
	r := &openRound{locker: &locker{party: attempt.Party()}, solo: attempt.Spec.Lane == events.SoloLane}
	t.rounds[attempt.Round], t.lockers[r.locker] = r, true
	return r
}

func (t *tenure) began(id events.Round, connection uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.rounds[id]
	r.connection, r.boundAt = connection, time.Now()
}

func (t *tenure) forget(id events.Round) {
	delete(t.lockers, t.rounds[id].locker)
	delete(t.rounds, id)
}
