package participant

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/lockstep/lockstep/events"
)

const (
	checkInterval = 250 * time.Millisecond
	// lookupWorkers is how many connections answer status requests.
	lookupWorkers = 2
)

// watchServer ends the tenure of a server that died, hangs or was demoted while idle.
func (t *tenure) watchServer() {
	every(t.ctx, checkInterval, func() {
		if err := t.server.Check(); err != nil {
			t.lose(err)
		}
	})
}

// answerLookups is called only once the shard is in line with the log, so that a
// missing row means that the id has no outcome here.
func (t *tenure) answerLookups() error {
	for range lookupWorkers {
		sub, err := t.conn.QueueSubscribe(t.log.Name.Lookup(t.name), "owner", t.lookUp)
		if err != nil {
			return err
		}
		context.AfterFunc(t.ctx, func() { _ = sub.Unsubscribe() })
	}
	return nil
}

// lookUp answers with an empty message if it cannot tell.
func (t *tenure) lookUp(request *nats.Msg) {
	var reply []byte
	if id := string(request.Data); events.ValidID(id) {
		if found, err := t.server.Lookup(t.ctx, id); err == nil && t.awaitDecisions(t.ctx) == nil {
			reply = events.Encode(&events.LookupReply{Epoch: t.epoch, Stored: found[id]})
		}
	}
	_ = request.Respond(reply) // the coordinator gives up by itself
}

func (t *tenure) pruneOutcomes() {
	retention := t.config.Retention.Outcomes
	every(t.ctx, min(max(retention/10, time.Second), 10*time.Second), func() {
		if err := t.server.PruneOutcomes(t.ctx, time.Now().Add(-retention)); err != nil {
			t.logger.Debug("cannot prune outcomes now", "error", err)
		}
	})
}
