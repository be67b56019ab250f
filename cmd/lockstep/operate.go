package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/bus"
	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/projector/repair"
)

// operation is a command's way to a running cluster.
type operation struct {
	cfg *config.Config
	nc  *nats.Conn
	log *eventlog.Log
}

// operate does some work on the log. Shard, if set, must be in the config. A refusal is the answer no.
func (a *app) operate(cmd *cobra.Command, shard string, work func(operation) error) (err error) {
	var op operation
	if op.cfg, err = a.loadConfig(); err != nil {
		return err
	}
	if err := checkShard(op.cfg, shard); err != nil {
		return err
	}
	if op.nc, err = bus.Connect(op.cfg, cmd.Name(), a.logger); err != nil {
		return err
	}
	defer op.nc.Close()
	if op.log, err = eventlog.Open(cmd.Context(), op.nc, op.cfg.Name); err != nil {
		return err
	}
	if err = work(op); errors.Is(err, repair.ErrRefused) {
		return &exitError{exitNo, err}
	}
	return err
}

func checkShard(cfg *config.Config, shard string) error {
	if _, ok := cfg.Shards[shard]; !ok && shard != "" {
		return fmt.Errorf("the config has no shard %q; its shards are %s", shard, strings.Join(cfg.ShardNames(), ", "))
	}
	return nil
}

func briefly(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	return eventlog.WithPatience(cmd.Context())
}

func shardFlag(cmd *cobra.Command) *string {
	shard := cmd.Flags().String("shard", "", "the shard's `NAME`")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *shard == "" {
			return errors.New("name the shard with --shard")
		}
		return nil
	}
	return shard
}

// operator names whoever runs the command, for the log.
func operator() string {
	name := "someone"
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	if host, err := os.Hostname(); err == nil {
		name += "@" + host
	}
	return name
}

func noteFlag(cmd *cobra.Command) *events.Note {
	note := &events.Note{By: operator()}
	cmd.Flags().StringVar(&note.Reason, "reason", "", "why, as `TEXT` that is kept in the log")
	return note
}

func say(cmd *cobra.Command, format string, args ...any) error {
	_, err := fmt.Fprintf(cmd.OutOrStdout(), format+"\n", args...)
	return err
}
