package coordinator

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/lockstep/lockstep/coordinator/protocol"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/timing"
)

// maxRejections bounds the memory of NATS, which has a subject for each. The oldest then go.
const maxRejections = 1_000_000

// A rejection uses up no id, so no shard has a row for it. But the publisher of
// a queued intent may not be listening, and can only ask for its status. So a
// stream keeps each such id's latest rejection, which any outcome outranks.

func (c *Coordinator) openRejections(ctx context.Context, js jetstream.JetStream) error {
	want := jetstream.StreamConfig{
		Name:              c.log.Name.RejectionStream(),
		Description:       "Why published intents were rejected.",
		Subjects:          []string{c.log.Name.Rejection("*")},
		Replicas:          c.config.NATS.Replicas,
		MaxAge:            c.config.Retention.Outcomes,
		MaxMsgs:           maxRejections,
		MaxMsgsPerSubject: 1,
		MaxBytes:          c.config.NATS.MaxLogBytes / 64,
	}
	stream, err := eventlog.Ask(ctx, c.conn, func(ctx context.Context, _ bool) (jetstream.Stream, error) { return js.Stream(ctx, want.Name) })
	if err == nil && !slices.Equal(stream.CachedInfo().Config.Subjects, want.Subjects) {
		return &eventlog.UnsafeError{Stream: want.Name, Problem: eventlog.Foreign}
	}
	if err == nil {
		want.Replicas = max(want.Replicas, stream.CachedInfo().Config.Replicas)
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) || err == nil && !sameLimits(stream.CachedInfo().Config, want) {
		stream, err = js.CreateOrUpdateStream(ctx, want)
	}
	if err != nil {
		return fmt.Errorf("stream %s: %w", want.Name, err)
	}
	c.rejections.Store(&rejections{js: js, stream: stream})
	return nil
}

func sameLimits(have, want jetstream.StreamConfig) bool {
	return have.Replicas == want.Replicas && have.MaxAge == want.MaxAge && have.MaxMsgs == want.MaxMsgs &&
		have.MaxMsgsPerSubject == want.MaxMsgsPerSubject && max(have.MaxBytes, 0) == want.MaxBytes
}

// rejections is the open stream.
type rejections struct {
	js     jetstream.JetStream
	stream jetstream.Stream
}

// mustBeKept reports whether nothing else would tell an outcome later.
func mustBeKept(outcome *events.Outcome, callers []protocol.Caller) bool {
	return outcome.State == events.StateRejected && outcome.Error.Code != events.CodeIDReused &&
		events.ValidID(outcome.ID) && slices.ContainsFunc(callers, func(c protocol.Caller) bool { return c.Queued })
}

// reject stores a rejection before anyone hears of it. If it cannot, the intent stays queued.
func (c *Coordinator) reject(outcome events.Outcome, callers []protocol.Caller) {
	c.errand(outcome.ID, callers, timing.Heal, func(ctx context.Context) {
		_, err := c.rejections.Load().js.Publish(ctx, c.log.Name.Rejection(outcome.ID), events.EncodeOutcome(&outcome))
		if err != nil {
			outcome = pending(outcome.ID, events.CodeUnavailable, "cannot store the intent's rejection: "+err.Error())
		}
		c.announceOutcome(&outcome, callers)
	})
}

// rejectionOf gives the stored rejection of an id that has no outcome, or else says that it is unknown.
func (c *Coordinator) rejectionOf(ctx context.Context, id string) events.Outcome {
	open := c.rejections.Load()
	if open == nil {
		return pending(id, events.CodeUnavailable, "the coordinator is starting")
	}
	stored, err := open.stream.GetLastMsgForSubject(ctx, c.log.Name.Rejection(id))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return events.Outcome{ID: id, State: events.StateUnknown}
	}
	var outcome events.Outcome
	if err == nil {
		outcome, err = events.DecodeOutcome(stored.Data)
	}
	if err != nil {
		return pending(id, events.CodeUnavailable, "cannot tell whether the id was rejected: "+err.Error())
	}
	return outcome
}
