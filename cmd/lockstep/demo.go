package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/testenv/demo"
)

const minTransfers, maxTransfers = 1000, 1_000_000

func demoCommand(a *app) *cobra.Command {
	var d demo.Demo
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run transfers through a crash on a local cluster, and check them",
		Long: `Start three MySQL servers and Lockstep, run transfers between them, kill one server midway and
start it again. Then look for every transfer on the shards, add up the money, and run binlogcheck.
It needs no config, installs a server into your cache folder if there is none, and cleans up.`,
		Example: `  lockstep demo
  lockstep demo --transfers 50000 --json`,
		Args: cobra.NoArgs,
	}
	asJSON := jsonFlag(cmd)
	cmd.Flags().IntVar(&d.Transfers, "transfers", 6000, "run `N` transfers")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if d.Transfers < minTransfers || d.Transfers > maxTransfers {
			return fmt.Errorf("--transfers must be %d to %d", minTransfers, maxTransfers)
		}
		progress := newMeter(cmd.ErrOrStderr())
		d.Story, d.Logger = progress.above(cmd.ErrOrStderr()), a.clusterLogger()
		stop := progress.watch(func() string { return demoProgress(d.Answered(), d.Transfers) })
		report, err := d.Run(cmd.Context())
		stop()
		if err != nil && cmd.Context().Err() != nil {
			return errors.New("interrupted")
		} else if err != nil {
			return err
		}
		if err := printReport(cmd, report, *asJSON); err != nil {
			return err
		}
		return &exitError{status: report.Verdict.ExitCode()}
	}
	return cmd
}

func demoProgress(answered, total int) string {
	if answered == 0 || answered == total {
		return ""
	}
	return fmt.Sprintf("  %s  %d of %d", progressBar(int64(answered), int64(total)), answered, total)
}
