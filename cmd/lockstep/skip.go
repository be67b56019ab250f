package main

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/projector/repair"
)

type skipFlags struct {
	accept bool
	json   *bool
	note   *events.Note
}

func skipCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "skip [MESSAGE]...",
		Short: "Explain, and give up, damaged messages of the log",
		Long: `List the log's damaged messages, at which every reader stops. With --accept, give up those that
are named: that is an event in the log, and roles that wait at one go on by themselves.
It works whether the roles are running or not.

Exit status: 0 explained, or done; 1 the action does not apply; 2 could not run.`,
		Example: `  lockstep skip
  lockstep skip 1042 --accept --reason "published by a faulty script, ticket 78"`,
	}
	f := skipFlags{json: jsonFlag(cmd), note: noteFlag(cmd)}
	cmd.Flags().BoolVar(&f.accept, "accept", false, "go on without what the named messages held; needs --reason")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if f.accept && len(args) == 0 {
			return errors.New("name the messages to give up; without --accept, they are listed")
		}
		var messages []uint64
		for _, arg := range args {
			seq, err := strconv.ParseUint(arg, 10, 64)
			if err != nil {
				return fmt.Errorf("a message is named by its number, such as 1042, not %q", arg)
			}
			messages = append(messages, seq)
		}
		err := f.run(a, cmd, messages)
		if errors.Is(err, repair.ErrRefused) {
			return &exitError{exitNo, err}
		}
		return err
	}
	return cmd
}

func (f *skipFlags) run(a *app, cmd *cobra.Command, messages []uint64) error {
	cfg, err := a.loadConfig()
	if err != nil {
		return err
	}
	nc, release, err := reachLog(a, cfg, false)
	if err != nil {
		return err
	}
	defer release()
	log, err := eventlog.Open(cmd.Context(), nc, cfg.Name)
	if err != nil {
		return err
	}
	damage, err := repair.FindDamage(cmd.Context(), log)
	if err != nil {
		return err
	}
	if f.accept {
		ctx, cancel := briefly(cmd)
		defer cancel()
		if err := damage.Skip(ctx, log, messages, *f.note); err != nil {
			return err
		}
	}
	return printPrintable(cmd, damage, *f.json)
}
