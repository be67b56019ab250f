package main

import (
	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/internal/node"
)

func serveCommand(a *app) *cobra.Command {
	return roleCommand(a, node.Everything, &cobra.Command{
		Use:   "serve",
		Short: "Run every role in one process",
		Long: `Run every role in one process, and the embedded NATS server unless the config sets nats.url.
SIGTERM finishes the work in hand and exits within 10 s.`,
		Example: "  lockstep serve --config lockstep.yaml",
	})
}

func coordinatorCommand(a *app) *cobra.Command {
	return roleCommand(a, func(*config.Config) node.Roles { return node.Roles{Coordinator: true} }, &cobra.Command{
		Use:     "coordinator",
		Short:   "Take intents, and decide them",
		Long:    "Take intents, form groups, decide them and answer. Any number of coordinators may run.",
		Example: "  lockstep coordinator --http 127.0.0.1:8081",
	})
}

func participantCommand(a *app) *cobra.Command {
	var shards []string
	cmd := roleCommand(a, func(*config.Config) node.Roles { return node.Roles{Shards: shards} }, &cobra.Command{
		Use:     "participant --shard NAME",
		Short:   "Run and commit a shard's transactions",
		Long:    "Run and commit a shard's transactions. If another participant serves the shard, stand by until it falls silent.",
		Example: "  lockstep participant --shard a --http 127.0.0.1:8082",
	})
	cmd.Flags().StringSliceVar(&shards, "shard", nil, "the shard's `NAME`; repeat it to serve several")
	cobra.CheckErr(cmd.MarkFlagRequired("shard"))
	return cmd
}

func projectorCommand(a *app) *cobra.Command {
	return roleCommand(a, func(*config.Config) node.Roles { return node.Roles{Projector: true} }, &cobra.Command{
		Use:     "projector",
		Short:   "Serve the console and the cluster's metrics",
		Long:    "Follow the log, and serve the console and the cluster's metrics on http.listen. Any number of projectors may run.",
		Example: "  lockstep projector --http 127.0.0.1:8080",
	})
}

// roleCommand makes cmd run a node.
func roleCommand(a *app, roles func(*config.Config) node.Roles, cmd *cobra.Command) *cobra.Command {
	listen := cmd.Flags().String("http", "", "listen on `HOST:PORT` instead of the config's http.listen; empty for nowhere")
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := a.loadConfig()
		if err != nil {
			return err
		}
		if cmd.Flags().Changed("http") {
			cfg.HTTP.Listen = *listen
		}
		return node.New(cfg, roles(cfg), a.logger).Run(cmd.Context())
	}
	return cmd
}
