package main

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/internal/jsonout"
)

func commands(a *app) []*cobra.Command {
	return []*cobra.Command{
		serveCommand(a),
		coordinatorCommand(a),
		gatewayCommand(a),
		participantCommand(a),
		projectorCommand(a),
		submitCommand(a),
		statusCommand(a),
		logCommand(a),
		doctorCommand(a),
		resolveCommand(a),
		skipCommand(a),
		tablesCommand(a),
		ddlCommand(a),
		reparentCommand(a),
		retireCommand(a),
		rebindCommand(a),
		benchCommand(a),
		demoCommand(a),
		devCommand(a),
		binlogcheckCommand(a),
		stressCommand(a),
	}
}

// Exit statuses. Any error that is not an *exitError gives exitUnknown.
const (
	exitOK      = 0
	exitNo      = 1 // aborted, rejected, violations
	exitUnknown = 2 // could not run, or could not tell
)

// exitError ends a command with a status. Its err, if not nil, is printed.
type exitError struct {
	status int
	err    error
}

func (e *exitError) Error() string {
	if e.err == nil {
		return fmt.Sprintf("exit status %d", e.status)
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

// app holds what every command shares.
type app struct {
	configFlag string
	verbose    bool
	// logger writes to standard error.
	logger *slog.Logger
}

func (a *app) loadConfig() (*config.Config, error) { return config.Load(config.Path(a.configFlag)) }

// clusterLogger is for a cluster that a command runs on the side: nil, which discards, unless --verbose.
func (a *app) clusterLogger() *slog.Logger {
	if a.verbose {
		return a.logger
	}
	return nil
}

// printReport writes a command's result to standard output.
func printReport(cmd *cobra.Command, report interface{ WriteText(io.Writer) error }, asJSON bool) error {
	if !asJSON {
		return report.WriteText(cmd.OutOrStdout())
	}
	return jsonout.Write(cmd.OutOrStdout(), report, jsontext.WithIndent("  "))
}

// jsonFlag adds --json to a command that reports.
func jsonFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("json", false, "print JSON")
}

// execute runs one command line, and returns its exit status.
func execute(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := new(app)
	root := rootCommand(a)
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	status := exitUnknown
	if exit, ok := errors.AsType[*exitError](err); ok {
		status, err = exit.status, exit.err
	}
	if err != nil {
		root.PrintErrln("lockstep:", err)
	}
	if neverBegan := a.logger == nil; neverBegan {
		root.PrintErrf("Run '%s --help' for usage.\n", cmd.CommandPath())
	}
	return status
}

// version is the module's, which the go command takes from its tag or commit.
func version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "unknown"
	}
	return fmt.Sprintf("%s (%s)", info.Main.Version, info.GoVersion)
}

func rootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "lockstep",
		Short: "Atomic, serializable transactions across MySQL servers",
		Long: `Lockstep commits one transaction on several MySQL servers, on all of them or on none.

Exit status: 0 fine; 1 the answer is no; 2 could not run or could not tell.`,
		Example: `  lockstep demo
  lockstep serve --config lockstep.yaml
  lockstep submit transfers.jsonl`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRun: func(cmd *cobra.Command, _ []string) {
			level := slog.LevelInfo
			if a.verbose {
				level = slog.LevelDebug
			}
			a.logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level}))
		},
	}
	root.PersistentFlags().StringVar(&a.configFlag, "config", "", "the config `FILE` (default $LOCKSTEP_CONFIG, else lockstep.yaml)")
	root.PersistentFlags().BoolVar(&a.verbose, "verbose", false, "log details too")
	root.AddCommand(commands(a)...)
	return root
}
