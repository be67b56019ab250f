package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/participant/shard"
	"github.com/lockstep/lockstep/projector/repair"
)

func rebindCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rebind --shard S",
		Short: "Bind a shard to a new log, after losing the old one",
		Long: `Show what a shard has of a log that is lost. With --accept-loss, bind it to the log of the config.
Ids keep their outcomes. Transactions that were under way may be half applied: check those shown.`,
		Example: `  lockstep rebind --shard a
  lockstep rebind --shard a --accept-loss`,
		Args: cobra.NoArgs,
	}
	name := shardFlag(cmd)
	act := cmd.Flags().Bool("accept-loss", false, "give the old log up for good")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return rebind(a, cmd, *name, *act) }
	return cmd
}

func rebind(a *app, cmd *cobra.Command, name string, act bool) error {
	cfg, err := a.loadConfig()
	if err != nil {
		return err
	}
	if err := checkShard(cfg, name); err != nil {
		return err
	}
	nc, release, err := reachLog(a, cfg, false)
	if err != nil {
		return err
	}
	defer release()
	log, err := eventlog.Open(cmd.Context(), nc, cfg.Name)
	if err != nil {
		return fmt.Errorf("%w; starting Lockstep once makes the new log", err)
	}
	state, err := repair.Current(cmd.Context(), log)
	if err != nil {
		return err
	}
	served := state.Shard(name).Needs != 0
	options := shard.Options{Cluster: cfg.Name, Name: name, Log: log.ID, Config: cfg.Shards[name]}
	remains, err := shard.Rebind(cmd.Context(), options, false)
	if err == nil && remains != nil && act && !served {
		err = state.ExpectFormerIDs(cmd.Context(), cfg.ShardNames())
		if err == nil {
			_, err = shard.Rebind(cmd.Context(), options, true)
		}
	}
	if remains != nil {
		err = errors.Join(err, say(cmd, "shard %s under log %s\n  latest groups: %v\n  latest commits with their home here: %s\n  prepared XA branches: %s",
			name, remains.Log, remains.LastGroups, strings.Join(remains.LastIDs, " "), strings.Join(remains.Branches, " ")))
	}
	switch {
	case err != nil:
		return err
	case remains != nil && served:
		return &exitError{exitNo, fmt.Errorf("log %s has had another schema as shard %s; check the shard's dsn", log.ID, name)}
	case remains != nil && !act:
		return say(cmd, "nothing was changed; --accept-loss binds it to log %s", log.ID)
	}
	return say(cmd, "shard %s can be served under log %s", name, log.ID)
}
