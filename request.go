package lockstep

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
)

const maxBackoff = timing.Silence / 2

// request sends the same bytes until an answer settles it. Every copy has the
// same reply subject, so a slow answer to an early copy counts.
type request struct {
	id string
	// refused is set if the request was not fit to send.
	refused *Cause

	ctx     context.Context
	inbox   *inbox
	subject string
	data    []byte
	replyTo string
	replies chan *nats.Msg

	attempts      int
	sentAt, dueAt time.Time
	obstacle      *Cause
	// ended is why no more copies can be sent.
	ended error
}

func unavailable(message string) *Cause {
	return &Cause{Code: events.CodeUnavailable, Message: message}
}

func (r *request) start(ctx context.Context, box *inbox, subject string, data []byte) {
	r.ctx, r.inbox, r.subject, r.data = ctx, box, subject, data
	r.replies = make(chan *nats.Msg, 2) // a reply that does not fit is asked for again
	if r.replyTo, r.ended = box.open(r.replies); r.ended == nil {
		r.send()
	}
}

func (r *request) send() {
	if r.ended = r.ctx.Err(); r.ended != nil {
		return
	}
	r.attempts++
	r.sentAt = time.Now()
	r.dueAt = r.sentAt.Add(timing.Silence)
	switch err := r.inbox.publish(r.subject, r.replyTo, r.data); {
	case errors.Is(err, ErrClosed), errors.Is(err, nats.ErrConnectionClosed), errors.Is(err, nats.ErrConnectionDraining),
		errors.Is(err, nats.ErrMaxPayload), errors.Is(err, nats.ErrBadSubject):
		r.ended = err
	case err != nil:
		r.backOff(unavailable(err.Error()))
	}
}

func (r *request) backOff(obstacle *Cause) {
	pause := min(timing.FirstRetry<<min(r.attempts-1, 10), maxBackoff)
	r.obstacle, r.dueAt = obstacle, r.sentAt.Add(pause/2+rand.N(pause/2))
}

// wait ends when judge finds no obstacle in a reply, or no more can be done.
func (r *request) wait(judge func(reply []byte) *Cause) error {
	if r.refused != nil {
		return &RejectedError{ID: r.id, Cause: *r.refused}
	}
	defer r.inbox.forget(r.replyTo)
	timer := time.NewTimer(timing.Silence)
	defer timer.Stop()
	for {
		reply := r.nextReply(timer)
		if reply == nil {
			return &PendingError{ID: r.id, Cause: *r.lastObstacle(), Err: r.ended}
		}
		if len(reply.Data) == 0 && reply.Header.Get("Status") == "503" {
			r.backOff(unavailable("nothing answers on " + r.subject + ": is Lockstep running, under this name?"))
		} else if obstacle := judge(reply.Data); obstacle != nil {
			r.backOff(obstacle)
		} else {
			return nil
		}
	}
}

// nextReply resends when that is due. It returns nil once the request has
// ended, but a reply that has arrived comes first.
func (r *request) nextReply(timer *time.Timer) *nats.Msg {
	for len(r.replies) == 0 {
		if r.ended != nil {
			return nil
		}
		timer.Reset(time.Until(r.dueAt))
		select {
		case reply := <-r.replies:
			return reply
		case <-timer.C:
			r.send()
		case <-r.ctx.Done():
			r.ended = r.ctx.Err()
		}
	}
	return <-r.replies
}

func (r *request) lastObstacle() *Cause {
	if r.obstacle == nil {
		return unavailable("no answer came in time")
	}
	return r.obstacle
}
