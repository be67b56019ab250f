package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/binlogcheck"
	"github.com/lockstep/lockstep/internal/bus"
	"github.com/lockstep/lockstep/internal/config"
)

func binlogcheckCommand(a *app) *cobra.Command {
	var opts binlogcheck.Options
	var junit string
	cmd := &cobra.Command{
		Use:   "binlogcheck",
		Short: "Compare every shard's binlog with the log",
		Long: `Read each shard's binlog as a replica, and prove that it has what the log commits, once and in
order, and nothing that the log does not. It only reads, and is safe beside a running cluster.
It needs NATS and the shards. If nothing serves the embedded store, it opens the store itself.

Exit status: 0 if all that could be checked agrees; 1 if there are violations; 2 if it could
not run, or there was nothing to check.`,
		Example: `  lockstep binlogcheck
  lockstep binlogcheck --history answers.jsonl --junit report.xml
  lockstep binlogcheck --follow`,
		Args: cobra.NoArgs,
	}
	asJSON := jsonFlag(cmd)
	cmd.Flags().BoolVar(&opts.Follow, "follow", false, "keep checking, and report when stopped")
	cmd.Flags().StringVar(&opts.History, "history", "", "also check the answers that clients saw, in `FILE`")
	cmd.Flags().BoolVar(&opts.SkipLiveRows, "skip-live-rows", false, "do not scan the tables to compare their rows with the binlogs")
	cmd.Flags().StringVar(&junit, "junit", "", "also write the report to `FILE` as JUnit XML")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		report, err := runBinlogcheck(a, cmd, opts)
		if junit != "" {
			err = errors.Join(err, writeJUnit(junit, report, err))
		}
		if report == nil {
			return err
		}
		write := report.WriteText
		if *asJSON {
			write = report.WriteJSON
		}
		if err = errors.Join(err, write(cmd.OutOrStdout())); err == nil && report.Verdict.ExitCode() != exitOK {
			return &exitError{status: report.Verdict.ExitCode()}
		}
		return err
	}
	return cmd
}

func runBinlogcheck(a *app, cmd *cobra.Command, opts binlogcheck.Options) (*binlogcheck.Report, error) {
	cfg, err := a.loadConfig()
	if err != nil {
		return nil, err
	}
	nc, release, err := reachLog(a, cfg, opts.Follow)
	if err != nil {
		return nil, err
	}
	defer release()
	opts.Progress = checkProgress(cmd.ErrOrStderr(), opts.Follow)
	if opts.Follow {
		opts.Found = func(v binlogcheck.Violation) { cmd.PrintErrln(v) }
	}
	return binlogcheck.Run(cmd.Context(), cfg, nc, opts)
}

// reachLog opens the embedded store if nothing serves it. A check that follows
// never does, as it would keep `serve` from starting.
func reachLog(a *app, cfg *config.Config, follow bool) (nc *nats.Conn, release func(), err error) {
	const role = "binlogcheck"
	nc, connectErr := bus.Connect(cfg, role, a.logger)
	switch {
	case connectErr == nil:
		return nc, nc.Close, nil
	case !cfg.NATS.Embedded() || follow:
		return nil, nil, connectErr
	}
	server, err := bus.OpenStore(cfg, a.logger)
	if err != nil {
		return nil, nil, errors.Join(connectErr, err)
	}
	if nc, err = server.Connect(role); err != nil {
		server.Close()
		return nil, nil, err
	}
	return nc, func() { nc.Close(); server.Close() }, nil
}

// checkProgress prints a line now and then, and at once when trouble begins or ends.
func checkProgress(w io.Writer, follow bool) func(binlogcheck.Progress) {
	interval := 2 * time.Second
	if follow {
		interval = 10 * time.Second
	}
	var shown binlogcheck.Progress
	var shownAt time.Time
	return func(p binlogcheck.Progress) {
		if p == shown || time.Since(shownAt) < interval && (p.Trouble == "") == (shown.Trouble == "") {
			return
		}
		shown, shownAt = p, time.Now()
		fmt.Fprintf(w, "read %d of %d log messages, %d transactions, %d row changes; violations: %d\n",
			p.Message, p.LastMessage, p.Transactions, p.RowChanges, p.Violations)
		if p.Trouble != "" {
			fmt.Fprintln(w, "held up, and trying again:", p.Trouble)
		}
	}
}

// writeJUnit also writes a check that could not run, so that CI never finds an old pass.
func writeJUnit(path string, report *binlogcheck.Report, cause error) error {
	if report == nil {
		report = &binlogcheck.Report{Verdict: binlogcheck.Inconclusive, Limits: []string{cause.Error()}}
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(report.WriteJUnit(file), file.Close())
}
