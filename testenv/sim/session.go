package sim

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/participant/protocol"
)

// session is an interactive transaction's life on a shard, up to its commit or its round.
type session struct {
	*tenure
	locker
	client *dialogue
	heard  time.Duration
	// runner is the call that is under way, which ended interrupts unless it is committing.
	runner            *task
	ended, committing bool

	lockedAt protocol.Stamp
	redo     []byte
	// lastLock is for the oracle.
	lastLock int
	view     *disk
	viewed   bell
}

func (t *tenure) find(key events.Key) *session {
	if i := slices.IndexFunc(t.open, func(s *session) bool { return s.client.key() == key }); i >= 0 {
		return t.open[i]
	}
	return nil
}

// admit gives a transaction's session, which is new if it had none.
func (t *tenure) admit(d *dialogue) *session {
	if s := t.find(d.key()); s != nil {
		return s
	}
	s := &session{tenure: t, locker: locker{party: d.party}, client: d, heard: t.now}
	t.open = append(t.open, s)
	t.every(timing.Stall, func() bool {
		if !s.ended && t.now-s.heard > timing.Lost {
			t.took(leaseExpired, t.name)
			t.abandon(d.key())
		}
		return !s.ended
	})
	return s
}

func (t *tenure) renew(key events.Key) {
	if s := t.find(key); s != nil {
		s.heard = t.now
	}
}

func (s *session) forget() {
	s.ended, s.open = true, slices.DeleteFunc(s.open, func(other *session) bool { return other == s })
}

func (t *tenure) abandon(key events.Key) {
	s := t.find(key)
	if s == nil || s.committing {
		return
	}
	if s.forget(); s.runner != nil {
		s.runner.wake(s.runner.turn, 0, errGone)
	} else if s.conn != nil {
		t.after(t.latency(), s.conn.kill)
	}
}

// serve does a gateway's call. Any error ends the transaction.
func (t *tenure) serve(d *dialogue, first bool, work func(*session, *task) error, reply func(error)) {
	if !t.serving || t.dropped || !first && t.find(d.key()) == nil {
		reply(errForgotten)
		return
	}
	s := t.admit(d)
	t.spawn(func(k *task) {
		err := errForgotten
		if s.runner, s.heard = k, t.now; !s.ended {
			err = work(s, k)
		}
		if s.runner, s.patient = nil, false; t.over {
			return
		}
		if err != nil || s.ended {
			if s.forget(); s.conn != nil {
				s.conn.kill()
			}
		}
		reply(err)
	})
}

func (s *session) statement(k *task, st *events.Statement) (err error) {
	if s.conn == nil {
		if s.conn, err = s.session(k); err != nil {
			return err
		}
	}
	s.patient = true
	s.watchWaits()
	var result events.Result
	var author *change
	op, conn := parse(st), s.conn
	err = k.ask(conn, query{takes: op.takes(), deadline: forever, do: func() (err error) {
		if conn.txn == nil {
			conn.txn = s.server.begin(newChange(events.Branch{Key: s.client.key()}))
		}
		result, err = s.server.execute(conn.txn, op)
		author, s.lastLock = s.server.authors[op.key], s.oracle.tick()
		return err
	}})
	if err != nil {
		return err
	}
	if op.writes() {
		s.redo = events.AppendStep(s.redo, stepOf(st, result))
	}
	s.lockedAt = s.machine.Stamp()
	if _, err = s.await(k, protocol.Show); err == nil {
		s.oracle.shown(s.client, author)
		s.client.results = append(s.client.results, result)
	}
	return err
}

func stepOf(st *events.Statement, result events.Result) *events.Step {
	return &events.Step{SQL: st.SQL, Args: st.Args, Affected: result.RowsAffected, InsertID: result.LastInsertID}
}

// await waits for the machine's leave. If it gives nil for a Write, finish must be called.
func (s *session) await(k *task, kind protocol.AskKind) (protocol.Ticket, error) {
	if s.dropped || s.ended {
		return 0, errGone
	}
	ticket := s.machine.Ask(kind, s.lockedAt)
	s.asks[ticket] = new(bell)
	s.later(0, s.act)
	err := s.asks[ticket].wait(k, forever)
	if err != nil && !s.over {
		s.finish(ticket)
	}
	return ticket, err
}

func (t *tenure) finish(ticket protocol.Ticket) {
	delete(t.asks, ticket)
	t.machine.Finish(ticket)
	t.act()
}

// commit commits directly.
func (s *session) commit(k *task) error {
	kind := protocol.Release
	if s.redo != nil {
		kind = protocol.Write
	}
	if k.exec(s.conn, func() error { return nil }) != nil {
		return errForgotten
	}
	ticket, err := s.await(k, kind)
	if err != nil {
		return errForgotten
	}
	s.committing = true
	defer s.forget()
	if kind == protocol.Release {
		s.oracle.released(s.server, s.client, s.lastLock)
		return nil
	}
	err = s.tallied(k, ticket)
	if s.conn.kill(); !s.over {
		s.finish(ticket)
	}
	return err
}

func (s *session) tallied(k *task, ticket protocol.Ticket) error {
	tally, current := s.machine.Tally(ticket)
	if !current {
		return errGone
	}
	work := s.conn.txn.change
	work.tally = tally
	err := s.durably(k, s.conn, func(txn *transaction) {
		s.server.commit(txn)
		if s.strikes(serverSwapped, s.name) {
			s.after(s.between(0, 2*ms), func() { swap(s.cluster, s.participant) })
		}
	})
	if err != nil {
		return err
	}
	acknowledged := s.machine.Acknowledge(ticket)
	if !acknowledged {
		return errGone
	}
	s.oracle.acknowledgedDirectly(s.participant, work)
	return nil
}

// seal does the Execute job of an interactive transaction.
func (t *tenure) seal(job protocol.Job) {
	spec := job.Attempt.Spec
	s := t.find(spec.Transactions[0].Digest)
	if s == nil || s.runner != nil {
		t.do(job, func(*task) protocol.Result { return protocol.Result{Vote: stall(events.StallBusy, events.NoSuspect)} })
		return
	}
	s.forget()
	r := t.newRound(job.Attempt, nil)
	r.locker, r.wrote, r.deadline = s.locker, r.wrote || s.redo != nil, t.now+3*time.Second
	r.conn.txn.setRound(job.Attempt, r.wrote)
	t.do(job, func(k *task) (result protocol.Result) {
		result = r.execute(k)
		result.LockedAt = s.lockedAt
		if result.Err == nil && result.Vote.Stall == events.NoStall {
			result.Vote.Redo = string(s.redo)
		}
		return result
	})
}

// repeat runs the writes of an interactive transaction again.
func (r *round) repeat(k *task) error {
	for step, err := range r.redo.Steps() {
		if err != nil {
			return err
		}
		r.took(stepReplayed, r.name)
		st, txn := events.Statement{SQL: step.SQL, Args: step.Args}, r.conn.txn
		var result events.Result
		err = k.ask(r.conn, query{deadline: forever, do: func() (err error) {
			result, err = r.server.execute(txn, parse(&st))
			return err
		}})
		if err != nil {
			return err
		}
		if stepOf(&st, result).Counts != step.Counts {
			return r.mismatch(r.attempt.Spec.Transactions[0].ID)
		}
	}
	return nil
}

func (t *tenure) openViews(k *task, readers []events.Key) error {
	for _, key := range readers {
		s := t.admit(t.dialogue(key))
		// A reader that gets no view finds that out if it comes.
		err := t.chore(k, func() error {
			s.view = &disk{rows: t.server.rows, applied: maps.Clone(t.server.applied)}
			return nil
		})
		if errors.Is(err, errOver) {
			return err
		}
		s.viewed.ring()
	}
	return nil
}

func (s *session) look(k *task, into **disk) error {
	if s.view == nil {
		_ = s.viewed.wait(k, time.Second) // the view says how that went
	}
	if *into = s.view; s.view == nil {
		return errForgotten
	}
	return nil
}

func (t *tenure) mark(k *task, d *events.Direct) error {
	s := t.server
	t.oracle.owners[t.epoch] = t.process
	return t.chore(k, func() error {
		if s.epoch == t.epoch {
			s.write(func(on *disk) { on.mark = d.Mark })
		}
		return nil
	})
}
