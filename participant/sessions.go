package participant

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/participant/protocol"
	"github.com/lockstep/lockstep/participant/round"
)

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
	ctx, cancel := context.WithCancel(t.ctx)
	r := &openRound{locker: &s.locker, cancel: cancel}
	t.rounds[job.Attempt.Round] = r
	// Its outcome row may wait for a lock, and only the round's abort can end that.
	r.party = job.Attempt.Party()
	t.watch(r.locker)
	t.work.Go(func() {
		defer cancel()
		txn, vote, err := s.txn.Seal(ctx, job.Attempt)
		result := protocol.Result{Vote: vote, LockedAt: s.lockedAt, Err: err}
		t.done(job, result, func() { t.executed(job.Attempt.Round, txn, result) })
	})
}

// openViews does an OpenViews job. A reader that gets no view here finds that out if it comes.
func (t *tenure) openViews(job protocol.Job) {
	var opening errgroup.Group
	for _, key := range job.Readers {
		s := t.sessions[key]
		if s == nil || s.reserved == nil {
			continue
		}
		reserved := s.reserved
		s.reserved = nil
		opening.Go(func() error {
			if reserved.txn != nil && reserved.txn.OpenView(reserved.call) != nil {
				reserved.txn = nil
			}
			s.viewOpened(reserved.txn)
			return nil
		})
	}
	t.do(job, opening.Wait)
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
	case <-t.ctx.Done():
		return 0, errTenureEnded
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
