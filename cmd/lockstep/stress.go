package main

import (
	"io"
	"math/rand/v2"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/internal/jsonout"
	"github.com/lockstep/lockstep/testenv/child"
	"github.com/lockstep/lockstep/testenv/stress"
)

func stressCommand(*app) *cobra.Command {
	var opts stress.Options
	cmd := &cobra.Command{
		Use:   "stress",
		Short: "Run a workload with faults on a cluster of its own, and verify it",
		Long: `Start three MySQL servers and Lockstep, run bank transfers and appends to lists while faults are
injected, and then check the answers, the rows and the binlogs. The run ends once it has reached
all of --duration, --faults and --transactions, or after a minute if none is given.

Faults come in waves of up to three that share no shard. Healing is timed from when the needed
servers are reachable until a probe commits on all shards that no other fault disturbs.

A load is heavy work, and runs alone. It does not count towards --faults, and is not timed as healing.
A takeover or an error 1180 that no fault explains fails the run.

Exit status: 0 if all checks pass; 1 if not, and the logs and the history are kept; 2 if it could not run.

Faults of topology serve (one process, with the embedded NATS server):` + listKinds(stress.Kinds(stress.Serve, false)) + `

Faults of topology roles (two coordinators, spare participants, three NATS servers):` + listKinds(stress.Kinds(stress.Roles, false)) + `

The last three of each list need an operator, so they run once, after the checks.

Faults that --disks adds:` + listKinds(stress.DiskKinds()) + `

Loads:` + listKinds(stress.Loads()),
		Example: `  lockstep stress
  lockstep stress --faults 1000 --transactions 1000000 --heal-within 5s
  lockstep stress --topology serve --seed 7 --only mysqld-killed,serve-killed`,
		Args: cobra.NoArgs,
	}
	asJSON, flags := jsonFlag(cmd), cmd.Flags()
	flags.Uint64Var(&opts.Seed, "seed", 0, "the `N` that decides the faults and their order (default random)")
	flags.DurationVar(&opts.Duration, "duration", 0, "run for at least this long")
	flags.IntVar(&opts.Faults, "faults", 0, "inject at least `N` faults")
	flags.IntVar(&opts.Transactions, "transactions", 0, "run at least `N` transactions")
	flags.StringSliceVar(&opts.Only, "only", nil, "run only these faults and loads, as `KIND,…`; each such load runs at least once")
	flags.StringVar((*string)(&opts.Topology), "topology", string(stress.Roles), "`serve` or roles")
	flags.BoolVar(&opts.Disks, "disks", false, "put each server on a loop device that can fill up and lose power (needs Linux and root)")
	flags.IntVar(&opts.Clients, "clients", stress.DefaultClients, "keep `N` transactions in flight")
	flags.DurationVar(&opts.HealWithin, "heal-within", 0, "fail if a fault takes longer to heal")
	flags.BoolVar(&opts.Keep, "keep", false, "keep the logs and the history even after a pass")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !flags.Changed("seed") {
			opts.Seed = uint64(rand.Uint32())
		}
		return runStress(cmd, opts, *asJSON)
	}
	cmd.AddCommand(&cobra.Command{
		Use: child.NATSCommand + " CONFIG", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return child.ServeNATS(cmd.Context(), args[0]) },
	})
	return cmd
}

func listKinds(kinds []string) string {
	var b strings.Builder
	for i, name := range kinds {
		if i%4 == 0 {
			b.WriteString("\n ")
		}
		b.WriteString(" " + name)
	}
	return b.String()
}

func runStress(cmd *cobra.Command, opts stress.Options, asJSON bool) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	opts.Program, opts.Progress = child.Program(self), cmd.ErrOrStderr()
	report, err := stress.Run(cmd.Context(), opts)
	if err != nil {
		return err
	}
	write := report.WriteText
	if asJSON {
		write = func(w io.Writer) error { return jsonout.Write(w, report) }
	}
	if err := write(cmd.OutOrStdout()); err != nil || report.Verdict.ExitCode() == exitOK {
		return err
	}
	return &exitError{status: report.Verdict.ExitCode()}
}
