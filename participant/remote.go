package participant

import (
	"context"
	"maps"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/relay"
	"github.com/lockstep/lockstep/internal/timing"
)

// remote stands in for a gateway in another process, whose calls come as frames.
type remote struct {
	session *session
	// pulled has what a frame has brought for the call that is under way.
	pulled chan []byte

	// The participant's lock guards these.
	heard time.Duration // by the tenure's leaseClock
	// seq is the last frame's, and replyTo is set until that is answered.
	seq     int
	replyTo string
	request []byte

	// result has the packets that have yet to be sent.
	result []byte
}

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
	t.work.Go(func() { every(t.ctx, timing.Stall, t.expire) })
	return nil
}

func (t *tenure) renew(lease *events.Lease) {
	t.step(func(time.Time) {
		for _, key := range lease.Keys {
			if s := t.sessions[key]; s != nil && s.remote != nil {
				s.remote.heard = t.leaseClock
			}
			if _, pinned := t.clients[key]; pinned {
				t.clients[key] = t.leaseClock
			}
		}
	})
}

// expire drops what a gateway that is gone has left.
func (t *tenure) expire() {
	t.step(func(time.Time) {
		t.leaseClock += timing.Stall
		for _, s := range t.sessions {
			if s.remote != nil && t.leaseClock-s.remote.heard >= timing.Lost {
				s.abandon()
			}
		}
		maps.DeleteFunc(t.clients, func(client events.Key, heard time.Duration) bool {
			expired := t.leaseClock-heard >= timing.Lost
			if expired {
				t.work.Go(func() { t.server.Leave(client) })
			}
			return expired
		})
	})
}

func (t *tenure) takeFrame(m *nats.Msg) {
	var frame events.Frame
	if eventlog.Receive(t.conn, m, &frame) != nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.sessions[frame.Key]
	if s == nil && frame.Seq == 0 && frame.Op <= events.OpCall {
		s = t.session(frame.Key)
		s.remote = &remote{session: s, seq: -1, pulled: make(chan []byte, 1)}
		s.gone = func() { s.remote.answer(&events.Answer{}) }
	}
	if s == nil || s.remote == nil || t.ctx.Err() != nil || !s.remote.take(&frame, m.Reply) {
		// The frame, an earlier one or its answer was lost, or the transaction has ended.
		t.reply(m.Reply, &events.Answer{Seq: frame.Seq})
	}
}

func (t *tenure) reply(subject string, answer *events.Answer) {
	if subject != "" {
		_ = t.conn.Publish(subject, events.Encode(answer)) // the gateway polls for what it misses
	}
}

// take reports whether a frame is in its place. The participant's lock is held.
func (r *remote) take(frame *events.Frame, replyTo string) bool {
	switch {
	case frame.Op == events.OpEnd:
		r.replyTo, r.seq = replyTo, frame.Seq
		r.session.abandon()
		return true
	case frame.Op == events.OpPoll:
		return r.replyTo != "" && r.seq == frame.Seq
	case r.replyTo != "" || r.seq+1 != frame.Seq:
		return false
	}
	r.replyTo, r.seq, r.heard = replyTo, frame.Seq, r.session.leaseClock
	r.request = append(r.request, frame.Data...)
	if frame.Op == events.OpPart {
		r.answer(&events.Answer{More: true})
		return true
	}
	request := r.request
	r.request = nil
	if frame.Op == events.OpPull {
		r.pulled <- request
	} else {
		r.session.busy = true
		r.session.work.Go(func() { r.serve(request) })
	}
	return true
}

// answer replies to the last frame. The participant's lock is held.
func (r *remote) answer(answer *events.Answer) {
	answer.Seq = r.seq
	r.session.reply(r.replyTo, answer)
	r.replyTo = ""
}

func (r *remote) serve(request []byte) {
	s, call, done := r.session, new(events.Call), events.Done{}
	if err := events.Decode(request, call); err != nil {
		done = s.giveUp(err)
	} else {
		s.mu.Lock()
		s.introduce(call)
		s.mu.Unlock()
		done = s.call(call, r)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if done.Pinned {
		s.clients[call.Client] = s.leaseClock
	}
	if done.Ended || s.ctx.Err() == nil {
		r.answer(&events.Answer{Data: string(r.result), Done: &done})
	}
	r.result = nil
	s.rest(&done)
}

// Write implements relay.Client. It waits whenever a frame is full, until the gateway has room.
func (r *remote) Write(kind relay.Kind, packet []byte) error {
	r.result = relay.AppendPacket(r.result, kind, packet)
	rest := r.result
	for ; len(rest) > events.MaxFrameBytes; rest = rest[events.MaxFrameBytes:] {
		if _, err := r.pull(&events.Answer{Data: string(rest[:events.MaxFrameBytes])}); err != nil {
			return err
		}
	}
	if len(rest) < len(r.result) {
		r.result = r.result[:copy(r.result, rest)]
	}
	return nil
}

// Variable implements relay.Client.
func (r *remote) Variable(name string) (string, error) {
	value, err := r.pull(&events.Answer{Variable: "@" + name})
	return string(value), err
}

// Upload implements relay.Client.
func (r *remote) Upload() ([]byte, error) {
	answer := &events.Answer{Data: string(r.result), Upload: true}
	r.result = nil
	return r.pull(answer)
}

func (r *remote) pull(answer *events.Answer) ([]byte, error) {
	answer.More = true
	r.session.step(func(time.Time) { r.answer(answer) })
	select {
	case data := <-r.pulled:
		return data, nil
	case <-r.session.ctx.Done():
		return nil, r.session.ctx.Err()
	}
}
