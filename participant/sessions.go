package participant

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/participant/protocol"
	"github.com/lockstep/lockstep/participant/round"
)

// takeSessions serves gateways until the tenure ends.
func (t *tenure) takeSessions() error {
	frames, err := t.conn.Subscribe(t.log.Name.Session(t.name, t.epoch), t.takeFrame)
	if err != nil {
		return err
	}
	context.AfterFunc(t.ctx, func() { _ = frames.Unsubscribe() })
	stop, err := eventlog.Listen(t.conn, t.log.Name.Leases(), t.renew)
	if err != nil {
		return err
	}
	context.AfterFunc(t.ctx, stop)
	t.work.Go(func() { every(t.ctx, events.LeaseInterval, t.expire) })
	return nil
}

func (t *tenure) renew(lease *events.Lease) {
	t.step(func(now time.Time) {
		for _, key := range lease.Keys {
			if s := t.sessions[key]; s != nil {
				s.heard = now
			}
		}
	})
}

// expire rolls back what a gateway that is gone has left.
func (t *tenure) expire() {
	t.step(func(now time.Time) {
		for _, s := range t.sessions {
			if now.Sub(s.heard) > events.LeaseTime {
				s.abandon()
			}
		}
	})
}

func (t *tenure) takeFrame(m *nats.Msg) {
	var frame events.Frame
	if eventlog.Receive(t.conn, m, &frame) != nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if frame.Seq == 0 && frame.Op <= events.OpCall {
		t.session(frame.Key)
	}
	switch s := t.sessions[frame.Key]; {
	case s == nil && frame.Seq == 0 && frame.Op == events.OpEnd:
		// A reader may end before its view is opened here, which would then hold a connection for a whole lease.
		t.session(frame.Key).departed = true
	case s == nil || t.ctx.Err() != nil:
	case frame.Op == events.OpEnd:
		s.replyTo, s.seq = m.Reply, frame.Seq
		s.abandon()
		return
	case frame.Op == events.OpPoll && s.replyTo != "" && s.seq == frame.Seq:
		return
	case frame.Op != events.OpPoll && s.replyTo == "" && s.seq+1 == frame.Seq:
		s.replyTo, s.seq, s.heard = m.Reply, frame.Seq, time.Now()
		s.take(&frame)
		return
	}
	// The frame, an earlier one or its answer was lost, or the transaction has ended.
	t.reply(m.Reply, &events.Answer{Seq: frame.Seq})
}

func (t *tenure) reply(subject string, answer *events.Answer) {
	if subject != "" {
		_ = t.conn.Publish(subject, events.Encode(answer)) // the gateway polls for what it misses
	}
}

// session gives a transaction's session, which is new if it had none.
func (t *tenure) session(key events.Key) *session {
	s := t.sessions[key]
	if s == nil {
		s = &session{tenure: t, key: key, seq: -1, heard: time.Now(), pulled: make(chan struct{}, 1), viewed: make(chan struct{})}
		s.ctx, s.cancel = context.WithCancel(t.ctx)
		t.sessions[key] = s
	}
	return s
}

// seal does the Execute job of an interactive transaction.
func (t *tenure) seal(job protocol.Job) {
	spec := job.Attempt.Spec
	s := t.sessions[spec.Transactions[0].Digest]
	if s == nil || s.busy || s.txn == nil {
		t.work.Go(func() { t.done(job, protocol.Result{Vote: round.Stall(events.StallBusy, events.NoSuspect)}, func() {}) })
		return
	}
	delete(t.sessions, s.key)
	s.cancel()
	r := &openRound{locker: &s.locker}
	t.rounds[job.Attempt.Round] = r
	t.work.Go(func() {
		txn, vote, err := s.txn.Seal(t.ctx, job.Attempt)
		result := protocol.Result{Vote: vote, LockedAt: s.lockedAt, Err: err}
		t.done(job, result, func() { t.executed(job.Attempt.Round, txn, result) })
	})
}

// openViews does an OpenViews job. A reader that gets no view here finds that out if it comes.
func (t *tenure) openViews(job protocol.Job) {
	var opening errgroup.Group
	for _, s := range t.readers(job.Readers) {
		opening.Go(func() error {
			txn, _ := t.executor.Begin(t.ctx, s.key, events.SnapshotRead, false)
			s.viewOpened(txn)
			return nil
		})
	}
	t.do(job, opening.Wait)
}

// readers gives the sessions of those that still want a view.
func (t *tenure) readers(keys []events.Key) (wanting []*session) {
	for _, key := range keys {
		if s := t.session(key); s.departed {
			s.abandon()
		} else {
			wanting = append(wanting, s)
		}
	}
	return wanting
}

// await waits for the machine's leave. If it gives nil for a Write, finish must be called.
func (t *tenure) await(ctx context.Context, ask func() protocol.Ticket) (protocol.Ticket, error) {
	granted := make(chan struct{})
	var ticket protocol.Ticket
	t.step(func(time.Time) {
		if t.ctx.Err() == nil {
			ticket = ask()
			t.asks[ticket] = granted
		}
	})
	select {
	case <-granted:
		return ticket, nil
	case <-ctx.Done():
		t.finish(ticket)
		return 0, ctx.Err()
	}
}

func (t *tenure) finish(ticket protocol.Ticket) {
	t.step(func(time.Time) { delete(t.asks, ticket); t.machine.Finish(ticket) })
}

// awaitDecisions waits until nothing that has been read so far can be undone.
func (t *tenure) awaitDecisions(ctx context.Context) error {
	_, err := t.await(ctx, func() protocol.Ticket { return t.machine.Ask(protocol.Show, t.machine.Stamp()) })
	return err
}
