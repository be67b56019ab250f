package bench

import (
	"context"

	"github.com/lockstep/lockstep/testenv/bench/vitess"
)

// startVitess moves the site to servers of its own, since Vitess changes their
// global settings. Each shard is a keyspace.
func (s *site) startVitess(ctx context.Context, opts *Options) error {
	var keyspaces []string
	for i := range s.servers {
		keyspaces = append(keyspaces, shardName(i))
	}
	cluster, err := vitess.Start(ctx, keyspaces, opts.Progress)
	if err != nil {
		return err
	}
	s.servers, s.cleanups = cluster.Servers, append(s.cleanups, cluster.Close)
	if err := s.reachAll(); err != nil {
		return err
	}
	if err := s.startBaseline(ctx, opts.Logger); err != nil {
		return err
	}
	if err := cluster.Serve(ctx, s.schema); err != nil {
		return err
	}
	return s.enterProxy(cluster.DSN(keyspaces[0]))
}

func connectVitess(ctx context.Context, s *site) (client, error) { return connectProxy(ctx, s) }
