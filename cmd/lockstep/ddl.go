package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/participant/ddl"
)

func ddlCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ddl --shard S SQL",
		Short: "Change a shard's schema without failing a transaction",
		Long: `Hold the statement's tables, run it, and allow them again, also when interrupted.
Transactions on those tables wait for as long as it takes.

Exit status: 0 done; 1 the statement was refused; 2 could not run, or could not tell.`,
		Example: `  lockstep ddl --shard a "ALTER TABLE account ADD COLUMN note TEXT"`,
		Args:    cobra.ExactArgs(1),
	}
	shard := shardFlag(cmd)
	wait := cmd.Flags().Duration("timeout", 30*time.Second, "how long to wait for open transactions on the tables")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.operate(cmd, *shard, func(op operation) error {
			err := ddl.Run(cmd.Context(), op.nc, op.log, *shard, args[0], *wait, events.Note{By: operator(), Reason: "lockstep ddl"})
			if _, refused := errors.AsType[*events.Condition](err); refused {
				return &exitError{exitNo, err}
			}
			if err != nil {
				return err
			}
			return say(cmd, "shard %s: done", *shard)
		})
	}
	return cmd
}
