package stress

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/lockstep/lockstep/binlogcheck"
	"github.com/lockstep/lockstep/testenv/child"
)

// conclude checks the cluster, unless it got stuck, and gives the verdict.
func (r *run) conclude(ctx context.Context, plan *plan, stuck error) (*Report, error) {
	took := time.Since(r.began)
	if err := r.history.Flush(); err != nil {
		return nil, err
	}
	if stuck == nil {
		fmt.Fprintln(r.Progress, "checking the rows, the binlogs and the history")
		stuck = r.awaitNoLocks(ctx)
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if stuck != nil {
		r.tally.violate("%v", stuck)
		return r.report(took, nil), nil
	}
	for _, w := range r.workloads {
		if err := w.verify(ctx, r.shards); err != nil {
			return nil, err
		}
	}
	checked, err := binlogcheck.Run(ctx, r.env.Config, r.admin, binlogcheck.Options{History: filepath.Join(r.dir, historyFile)})
	if err != nil {
		return nil, fmt.Errorf("binlogcheck: %w", err)
	}
	if checked.Verdict == binlogcheck.Partial {
		r.tally.violate("binlogcheck could not check everything: %s", strings.Join(checked.Limits, "; "))
	}
	// A run that has failed keeps its evidence as it is.
	if r.report(took, checked).Verdict == binlogcheck.Pass {
		if err := r.end(ctx, plan.endings); err != nil {
			r.tally.violate("%v", err)
		}
	}
	return r.report(took, checked), context.Cause(ctx)
}

// awaitNoLocks waits until no shard has an open or prepared transaction.
func (r *run) awaitNoLocks(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errStuck)
	defer cancel()
	for _, s := range r.shards {
		err := child.Until(ctx, "shard "+s.name+" holds no locks", func() (idle bool, err error) {
			// The server renews this table only when it has not been read for 100 ms.
			time.Sleep(110 * time.Millisecond)
			err = s.db.QueryRow("SELECT COUNT(*) = 0 FROM information_schema.innodb_trx").Scan(&idle)
			return idle, err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
