package participant

import (
	"context"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/participant/protocol"
	"github.com/lockstep/lockstep/participant/round"
	"github.com/lockstep/lockstep/participant/shard"
)

// maxSolos bounds the connections that slow intents hold on one shard.
const maxSolos = 64

// tenure is one attempt to own the shard, with all its connections.
type tenure struct {
	*Participant
	number int
	ctx    context.Context
	drop   context.CancelFunc
	// These are set once Connect is done.
	server   *shard.Server
	executor *round.Executor
	// epoch is set once Recover begins.
	epoch events.Position

	// The participant's lock guards these.
	rounds map[events.Round]*openRound
	solos  int
	// watching says that lock waits are being read.
	watching bool
}

// openRound is a round from its Execute or replay to its end.
type openRound struct {
	cancel     context.CancelFunc
	connection uint64
	// patient says that the round is running, and may wait long for a lock.
	patient bool
	solo    bool
	txn     *round.Transaction
}

// start begins a job. The participant's lock is held.
func (p *Participant) start(job protocol.Job) {
	if job.Kind == protocol.Connect {
		p.tenure = &tenure{Participant: p, number: job.Tenure, rounds: map[events.Round]*openRound{}}
		p.tenure.ctx, p.tenure.drop = context.WithCancel(p.life)
	}
	t, r := p.tenure, p.tenure.rounds[job.Attempt.Round]
	switch job.Kind {
	case protocol.Connect:
		t.do(job, func() error { return t.connect(job.Floor) })
	case protocol.Recover:
		p.work.Go(func() { t.recover(job) })
	case protocol.Execute:
		t.execute(job)
	case protocol.Cancel:
		r.cancel()
	case protocol.Ping:
		t.do(job, r.txn.Ping)
	case protocol.Prepare:
		t.do(job, r.txn.Prepare)
	case protocol.Commit:
		t.forget(job.Attempt.Round)
		t.do(job, r.txn.Commit)
	case protocol.Rollback:
		t.forget(job.Attempt.Round)
		t.do(job, r.txn.Rollback)
	case protocol.RaiseFloor:
		t.do(job, func() error { return t.server.RaiseFloor(t.ctx, *job.Floor) })
	case protocol.Drop:
		t.drop()
	}
}

func (t *tenure) do(job protocol.Job, work func() error) {
	t.work.Go(func() { t.done(job, protocol.Result{Err: work()}, func() {}) })
}

// done hands a job's result to the machine, right after calling first.
func (t *tenure) done(job protocol.Job, result protocol.Result, first func()) {
	t.step(func(now time.Time) {
		if first(); result.Err != nil && job.Kind != protocol.RaiseFloor && t.ctx.Err() == nil {
			t.report(result.Err)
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

func (t *tenure) connect(floor *protocol.Floor) (err error) {
	intentTime := t.config.Limits.IntentTime
	t.server, err = shard.Open(t.ctx, shard.Options{
		Cluster: t.config.Name, Name: t.name, Log: t.log.ID, Config: t.config.Shards[t.name], LockWait: intentTime,
	}, floor)
	if err != nil {
		return err
	}
	t.executor = &round.Executor{Server: t.server, IntentTime: intentTime, Began: t.began}
	t.work.Go(func() { <-t.ctx.Done(); t.server.Close() })
	return nil
}

func (t *tenure) execute(job protocol.Job) {
	id, solo := job.Attempt.Round, job.Attempt.Spec.Lane == events.SoloLane
	ctx, cancel := context.WithCancel(t.ctx)
	r := &openRound{cancel: cancel, solo: solo, patient: solo}
	t.open(id, r)
	crowded := solo && t.solos > maxSolos
	t.work.Go(func() {
		defer cancel()
		var txn *round.Transaction
		result := protocol.Result{Vote: round.Stall(events.StallBusy, events.NoSuspect)}
		if !crowded {
			txn, result.Vote, result.Err = t.executor.Execute(ctx, job.Attempt)
		}
		t.done(job, result, func() {
			if r.txn, r.patient = txn, false; result.Err != nil || result.Vote.Stall != events.NoStall {
				t.forget(id)
			}
		})
	})
}

func (t *tenure) open(id events.Round, r *openRound) {
	if t.rounds[id] = r; r.solo {
		t.solos++
	}
	if r.patient && !t.watching {
		t.watching = true
		t.work.Go(t.watchWaits)
	}
}

func (t *tenure) began(id events.Round, connection uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rounds[id].connection = connection
}

func (t *tenure) forget(id events.Round) {
	if t.rounds[id].solo {
		t.solos--
	}
	delete(t.rounds, id)
}
