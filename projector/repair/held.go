package repair

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/projector"
)

// WhileHeld is Holding, with the work done once the hold is in force.
func (c *Cursor) WhileHeld(ctx context.Context, b events.Barrier, wait time.Duration, work func() error) error {
	return c.Holding(ctx, b, func() error {
		if err := c.AwaitInForce(ctx, b.Shard, b.Tables, wait); err != nil {
			return err
		}
		return work()
	})
}

// orWholeShard gives the names that a barrier on some tables has in the shard's state.
func orWholeShard(tables []string) []string {
	if len(tables) == 0 {
		return []string{""}
	}
	return tables
}

// Holding holds a barrier's tables, does some work, and lifts the hold even if
// ctx ends. It leaves the barriers of others as they are, and adopts those with
// its own reason, which a run that was killed has left.
func (c *Cursor) Holding(ctx context.Context, b events.Barrier, work func() error) (err error) {
	if err := checkBarrier(c.State, &b); err != nil {
		return err
	}
	standing := c.Shard(b.Shard).Barriers
	taken := func(table string) bool {
		i := projector.FindBarrier(standing, table)
		return i >= 0 && standing[i].Reason != b.Reason
	}
	if slices.ContainsFunc(orWholeShard(b.Tables), func(table string) bool { return !taken(table) }) {
		b.Tables, b.Mode = slices.DeleteFunc(slices.Clone(b.Tables), taken), events.Hold
		if b.Lifts, err = c.setSurely(ctx, b); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, c.lift(ctx, b)) }()
	}
	return work()
}

func (c *Cursor) setSurely(ctx context.Context, b events.Barrier) (events.Position, error) {
	// An interruption must not cut these appends short.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timing.Heal)
	defer cancel()
	return c.Append(ctx, &b)
}

func (c *Cursor) lift(ctx context.Context, b events.Barrier) error {
	b.Mode = events.Allow
	if _, err := c.setSurely(ctx, b); err != nil {
		return fmt.Errorf("the hold may still stand; lift it with `lockstep tables allow`: %w", err)
	}
	return nil
}

// AwaitInForce waits until the barriers on some tables are in force. With none, for the
// whole shard, it also waits until the log knows that direct commits have ended.
func (c *Cursor) AwaitInForce(ctx context.Context, name string, tables []string, wait time.Duration) error {
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	err := c.Await(waiting, func() (bool, error) {
		shard, done := c.Shard(name), true
		for _, table := range orWholeShard(tables) {
			i := projector.FindBarrier(shard.Barriers, table)
			if i < 0 {
				return false, errors.New("someone else has lifted the barrier")
			}
			done = done && shard.Barriers[i].InForce && (table != "" || shard.Direct == nil || !shard.Direct.Open)
		}
		return done, nil
	})
	if err != nil && waiting.Err() != nil && ctx.Err() == nil {
		return fmt.Errorf("the barrier is not in force after %s: a transaction on its tables is still open, or shard %s is not served; see `lockstep status`", wait, name)
	}
	return err
}
