package repair

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/projector"
)

// Cursor is a fold that moves on only when asked. Steps that transactions wait
// for share one, as a new one starts from the last checkpoint.
type Cursor struct {
	*projector.State
	log *eventlog.Log
}

// Current folds the log up to its last message.
func Current(ctx context.Context, log *eventlog.Log) (*Cursor, error) {
	feed, err := log.NewFeed(ctx)
	if err != nil {
		return nil, err
	}
	c := &Cursor{projector.Restore(feed.Origin), log}
	return c, c.Await(ctx, func() (bool, error) { return c.Seq >= feed.Head, nil })
}

// Await follows the log until done says so.
func (c *Cursor) Await(ctx context.Context, done func() (bool, error)) error {
	if ok, err := done(); ok || err != nil {
		return err
	}
	for m, err := range c.log.Read(ctx, c.Seq+1, eventlog.Forever) {
		if err != nil {
			return err
		}
		c.Apply(m, func(projector.Change) {})
		if ok, err := done(); ok || err != nil {
			return err
		}
	}
	return nil
}

// Append logs an event, reads it back, and gives its position. It is refused if the event does not count.
func (c *Cursor) Append(ctx context.Context, event events.Event) (at events.Position, _ error) {
	if size := events.EncodedSize(event); size > events.MaxEventBytes {
		return 0, refuse("that takes %d bytes, and the log takes %d at once; do it in parts", size, events.MaxEventBytes)
	}
	appender := c.log.NewAppender(slog.New(slog.DiscardHandler))
	appender.Append(event)
	appender.Close()
	appender.Run(ctx)
	for m, err := range c.log.Read(ctx, c.Seq+1, eventlog.Forever) {
		if err != nil {
			return 0, fmt.Errorf("cannot tell whether the log has taken it: %w", err)
		}
		at = 0
		if c.Apply(m, func(change projector.Change) { at = change.Record.Position }); m.Writer == appender.ID {
			break
		}
	}
	if at == 0 {
		return 0, refuse("things have changed meanwhile; look again")
	}
	return at, nil
}

// act appends the event that the current state calls for.
func act(ctx context.Context, log *eventlog.Log, note events.Note, choose func(*projector.State) (events.Event, error)) (events.Position, error) {
	if len(note.By)+len(note.Reason) > maxNote {
		return 0, refuse("the reason is longer than %d bytes", maxNote)
	}
	c, err := Current(ctx, log)
	if err != nil {
		return 0, err
	}
	event, err := choose(c.State)
	if err != nil {
		return 0, err
	}
	return c.Append(ctx, event)
}
