package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/projector/repair"
)

type resolveFlags struct {
	shard                     string
	abort, retry, accept, all bool
	note                      *events.Note
}

func resolveCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resolve ID | --shard S",
		Short: "Explain, and repair, a transaction or a shard that is stuck",
		Long: `Say why a transaction is unresolved or a shard has failed, and what can be done. It acts only with
--abort, --retry or --accept. Each is an event in the log, and none can reverse a decision.

Exit status: 0 explained, or done; 1 the action does not apply; 2 could not run.`,
		Example: `  lockstep resolve order-1042
  lockstep resolve order-1042 --accept --reason "credited by hand, ticket 77"
  lockstep resolve --shard a --retry`,
		Args: cobra.MaximumNArgs(1),
	}
	f, asJSON := resolveFlags{note: noteFlag(cmd)}, jsonFlag(cmd)
	cmd.Flags().StringVar(&f.shard, "shard", "", "the failed shard's `NAME`")
	cmd.Flags().BoolVar(&f.abort, "abort", false, "roll back the transaction's undecided group")
	cmd.Flags().BoolVar(&f.retry, "retry", false, "try the shard's recovery again now")
	cmd.Flags().BoolVar(&f.accept, "accept", false, "go on with the shard's rows as they are; needs --reason")
	cmd.Flags().BoolVar(&f.all, "all", false, "with --accept: also every other group that fails in the same way in this recovery")
	cmd.MarkFlagsMutuallyExclusive("abort", "retry", "accept")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		id := ""
		if len(args) > 0 {
			id = args[0]
		}
		switch {
		case id == "" && f.shard == "":
			return errors.New("give a transaction's id, or --shard")
		case f.all && !f.accept:
			return errors.New("--all goes with --accept")
		}
		return a.operate(cmd, f.shard, func(op operation) error {
			ctx, cancel := briefly(cmd)
			defer cancel()
			c, err := repair.Explain(ctx, op.log, id, f.shard)
			if err != nil {
				return err
			}
			if c.Done, err = f.act(ctx, op, c); err != nil {
				return err
			}
			return printPrintable(cmd, c, *asJSON)
		})
	}
	return cmd
}

func (f *resolveFlags) act(ctx context.Context, op operation, c *repair.Case) (done string, err error) {
	switch {
	case f.abort && c.Undecided == 0:
		return "", fmt.Errorf("%w: nothing of it is undecided, and a decision is final", repair.ErrRefused)
	case f.abort:
		return "group " + c.Undecided.String() + " is aborted", repair.Abort(ctx, op.log, c.Undecided, *f.note)
	case f.retry && len(c.Awaited) == 0:
		return "", fmt.Errorf("%w: no shard is awaited", repair.ErrRefused)
	case f.retry:
		for _, shard := range c.Awaited {
			err = errors.Join(err, repair.Retry(ctx, op.log, shard, *f.note))
		}
		return "a retry is asked for; see `lockstep status`", err
	case f.accept && len(c.Failures) != 1:
		return "", fmt.Errorf("%w: %d shards have failed over it; accept one at a time, with --shard", repair.ErrRefused, len(c.Failures))
	case f.accept:
		return "accepted; see `lockstep status`", repair.Accept(ctx, op.log, c.Failures[0].Event, f.all, *f.note)
	}
	return "", nil
}
