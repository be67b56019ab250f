// Package follow reads committed transactions from the log in the order of their
// decisions, for building read models. See docs/following.md.
package follow

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/projector"
)

// Batch is the transactions that one decision committed, in the order in which
// they ran. A batch with none only moves the cursor on, ahead of the log's trimming.
type Batch struct {
	Transactions []Transaction
	// Decided is when the decision was stored.
	Decided time.Time
	// Cursor resumes after this batch. Store it together with the batch's effects.
	Cursor Cursor
}

// Cursor is a place in a log. The zero Cursor is the oldest place that the log still has.
type Cursor struct {
	log               events.LogID
	checkpoint, after events.Position
}

// String gives the text that ParseCursor reads. It is empty for the zero Cursor.
func (c Cursor) String() string {
	if c == (Cursor{}) {
		return ""
	}
	return fmt.Sprintf("%x-%x-%x", uint64(c.log), uint64(c.checkpoint), uint64(c.after))
}

// ParseCursor reads what Cursor.String wrote.
func ParseCursor(text string) (c Cursor, err error) {
	if text == "" {
		return c, nil
	}
	if _, err := fmt.Sscanf(text, "%x-%x-%x", &c.log, &c.checkpoint, &c.after); err != nil || c.String() != text {
		return Cursor{}, fmt.Errorf("%.80q is not a cursor", text)
	}
	return c, nil
}

// Commits yields each batch after a cursor, once, and waits for more. It outlasts
// lost connections. It ends with ctx's error, with events.ErrHole if the log was
// trimmed past the cursor, with events.ErrReplaced if the cursor is of another log,
// or with events.ErrDamaged or events.ErrNewerFormat at a message that it cannot read.
func Commits(ctx context.Context, nc *nats.Conn, name events.Name, from Cursor) iter.Seq2[Batch, error] {
	return func(yield func(Batch, error) bool) {
		if err := commits(ctx, nc, name, from, func(b Batch) bool { return yield(b, nil) }); err != nil {
			yield(Batch{}, err)
		}
	}
}

func commits(ctx context.Context, nc *nats.Conn, name events.Name, from Cursor, yield func(Batch) bool) error {
	log, err := eventlog.Open(ctx, nc, name)
	if err != nil {
		return err
	}
	origin, err := from.origin(ctx, log)
	if err != nil {
		return err
	}
	state := projector.Restore(origin)
	for m, err := range log.Read(ctx, origin.Through+1, eventlog.Forever) {
		if err != nil {
			return err
		}
		var changes []projector.Change
		state.Apply(m, func(c projector.Change) {
			if (c.Kind == projector.Committed || c.Kind == projector.Checkpointed) && c.Record.Position > from.after {
				changes = append(changes, c)
			}
		})
		for _, c := range changes {
			batch := Batch{Decided: c.Record.Time, Cursor: Cursor{log.ID, state.CheckpointAt, c.Record.Position}}
			if batch.Transactions, err = committed(c.Group); err != nil {
				return err
			}
			if !yield(batch) {
				return nil
			}
		}
	}
	return nil
}

// origin finds a place to start from which no decision after the cursor is missed.
func (c Cursor) origin(ctx context.Context, log *eventlog.Log) (*events.Origin, error) {
	if c == (Cursor{}) {
		return log.Earliest(ctx)
	}
	extent, err := log.Extent(ctx)
	if err != nil {
		return nil, err
	}
	if c.log != log.ID || c.after.Seq() > extent.Last {
		return nil, fmt.Errorf("cursor %s: %w", c, events.ErrReplaced)
	}
	origin, err := log.OriginAt(ctx, c.checkpoint)
	if errors.Is(err, events.ErrHole) || err == nil && origin.Through+1 < extent.First {
		origin, err = log.Earliest(ctx)
	}
	if err == nil && origin.Through >= c.after.Seq() {
		return nil, fmt.Errorf("%w: it was trimmed past cursor %s", events.ErrHole, c)
	}
	return origin, err
}
