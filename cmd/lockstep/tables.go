package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/projector/repair"
)

func tablesCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tables hold|deny|allow --shard S TABLE...",
		Short: "Hold, deny or allow new transactions on some tables",
		Long: `Make new transactions on some tables wait (hold), reject them (deny), or let them run (allow).
Hold and deny return once no open or prepared transaction touches the tables. They outlast restarts.

Exit status: 0 in force; 1 refused; 2 not in force in time, in which case the barrier still stands.`,
		Example: `  lockstep tables hold --shard a account --reason "cutover"
  lockstep tables allow --shard a account
  lockstep tables hold --shard a --whole-shard`,
		Args: cobra.MinimumNArgs(1),
	}
	shard, note := shardFlag(cmd), noteFlag(cmd)
	whole := cmd.Flags().Bool("whole-shard", false, "set or lift the barrier on the whole shard, and name no table")
	wait := cmd.Flags().Duration("timeout", time.Minute, "how long to wait until the barrier is in force")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		b := &events.Barrier{Shard: *shard, Mode: events.BarrierMode(args[0]), Tables: args[1:], Note: *note}
		if b.Mode != events.Hold && b.Mode != events.Deny && b.Mode != events.Allow {
			return fmt.Errorf("%q is not hold, deny or allow", args[0])
		}
		if *whole == (len(b.Tables) > 0) {
			return errors.New("name some tables, or give --whole-shard")
		}
		return a.operate(cmd, *shard, func(op operation) error { return setBarrier(cmd, op, b, *wait) })
	}
	return cmd
}

func setBarrier(cmd *cobra.Command, op operation, b *events.Barrier, wait time.Duration) error {
	ctx, cancel := briefly(cmd)
	defer cancel()
	if _, err := repair.SetBarrier(ctx, op.log, b); err != nil {
		return err
	}
	what := cmp.Or(strings.Join(b.Tables, ", "), "the whole shard")
	if b.Mode == events.Allow {
		return say(cmd, "shard %s: no barrier on %s", b.Shard, what)
	}
	state, err := repair.Current(ctx, op.log)
	if err == nil {
		err = state.AwaitInForce(cmd.Context(), b.Shard, b.Tables, wait)
	}
	if err != nil {
		return fmt.Errorf("%w; the %s stands until `lockstep tables allow`", err, b.Mode)
	}
	return say(cmd, "shard %s: %s on %s is in force", b.Shard, b.Mode, what)
}
