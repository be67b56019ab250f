package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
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
rest go on.

A run that was interrupted, or left an intent pending, is safe to repeat: nothing runs twice. An
intent with no id gets a UUIDv7, which a journal keeps until the run is complete. After that,
sending it again runs it again.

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
	cmd.Flags().BoolVar(&s.ids.resume, "resume", false, "finish an unfinished run, even though its input has changed")
	cmd.Flags().BoolVar(&s.ids.fresh, "fresh", false, "forget an unfinished run, and give new ids to all intents that have none")
	cmd.MarkFlagsMutuallyExclusive("resume", "fresh")
	cmd.Flags().Bool("json", true, "print JSON, as submit always does")
	return cmd
}

func runSubmit(a *app, cmd *cobra.Command, args []string, s *submitter) error {
	if s.timeout <= 0 || s.inFlight == 0 {
		return errors.New("--timeout and --in-flight must be above zero")
	}
	input := cmd.InOrStdin()
	s.source = "stdin"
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
	progress := newMeter(cmd.ErrOrStderr())
	s.out, s.ids.notices, s.ids.config = progress.above(cmd.OutOrStdout()), progress.above(cmd.ErrOrStderr()), cfg
	if err := s.inspect(input); err != nil {
		return err
	}
	if progress.terminal {
		defer progress.watch(s.progress)()
	}
	return s.run(cmd.Context(), input)
}

// inspect notes what can be known ahead of an input that is a plain file.
func (s *submitter) inspect(input io.Reader) error {
	file, ok := input.(*os.File)
	if !ok {
		return nil
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	s.size, s.ids.file = info.Size(), io.NewSectionReader(file, 0, info.Size())
	if file != os.Stdin {
		s.ids.path, err = filepath.Abs(file.Name())
	}
	return err
}

func (s *submitter) progress() string {
	committed, others := s.committed.Load(), s.others.Load()
	text := fmt.Sprintf("%d committed, %d not, %d waiting", committed, others, s.started.Load()-committed-others)
	if s.size > 0 {
		return progressBar(s.done.Load(), s.size) + "  " + text
	} else if s.started.Load() == 0 {
		return "" // someone may be typing
	}
	return text
}
