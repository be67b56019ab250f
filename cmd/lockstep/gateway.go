package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/internal/node"
)

func gatewayCommand(a *app) *cobra.Command {
	var listen string
	roles := func(cfg *config.Config) node.Roles {
		cfg.Gateway.Listen = cmp.Or(listen, cfg.Gateway.Listen)
		return node.Roles{Gateway: true}
	}
	cmd := roleCommand(a, roles, &cobra.Command{
		Use:     "gateway",
		Short:   "Serve MySQL clients",
		Long:    "Serve MySQL clients on gateway.listen, with a coordinator of its own. Any number of gateways may run.",
		Example: "  lockstep gateway --listen 127.0.0.1:15307 --http 127.0.0.1:8083",
	})
	cmd.Flags().StringVar(&listen, "listen", "", "take MySQL clients on `HOST:PORT` instead of the config's gateway.listen")
	return cmd
}
