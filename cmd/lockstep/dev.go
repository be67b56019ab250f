package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

// commandGrace is how long COMMAND has between SIGTERM and SIGKILL.
const commandGrace = 3 * time.Second

func devCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dev [--shard NAME=schema.sql]... [--stream NAME=SUBJECT]... [-- COMMAND]",
		Short: "Keep a local cluster running, or run a command on one",
		Long: `Start a MySQL server for each shard, NATS and Lockstep, write a config file for them, and keep
them running until interrupted. Then remove them all, data included. Without --shard there are
shards a and b, each with a table account (id, balance) whose rows 1 to 10 hold 1000.

Beside the config is a MySQL option file for each shard, such as lockstep.a.cnf, with an admin
account on the shard's own server.

With COMMAND, run it and exit with its status. It gets LOCKSTEP_CONFIG, which names a temporary
file unless --config is given, and NATS_URL, NATS_USER and NATS_PASSWORD.`,
		Example: `  lockstep dev
  lockstep dev --stream 'orders=orders.>'
  lockstep dev --shard orders=orders.sql --shard stock=stock.sql -- sh -c 'npm test && lockstep binlogcheck'`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
				return fmt.Errorf("put -- before the command, as in: lockstep dev -- %s", args[0])
			}
			return nil
		},
	}
	specs := cmd.Flags().StringArray("shard", nil, "a shard and the SQL file that makes its tables, as `NAME=FILE`; repeat it for each")
	streamSpecs := cmd.Flags().StringArray("stream", nil, "a JetStream stream for the messages that intents publish, as `NAME=SUBJECT`; repeat it for each subject")
	soleWriter := cmd.Flags().Bool("sole-writer", false, "set sole_writer on every shard")
	cmd.RunE = func(cmd *cobra.Command, command []string) error {
		shards, err := devShards(*specs, *soleWriter)
		if err != nil {
			return err
		}
		streams, err := readDevStreams(*streamSpecs)
		if err != nil {
			return err
		}
		if len(command) > 0 {
			return devRun(a, cmd, shards, streams, command)
		}
		return devServe(a, cmd, shards, streams)
	}
	return cmd
}

func devServe(a *app, cmd *cobra.Command, shards []testenv.Shard, streams devStreams) error {
	ctx, path := cmd.Context(), config.Path(a.configFlag)
	opts := testenv.Options{Shards: shards, Logger: a.logger, Progress: cmd.ErrOrStderr()}
	err := withDevCluster(ctx, opts, streams, path, func(cluster *testenv.Cluster, accounts []devAccount) error {
		describeDev(cmd.OutOrStdout(), cluster.Config, accounts, path)
		select {
		case <-ctx.Done():
			return nil
		case <-cluster.Serving().Ended():
			return cluster.Stop()
		}
	})
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func devRun(a *app, cmd *cobra.Command, shards []testenv.Shard, streams devStreams, command []string) error {
	child := exec.CommandContext(cmd.Context(), command[0], command[1:]...)
	if _, err := exec.LookPath(command[0]); err != nil {
		return err
	}
	child.Stdin, child.Stdout, child.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
	child.Cancel, child.WaitDelay = func() error { return child.Process.Signal(syscall.SIGTERM) }, commandGrace
	opts := testenv.Options{Shards: shards, Logger: a.clusterLogger(), Progress: cmd.ErrOrStderr()}
	err := withDevCluster(cmd.Context(), opts, streams, a.configFlag, func(cluster *testenv.Cluster, _ []devAccount) error {
		child.Env = append(os.Environ(), cluster.Env()...)
		if err := child.Run(); child.ProcessState == nil {
			return err
		}
		return nil
	})
	if child.ProcessState == nil {
		return err
	}
	status := shellStatus(child.ProcessState)
	if err != nil {
		status = cmp.Or(status, exitUnknown)
	}
	return &exitError{status: status, err: err}
}

func shellStatus(state *os.ProcessState) int {
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}

// withDevCluster calls use once the cluster serves and its config is at path, if that is not empty.
func withDevCluster(
	ctx context.Context, opts testenv.Options, streams devStreams, path string, use func(*testenv.Cluster, []devAccount) error,
) (err error) {
	if path != "" {
		if err := checkDevFiles(path, opts.Shards); err != nil {
			return err
		}
	}
	opts.HTTP, opts.Gateway, opts.ServerFlags = true, true, mysqld.Permissive()
	cluster, err := testenv.Start(ctx, opts)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	if err := streams.create(ctx, cluster); err != nil {
		return err
	}
	// The option files come first, as scripts wait for the config.
	accounts, err := devAccounts(cluster, cmp.Or(path, cluster.ConfigFile))
	if err != nil {
		return err
	}
	for _, account := range accounts {
		remove, err := writeDevFile(account.file, account.options())
		if err != nil {
			return err
		}
		defer remove()
	}
	if path != "" {
		remove, err := writeDevConfig(path, cluster)
		if err != nil {
			return err
		}
		defer remove()
	}
	return use(cluster, accounts)
}

func describeDev(w io.Writer, cfg *config.Config, accounts []devAccount, path string) {
	fmt.Fprintf(w, "Lockstep is ready. Ctrl-C stops it and removes its data.\n\n  config  %s (it has the passwords)\n", path)
	fmt.Fprintf(w, "  NATS    nats://%s, users %s and %s\n", cfg.NATS.Listen, testenv.AppUser, testenv.AdminUser)
	fmt.Fprintf(w, "  gateway %s, for MySQL clients, with the same users\n", cfg.Gateway.Listen)
	fmt.Fprintf(w, "  console http://%s/, with the same users; /healthz and /metrics need none\n", cfg.HTTP.Listen)
	for _, a := range accounts {
		fmt.Fprintf(w, "  shard   %s: MySQL at %s, schema %s, admin account %s\n", a.shard, a.dsn.Addr, a.dsn.DBName, a.dsn.User)
		fmt.Fprintf(w, "          %s\n", a.command())
	}
	fmt.Fprintf(w, "\nTry, in another terminal:\n\n  echo '{\"statements\": [{\"shard\": %q, \"sql\": \"SELECT 1\"}]}' | lockstep submit --config %q\n",
		cfg.ShardNames()[0], path)
}
