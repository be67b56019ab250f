package participant

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/participant/protocol"
)

// lookupWorkers is how many connections answer status requests.
const lookupWorkers = 2

// answerForOutcomes is called only once the shard is in line with the log, so
// that a missing row means that the id has no outcome here.
func (t *tenure) answerForOutcomes() error {
	for range lookupWorkers {
		if err := t.answer(t.log.Name.Lookup(t.name), t.lookUp); err != nil {
			return err
		}
	}
	return t.answer(t.log.Name.Pages(t.name), t.page)
}

// answer serves a subject until the tenure ends. An empty reply says that the shard cannot tell.
func (t *tenure) answer(subject string, reply func(request *nats.Msg) []byte) error {
	sub, err := t.conn.QueueSubscribe(subject, "owner", func(m *nats.Msg) {
		_ = m.Respond(reply(m)) // the other side gives up by itself
	})
	if err == nil {
		context.AfterFunc(t.ctx, func() { _ = sub.Unsubscribe() })
	}
	return err
}

func (t *tenure) lookUp(request *nats.Msg) []byte {
	id := string(request.Data)
	if !events.ValidID(id) {
		return events.EncodeRefusal(errors.New("a look-up takes an id"))
	}
	// Memory comes first, as an outcome moves from there to the table.
	reply := events.LookupReply{Epoch: t.epoch}
	t.step(func(time.Time) { reply.Stored = t.machine.Remembers(id) })
	if reply.Stored == nil {
		found, err := t.server.Lookup(t.ctx, id)
		if err != nil || t.awaitDecisions(t.ctx) != nil {
			return nil
		}
		reply.Stored = found[id]
	}
	return events.Encode(&reply)
}

func (t *tenure) page(m *nats.Msg) []byte {
	var request events.PageRequest
	if eventlog.Receive(t.conn, m, &request) != nil {
		return nil
	}
	var holds bool
	t.step(func(time.Time) { holds = t.ctx.Err() == nil && t.machine.Holds(request.Through) })
	if !holds {
		return nil
	}
	page, err := t.server.Page(t.ctx, &request, t.expiry())
	if err != nil || t.awaitDecisions(t.ctx) != nil {
		return nil
	}
	return events.Encode(page)
}

// collect does a Collect job.
func (t *tenure) collect(job protocol.Job) (next string, err error) {
	// A row that has expired would keep out that of its id's next use.
	if job.Page.After == "" {
		if err := t.prune(0); err != nil {
			return "", err
		}
	}
	ctx, cancel := context.WithTimeout(t.ctx, timing.Answer)
	defer cancel()
	reply, err := t.conn.RequestWithContext(ctx, t.log.Name.Pages(job.Source), events.Encode(job.Page))
	if err != nil {
		return "", err
	}
	var page events.Page
	if err := eventlog.Receive(t.conn, reply, &page); err != nil {
		return "", err
	}
	return page.Next, t.server.StorePage(t.ctx, &page)
}

// expiry is the time before which outcomes are forgotten.
func (t *tenure) expiry() time.Time { return time.Now().Add(-t.config.Retention.Outcomes) }

// prune walks the outcome table once. After each page it rests for a multiple of the time that the page took.
func (t *tenure) prune(rest time.Duration) error {
	for after := ""; ; {
		began := time.Now()
		next, err := t.server.PruneOutcomes(t.ctx, after, t.expiry())
		if err != nil || next == "" {
			return err
		}
		after = next
		wait(t.ctx, rest*time.Since(began))
	}
}

// pruneOutcomes starts with a walk, as a tenure may be shorter than the time between two.
func (t *tenure) pruneOutcomes() {
	const rest = 4
	walk := func() {
		if err := t.prune(rest); err != nil {
			t.logger.Debug("cannot prune outcomes now", "error", err)
		}
	}
	walk()
	every(t.ctx, max(t.config.Retention.Outcomes/10, timing.Fresh), walk)
}
