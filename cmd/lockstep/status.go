package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/bus"
	"github.com/lockstep/lockstep/projector/readable"
	"github.com/lockstep/lockstep/projector/status"
)

type textReport interface{ WriteText(io.Writer) error }

func statusCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [ID]",
		Short: "Show the cluster, or one transaction",
		Long: `Show the shards, what is stuck and why; or one transaction, with its statements and timeline.

Exit status for the cluster: 0 healthy; 1 it has a problem; 2 could not tell.
For an id: 0 committed; 1 aborted; 2 pending, failed or unknown.`,
		Example: `  lockstep status
  lockstep status order-1042 --json`,
		Args: cobra.MaximumNArgs(1),
	}
	asJSON := jsonFlag(cmd)
	minAge := cmd.Flags().Duration("older-than", time.Second, "list the open transactions of at least this `AGE`; failed ones are always listed")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := a.loadConfig()
		if err != nil {
			return err
		}
		nc, err := bus.Connect(cfg, "status", a.logger)
		if err != nil {
			return err
		}
		defer nc.Close()
		ctx, cancel := eventlog.WithPatience(cmd.Context())
		defer cancel()
		report, err := status.Look(ctx, nc, cfg.Name, cfg.ShardNames(), func(ctx context.Context, w *status.Watch) (textReport, error) {
			if len(args) == 0 {
				return w.Report(ctx, *minAge, true), nil
			}
			return w.Transaction(ctx, args[0], true)
		})
		if err != nil {
			return err
		}
		if err := printPrintable(cmd, report, *asJSON); err != nil {
			return err
		}
		return statusExit(report)
	}
	return cmd
}

// printPrintable is printReport for JSON that holds users' text, in which some control characters are legal.
func printPrintable(cmd *cobra.Command, report textReport, asJSON bool) error {
	var text bytes.Buffer
	out := cmd.OutOrStdout()
	cmd.SetOut(&text)
	defer cmd.SetOut(out)
	if err := printReport(cmd, report, asJSON); err != nil {
		return err
	}
	for line := range strings.Lines(text.String()) {
		if _, err := fmt.Fprintln(out, readable.Printable(strings.TrimSuffix(line, "\n"))); err != nil {
			return err
		}
	}
	return nil
}

func statusExit(report textReport) error {
	switch r := report.(type) {
	case *status.Report:
		if len(r.Problems) > 0 {
			return &exitError{status: exitNo}
		}
	case *status.Transaction:
		if r.State == events.StateAborted || r.State == events.StateRejected {
			return &exitError{status: exitNo}
		}
		if r.State != events.StateCommitted {
			return &exitError{status: exitUnknown}
		}
	}
	return nil
}
