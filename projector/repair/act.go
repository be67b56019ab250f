package repair

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/projector"
)

// Current folds the log up to its last message.
func Current(ctx context.Context, log *eventlog.Log) (*projector.State, error) {
	feed, err := log.NewFeed(ctx)
	if err != nil {
		return nil, err
	}
	state := projector.Restore(feed.Origin)
	for m, err := range log.Read(ctx, state.Seq+1, feed.Head) {
		if err != nil {
			return nil, err
		}
		state.Apply(m, func(projector.Change) {})
	}
	return state, nil
}

// Await follows the log from its current state until done says so.
func Await(ctx context.Context, log *eventlog.Log, done func(*projector.State) (bool, error)) error {
	state, err := Current(ctx, log)
	if err != nil {
		return err
	}
	if ok, err := done(state); ok || err != nil {
		return err
	}
	for m, err := range log.Read(ctx, state.Seq+1, eventlog.Forever) {
		if err != nil {
			return err
		}
		state.Apply(m, func(projector.Change) {})
		if ok, err := done(state); ok || err != nil {
			return err
		}
	}
	return nil
}

// act appends the event that the current state calls for, and reads it back.
func act(ctx context.Context, log *eventlog.Log, note events.Note, choose func(*projector.State) (events.Event, error)) (events.Position, error) {
	if len(note.By)+len(note.Reason) > maxNote {
		return 0, refuse("the reason is longer than %d bytes", maxNote)
	}
	state, err := Current(ctx, log)
	if err != nil {
		return 0, err
	}
	event, err := choose(state)
	if err != nil {
		return 0, err
	}
	appender := log.NewAppender(slog.New(slog.DiscardHandler))
	appender.Append(event)
	appender.Close()
	appender.Run(ctx)
	for m, err := range log.Read(ctx, state.Seq+1, eventlog.Forever) {
		if err != nil {
			return 0, fmt.Errorf("cannot tell whether the log has taken it: %w", err)
		}
		var at events.Position
		state.Apply(m, func(c projector.Change) { at = c.Record.Position })
		if m.Writer == appender.ID && at != 0 {
			return at, nil
		} else if m.Writer == appender.ID {
			break
		}
	}
	return 0, refuse("things have changed meanwhile; look again")
}
