package bench

import (
	"context"
	"os"

	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/child"
)

// startApart runs NATS, a coordinator, each participant and any gateway as processes of their own.
func (s *site) startApart(ctx context.Context, program child.Program) error {
	dir, err := os.MkdirTemp("", "lockstep-bench-")
	if err != nil {
		return err
	}
	s.cleanups = append(s.cleanups, func() error { return os.RemoveAll(dir) })
	nats, err := program.StartNATS(dir, child.NATSOptions{Nodes: s.workload.NATSNodes})
	if err != nil {
		return err
	}
	s.cleanups = append(s.cleanups, func() error { nats.Close(); return nil })
	opts := s.options(nil)
	opts.Configure = func(cfg *testenv.Config) { cfg.NATS = nats.Settings() }
	cluster, err := s.create(ctx, opts)
	if err != nil {
		return err
	}
	s.cleanups = append(s.cleanups, cluster.Close)

	starting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := nats.WaitHealthy(starting); err != nil {
		return err
	}
	commands := [][]string{{"coordinator"}}
	for _, shard := range cluster.Config.ShardNames() {
		commands = append(commands, []string{"participant", "--shard", shard})
	}
	if s.workload.Gateway {
		commands = append(commands, []string{"gateway"})
	}
	for _, command := range commands {
		role, err := program.Role(dir, command[len(command)-1], cluster.Config, command...)
		if err != nil {
			return err
		}
		s.cleanups = append(s.cleanups, func() error { role.Close(); return nil })
		if err := role.Start(); err != nil {
			return err
		}
		if err := role.WaitHealthy(starting); err != nil {
			return err
		}
	}
	return s.connect(ctx, cluster)
}
