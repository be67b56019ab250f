package bench

import (
	"context"
	"errors"
	"sync"
)

// commitXA is two-phase commit at its cheapest: three round trips to a shard
// that has one statement, and no log of the decision, so a crash would leave
// branches in doubt. The statements take the shards in order, which keeps
// transactions from deadlocking. Each phase then reaches all shards at once.
func (d *direct) commitXA(ctx context.Context, branches []branch) error {
	if len(branches) == 1 {
		return d.commitTogether(ctx, branches)
	}
	end := "XA END " + d.xid + ";"
	for i, b := range branches {
		b.opening = "XA START " + d.xid + ";"
		if err := d.run(ctx, b); err != nil {
			return errors.Join(err, execOnAll(ctx, branches[:i+1], end+"XA ROLLBACK "+d.xid))
		}
	}
	if err := execOnAll(ctx, branches, end+"XA PREPARE "+d.xid); err != nil {
		return errors.Join(err, execOnAll(ctx, branches, "XA ROLLBACK "+d.xid))
	}
	return execOnAll(ctx, branches, "XA COMMIT "+d.xid)
}

// execOnAll runs sql on every branch in parallel.
func execOnAll(ctx context.Context, branches []branch, sql string) error {
	var (
		others sync.WaitGroup
		errs   [maxShards]error
	)
	for i := 1; i < len(branches); i++ {
		others.Go(func() { errs[i] = branches[i].exec(ctx, sql) })
	}
	errs[0] = branches[0].exec(ctx, sql)
	others.Wait()
	return errors.Join(errs[:]...)
}
