// Package binlogcheck proves from the shards' binlogs that they match the log.
// It shares no decision logic with the engine.
package binlogcheck

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/internal/timing"
)

// Options adjusts Run. The zero value checks all that there is now.
type Options struct {
	// History is the path of a file of Answers, which is read when the check ends.
	History string
	// Follow goes on checking until the context ends, and then reports.
	Follow bool
	// SkipLiveRows leaves out the scan of the tables that groups wrote.
	SkipLiveRows bool
	// Progress, if set, is called about once a second.
	Progress func(Progress)
	// Found, if set, is called with each listed violation as it is found.
	Found func(Violation)
}

// Progress says how far a check is.
type Progress struct {
	// Message is the last that was read of the log, which ends at LastMessage.
	Message, LastMessage uint64
	// Transactions counts those that were found committed or aborted.
	Transactions int
	// RowChanges counts what was read of the binlogs.
	RowChanges int
	Violations int
	// Trouble says why a check that follows is held up. It keeps trying.
	Trouble string
}

// Run checks the cluster of cfg; nc must have the right to read the log. It is
// safe beside a running cluster. An error means that it could not tell.
func Run(ctx context.Context, cfg *config.Config, nc *nats.Conn, opts Options) (*Report, error) {
	began := time.Now()
	if opts.History != "" {
		if _, err := os.Stat(opts.History); err != nil {
			return nil, fmt.Errorf("history: %w", err)
		}
	}
	c, err := newChecker(ctx, cfg, nc, opts)
	if err != nil {
		return nil, err
	}
	defer c.close()
	defer c.findings.showProgress(opts.Progress)()
	if opts.Follow {
		err = c.follow(ctx)
	} else {
		err = c.finish(ctx)
	}
	if err = errors.Join(err, c.spillErr()); err != nil {
		return nil, err
	}
	return c.report(time.Since(began)), nil
}

const (
	// sweepRest is how many times as long as a sweep took is left before the next.
	sweepRest = 10
	// grace is how long a check that follows may go on once it is told to stop.
	grace = timing.Stop * 7 / 10
)

// follow checks until stop ends, and then once more.
func (c *checker) follow(stop context.Context) error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(stop))
	defer cancel()
	if c.opts.History == "" {
		defer context.AfterFunc(stop, func() { time.AfterFunc(grace, cancel) })()
	}
	var sweepAt time.Time
	for stop.Err() == nil {
		err := c.pass(ctx)
		if began := time.Now(); err == nil && began.After(sweepAt) {
			err = c.sweep(ctx, false)
			sweepAt = time.Now().Add(sweepRest * time.Since(began))
		}
		if lasting(err) || c.spillErr() != nil {
			return err
		}
		c.forget()
		c.findings.heldUp(err)
		select {
		case <-stop.Done():
		case <-time.After(timing.Stall):
		}
	}
	err := c.finish(ctx)
	if err != nil && !lasting(err) {
		c.findings.limit("the last changes were not checked: %v", err)
		c.cutShort = ctx.Err() == nil
		return nil
	}
	return err
}

// lastingError is one that following cannot outlast.
type lastingError struct{ error }

func (e lastingError) Unwrap() error { return e.error }

func lasting(err error) bool {
	return errors.As(err, new(lastingError)) || errors.Is(err, events.ErrDamaged) ||
		errors.Is(err, events.ErrHole) || errors.Is(err, events.ErrReplaced) || errors.Is(err, events.ErrNewerFormat)
}

// finish checks all that has happened so far. A pass comes after the history,
// so that the log that was read has the decision behind each answer.
func (c *checker) finish(ctx context.Context) error {
	if c.opts.History != "" {
		both, ctx := errgroup.WithContext(ctx)
		both.Go(func() error { return c.pass(ctx) })
		both.Go(func() error {
			err := c.ids.readHistory(ctx, c.opts.History)
			if err != nil && ctx.Err() == nil {
				return lastingError{err}
			}
			return err
		})
		if err := both.Wait(); err != nil {
			return err
		}
	}
	if err := c.pass(ctx); err != nil {
		return err
	}
	return c.sweep(ctx, true)
}
