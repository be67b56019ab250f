package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/projector/repair"
)

func retireCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retire --shard S",
		Short: "Stop keeping the log for a shard that has left",
		Long: `Let the log be trimmed past a shard that is no longer in the config. Its schema is left as it is.
The other shards keep its ids. For that, retire one shard at a time.`,
		Example: `  lockstep retire --shard c --reason "merged into a"`,
		Args:    cobra.NoArgs,
	}
	shard, note := shardFlag(cmd), noteFlag(cmd)
	forget := cmd.Flags().Bool("accept-loss", false, "go on even if ids may be forgotten, and could then run again")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return a.operate(cmd, "", func(op operation) error {
			if _, listed := op.cfg.Shards[*shard]; listed {
				return fmt.Errorf("%w: shard %s is still in the config; remove it, and restart the roles first", repair.ErrRefused, *shard)
			}
			ctx, cancel := briefly(cmd)
			defer cancel()
			if err := repair.Retire(ctx, op.log, repair.Leaver{Shard: *shard, Staying: op.cfg.ShardNames(), Forget: *forget}, *note); err != nil {
				return err
			}
			return say(cmd, "shard %s is retired", *shard)
		})
	}
	return cmd
}
