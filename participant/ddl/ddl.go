// Package ddl changes a shard's schema while no transaction touches the tables concerned.
package ddl

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/projector/repair"
)

var errUnknown = errors.New("the statement may or may not have taken effect, so look at the schema")

// Run holds a statement's tables, has the shard's participant run it, and allows
// them again. Wait bounds the time until the hold is in force. If the server
// refuses the statement, the error is an *events.Condition.
func Run(ctx context.Context, nc *nats.Conn, log *eventlog.Log, shard, sql string, wait time.Duration, note events.Note) error {
	tables, err := Tables(sql)
	if err != nil {
		return fmt.Errorf("%w: %w", repair.ErrRefused, err)
	}
	state, err := repair.Current(ctx, log)
	if err != nil {
		return err
	}
	return state.WhileHeld(ctx, events.Barrier{Shard: shard, Tables: tables, Note: note}, wait, func() error {
		c := &call{nc: nc, name: log.Name, subject: log.Name.Session(shard, state.Shard(shard).Epoch), inbox: nc.NewInbox()}
		rand.Read(c.key[:])
		now := time.Now().UnixMicro()
		return c.run(ctx, &events.Call{Kind: events.CallDDL, Began: now, Sketch: events.Sketch{Writes: tables}, SQL: sql, Protocol: events.ViaText})
	})
}

// call speaks to a shard's owner as a gateway does. It runs there, so that the next owner's fence ends it.
type call struct {
	nc             *nats.Conn
	name           events.Name
	subject, inbox string
	key            events.Key
}

func (c *call) run(ctx context.Context, request *events.Call) error {
	answers, err := c.nc.SubscribeSync(c.inbox)
	if err != nil {
		return err
	}
	defer answers.Unsubscribe() //nolint:errcheck // It fails only if the connection is closed.
	if err := c.send(0, events.OpCall, string(events.Encode(request))); err != nil {
		return err
	}
	for ctx.Err() == nil {
		reply, err := answers.NextMsg(timing.Stall)
		if err == nil {
			return result(reply.Data)
		}
		if !errors.Is(err, nats.ErrTimeout) {
			return fmt.Errorf("the shard's participant is gone (%w); %w", err, errUnknown)
		}
		// Others follow these.
		_ = c.nc.Publish(c.name.Leases(), events.Encode(&events.Lease{Keys: []events.Key{c.key}}))
		_ = c.send(0, events.OpPoll, "")
	}
	_ = c.send(1, events.OpEnd, "") // if it is lost, the lease runs out
	return fmt.Errorf("interrupted; %w", errUnknown)
}

func (c *call) send(seq int, op events.Op, data string) error {
	return c.nc.PublishRequest(c.subject, c.inbox, events.Encode(&events.Frame{Key: c.key, Seq: seq, Op: op, Data: data}))
}

func result(reply []byte) error {
	var answer events.Answer
	switch err := events.Decode(reply, &answer); {
	case err != nil:
		return fmt.Errorf("the shard's participant gave no result: %w; %w", err, errUnknown)
	case answer.Done == nil:
		return fmt.Errorf("the shard's participant gave no result; %w", errUnknown)
	case answer.Done.Error == nil:
		return nil
	case answer.Done.Error.Errno == events.ErrnoRetry, answer.Done.Error.Errno == events.ErrnoUnknown:
		return fmt.Errorf("%s; %w", answer.Done.Error.Message, errUnknown)
	}
	return answer.Done.Error
}
