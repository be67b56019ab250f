package main

import (
	"cmp"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/participant/reparent"
)

func reparentCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reparent --shard S --to HOST",
		Short: "Switch a shard to its replica",
		Long: `Hold the shard, make its primary read-only, wait for the replica, promote it, and allow the shard again.
HOST is one of the shard's servers in the config. Other shards on the same primary move too.
If it is killed half-way, run it again.

The switch needs an account that may set read_only and stop replication on both servers.
Give it in LOCKSTEP_ADMIN_DSN, as user:password@/ with any parameters of the driver.`,
		Example: `  LOCKSTEP_ADMIN_DSN="root:$PASSWORD@/" lockstep reparent --shard b --to 127.0.0.1:3308`,
		Args:    cobra.NoArgs,
	}
	opts, shard := reparent.Options{By: operator()}, shardFlag(cmd)
	admin := cmd.Flags().String("admin-dsn", "", "the admin account's `DSN` (default $LOCKSTEP_ADMIN_DSN, which other users cannot see)")
	cmd.Flags().StringVar(&opts.To, "to", "", "the replica, as `HOST:PORT`")
	cmd.Flags().DurationVar(&opts.Wait, "timeout", 10*time.Second, "how long to wait at each step")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if opts.Shard = *shard; opts.To == "" || opts.Wait < time.Second {
			return errors.New("name the replica with --to, and let --timeout be 1s or more")
		}
		// The driver's own message can quote a part of the password.
		if opts.Admin, err = mysql.ParseDSN(cmp.Or(*admin, os.Getenv("LOCKSTEP_ADMIN_DSN"))); err != nil || opts.Admin.User == "" {
			return errors.New("set LOCKSTEP_ADMIN_DSN to user:password@/ for an account that may set read_only and stop replication")
		}
		return a.operate(cmd, *shard, func(op operation) error {
			done, err := reparent.Run(cmd.Context(), op.cfg, op.log, opts)
			switch {
			case err != nil:
				return err
			case done.From == "":
				return say(cmd, "%s is the primary of shard %s already", done.To, *shard)
			}
			return say(cmd, "shard %s: moved from %s to %s, held for %s\n%[2]s is read-only, and replicates nothing",
				strings.Join(done.Shards, ", "), done.From, done.To, done.Pause.Round(time.Millisecond))
		})
	}
	return cmd
}
