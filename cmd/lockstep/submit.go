package main

import (
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/internal/bus"
)

func submitCommand(a *app) *cobra.Command {
	var s submitter
	cmd := &cobra.Command{
		Use:   "submit [FILE]",
		Short: "Send intents and print their outcomes",
		Long: `Send the intents in FILE, or on standard input: JSON objects, a JSON array or JSON Lines.
Outcomes are printed one a line, in the order of the input. A bad intent is rejected, and the
rest go on. An intent with no id gets a new one, so only a file with ids is safe to send twice.

Intents are sent in order and overlap in time. They take effect in that order unless one has to
be retried, which lets later ones pass it. With --in-flight 1, each waits for the one before it.

Exit status: 0 if all committed; 1 if any was aborted or rejected; 2 if any is pending or
failed, or the input could not be read to its end.`,
		Example: `  lockstep submit transfers.jsonl
  echo '{"statements": [{"shard": "a", "sql": "SELECT 1"}]}' | lockstep submit`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return runSubmit(a, cmd, args, &s) },
	}
	cmd.Flags().DurationVar(&s.timeout, "timeout", time.Minute, "how long to wait for each intent before reporting it as pending")
	cmd.Flags().Uint16Var(&s.inFlight, "in-flight", 256, "send at most `N` intents ahead of their outcomes")
	cmd.Flags().Bool("json", true, "print JSON, as submit always does")
	return cmd
}

func runSubmit(a *app, cmd *cobra.Command, args []string, s *submitter) error {
	if s.timeout <= 0 || s.inFlight == 0 {
		return errors.New("--timeout and --in-flight must be above zero")
	}
	input := cmd.InOrStdin()
	s.source, s.out = "stdin", cmd.OutOrStdout()
	if len(args) == 1 && args[0] != "-" {
		file, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		input, s.source = file, args[0]
	}
	cfg, err := a.loadConfig()
	if err != nil {
		return err
	}
	nc, err := bus.ConnectClient(cfg)
	if err != nil {
		return err
	}
	defer nc.Close()
	s.client = lockstep.New(nc, lockstep.WithName(string(cfg.Name)))
	return s.run(cmd.Context(), input)
}
