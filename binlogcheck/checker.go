package binlogcheck

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/internal/timing"
)

// sortMemory is how much each of the three sorts (rows, ids, expected changes) holds at a time.
const sortMemory = 16 << 20

// checker works in passes and sweeps. A pass reads the log into a ledger for
// each shard, and holds each shard's binlog against its ledger. A sweep sorts
// what the passes set aside, by row and by id, and checks each one's story.
type checker struct {
	opts     Options
	log      *eventlog.Log
	findings *findings
	fold     *fold
	ids      *ids
	shards   []*shard
	// logStart is where the log began when it was last read.
	logStart events.Position
	// cutShort says that the last pass of a check that followed has failed.
	cutShort bool
}

func newChecker(ctx context.Context, cfg *config.Config, nc *nats.Conn, opts Options) (*checker, error) {
	log, err := eventlog.Open(ctx, nc, cfg.Name)
	if err != nil {
		return nil, err
	}
	origin, err := log.Earliest(ctx)
	if err != nil {
		return nil, err
	}
	c := &checker{opts: opts, log: log, findings: newFindings(opts.Found)}
	c.ids = newIDs(cfg, c.findings, origin.Through > 0, opts.History != "")
	ledgers := map[string]*ledger{}
	for name := range cfg.Shards {
		ledgers[name] = newLedger(events.At(origin.Through+1, 0))
	}
	c.fold = newFold(origin, ledgers, c.ids, c.findings)
	for _, name := range cfg.ShardNames() {
		c.shards = append(c.shards, &shard{
			name: name, config: cfg.Shards[name], log: log.ID, ledger: ledgers[name], fold: c.fold, findings: c.findings,
			keepRows: opts.History != "", sortMemory: max(sortMemory/len(cfg.Shards), 1<<20),
		})
	}
	if err := c.each(func(s *shard) error { return s.connect(ctx, 0) }); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// each works on all shards at once.
func (c *checker) each(work func(*shard) error) error {
	errs := make([]error, len(c.shards))
	var wg sync.WaitGroup
	for i, s := range c.shards {
		wg.Go(func() {
			if err := work(s); err != nil {
				errs[i] = fmt.Errorf("shard %s: %w", s.name, err)
			}
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}

// pass fixes the binlogs' ends between two readings of the log. So what the
// first reports applied must be in the binlogs, and what is in the binlogs must
// be decided in the second. A shard that is away does not hold up the others.
func (c *checker) pass(ctx context.Context) error {
	if err := c.readLog(ctx); err != nil {
		return err
	}
	reported := c.fold.next()
	away := c.each(func(s *shard) error { return s.findEnd(ctx, c.fold.epochs[s.name]) })
	if err := c.readLog(ctx); err != nil {
		return err
	}
	return errors.Join(away, c.each(func(s *shard) error { return s.check(ctx, reported, c.fold.next()) }))
}

func (c *checker) readLog(parent context.Context) error {
	ctx, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	watchdog := time.AfterFunc(timing.Absence, func() { cancel(fmt.Errorf("NATS gave nothing for %s", timing.Absence)) })
	defer watchdog.Stop()
	extent, err := c.log.Extent(ctx)
	for err != nil && !lasting(err) && !errors.Is(err, eventlog.ErrNoLog) && ctx.Err() == nil {
		time.Sleep(timing.Beat)
		extent, err = c.log.Extent(ctx)
	}
	if err == nil && extent.Last < c.fold.coverage.LastMessage {
		err = events.ErrReplaced
	}
	if err != nil {
		return fmt.Errorf("read the log: %w", err)
	}
	c.logStart = events.At(extent.First, 0)
	for m, err := range c.log.Read(ctx, c.fold.next().Seq(), extent.Last) {
		if err != nil {
			if ctx.Err() != nil {
				err = context.Cause(ctx)
			}
			return fmt.Errorf("read the log: %w", err)
		}
		watchdog.Stop()
		c.fold.message(m)
		c.findings.advance(func(p *Progress) {
			p.Message, p.LastMessage, p.Transactions = m.Seq, extent.Last, c.fold.coverage.Committed+c.fold.coverage.Aborted
		})
		watchdog.Reset(timing.Absence)
	}
	return nil
}

// maxScans is how often a sweep reads a table that DDL changes meanwhile.
const maxScans = 3

// sweep must come just after a pass that succeeded.
func (c *checker) sweep(ctx context.Context, last bool) error {
	err := c.scan(ctx)
	var idsErr error
	var wg sync.WaitGroup
	wg.Go(func() { idsErr = c.ids.sweep(ctx) })
	rowsErr := c.each(func(s *shard) error {
		defer s.forgetScans()
		switch {
		case err != nil:
			return nil
		case !s.catalog.read:
			return errors.New("its server changed during each scan")
		}
		return s.sweepRows(ctx, last)
	})
	wg.Wait()
	if err = errors.Join(err, rowsErr, idsErr); err != nil || c.ids.history == nil {
		return err
	}
	return c.ids.findExpected(ctx, c.shards)
}

// scan reads the live tables, and then the changes and the DDL that it may have seen.
func (c *checker) scan(ctx context.Context) error {
	for range maxScans {
		if err := c.each(func(s *shard) error { return s.scan(ctx, c.opts.SkipLiveRows) }); err != nil {
			return err
		}
		if err := c.pass(ctx); err != nil {
			return err
		}
		if !slices.ContainsFunc(c.shards, func(s *shard) bool { return !s.surveyed() }) {
			break
		}
	}
	return nil
}

// forget keeps a check that follows from outgrowing the log: it drops what is
// settled and trimmed. A history may ask about any of it.
func (c *checker) forget() {
	if c.opts.History != "" {
		return
	}
	c.ids.needed = c.logStart
	for _, s := range c.shards {
		s.ledger.forget(min(c.logStart, s.unsettled), c.fold.next())
	}
}

func (c *checker) spillErr() error {
	err := c.ids.err()
	for _, s := range c.shards {
		if err == nil {
			err = s.spillErr()
		}
	}
	return err
}

func (c *checker) close() {
	c.ids.close()
	for _, s := range c.shards {
		s.close()
	}
}

func (c *checker) report(took time.Duration) *Report {
	r := &Report{Log: c.fold.coverage, History: c.ids.history, Seconds: took.Seconds()}
	r.Log.UndecidedGroups = len(c.fold.open)
	if r.Log.FirstMessage > 1 {
		c.findings.limit("the log was trimmed: only the groups that were open at message %d, or came later, were checked", r.Log.FirstMessage)
	}
	if c.opts.SkipLiveRows {
		c.findings.limit("the live rows were not compared with the binlogs")
	}
	blind, groups := c.cutShort, 0
	for _, s := range c.shards {
		s.noteLimits()
		r.Shards = append(r.Shards, s.coverage)
		groups += s.coverage.Groups + s.coverage.Undone
		blind = blind || s.coverage.Groups == 0 && s.purgedGroups > 0
	}
	if groups == 0 {
		c.findings.limit("no binlog has a group that the log commits")
	}
	c.findings.fill(r)
	switch {
	case r.Total() > 0:
		r.Verdict = Fail
	case blind || groups == 0 || r.History != nil && r.History.Answers == 0:
		r.Verdict = Inconclusive
	case len(r.Limits) > 0:
		r.Verdict = Partial
	default:
		r.Verdict = Pass
	}
	return r
}
