package bench

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/mysqld"
	"github.com/lockstep/lockstep/testenv/proxy"
)

// site is a workload's schemas, one on each server, and one route to them.
// Routes never share schemas, so that sole_writer is true.
type site struct {
	workload *Workload
	model    model
	route    route
	servers  []*mysqld.Server
	schema   string
	// dsns and pools have the workload's delay, and the route's relay.
	dsns   []string
	pools  []*sql.DB
	sender *sender
	// entrance is the DSN by which a MySQL client takes the route to the first shard.
	entrance string
	// proxy is a pool on the entrance, if that is the gateway or Vitess.
	proxy *sql.DB
	// js and orders are for checkouts.
	js     jetstream.JetStream
	orders jetstream.Stream

	cleanups []func() error
}

// openSite gives a site to close, even with an error.
func openSite(ctx context.Context, w *Workload, servers []*mysqld.Server, via route, opts *Options) (*site, error) {
	s := &site{workload: w, model: w.model(), route: via, servers: servers[:w.Shards], schema: "bench_" + strings.ToLower(rand.Text())}
	if via == viaVitess {
		return s, s.startVitess(ctx, opts)
	}
	if err := s.reachAll(); err != nil {
		return s, err
	}
	switch {
	case via != viaLockstep:
		return s, s.startBaseline(ctx, opts.Logger)
	case w.NATSNodes > 0:
		return s, s.startApart(ctx, opts.Program)
	}
	return s, s.startLockstep(ctx, opts.Logger)
}

// create makes the schemas and their rows, in a cluster that does not run yet.
func (s *site) create(ctx context.Context, opts testenv.Options) (*testenv.Cluster, error) {
	cluster, err := testenv.Start(ctx, opts)
	if err != nil || s.workload.Sysbench == "" {
		return cluster, err
	}
	if err := s.prepareSysbench(ctx); err != nil {
		return nil, errors.Join(err, cluster.Close())
	}
	return cluster, nil
}

// startBaseline runs nothing of Lockstep but, for checkouts, its NATS server.
func (s *site) startBaseline(ctx context.Context, logger *slog.Logger) error {
	cluster, err := s.create(ctx, s.options(logger))
	if err != nil {
		return err
	}
	if s.cleanups = append(s.cleanups, cluster.Close); !s.workload.Checkout {
		return nil
	}
	if err := cluster.Run(testenv.Roles{Server: true}).WaitReady(ctx); err != nil {
		return err
	}
	return s.openOrders(ctx, cluster)
}

func (s *site) reachAll() error {
	for _, server := range s.servers {
		if err := s.reach(server); err != nil {
			return err
		}
	}
	s.entrance = s.dsns[0]
	return nil
}

func (s *site) reach(server *mysqld.Server) error {
	settings, err := mysql.ParseDSN(server.DSN(s.schema))
	if err != nil {
		return err
	}
	if settings.Addr, err = s.delayed(settings.Addr); err != nil {
		return err
	}
	if s.route == viaRelay {
		hop, err := startRelay(settings.Addr)
		if err != nil {
			return err
		}
		settings.Addr, s.cleanups = hop.addr(), append(s.cleanups, hop.close)
	}
	s.dsns = append(s.dsns, settings.FormatDSN())
	settings.MultiStatements = true
	pool, err := s.openPool(settings.FormatDSN())
	s.pools = append(s.pools, pool)
	return err
}

func (s *site) openPool(dsn string) (*sql.DB, error) {
	settings, err := mysql.ParseDSN(dsn)
	if err != nil {
		return nil, err
	}
	settings.InterpolateParams = true
	connector, err := mysql.NewConnector(settings)
	if err != nil {
		return nil, err
	}
	pool := sql.OpenDB(connector)
	s.cleanups = append(s.cleanups, pool.Close)
	return pool, nil
}

// delayed gives the address at which a server is as far away as the workload says.
func (s *site) delayed(addr string) (string, error) {
	if s.workload.Delay == 0 {
		return addr, nil
	}
	link, err := proxy.Start(addr)
	if err != nil {
		return "", err
	}
	link.Delay(s.workload.Delay, s.workload.Delay)
	s.cleanups = append(s.cleanups, func() error { link.Close(); return nil })
	return link.Addr(), nil
}

func (s *site) options(logger *slog.Logger) testenv.Options {
	opts := testenv.Options{Idle: true, Logger: logger, Gateway: s.workload.Gateway}
	for i, server := range s.servers {
		opts.Shards = append(opts.Shards, testenv.Shard{
			Name: shardName(i), Server: server, Schema: s.schema, Script: s.model.script(), SoleWriter: !s.workload.OtherWriters,
		})
	}
	opts.Configure = func(cfg *testenv.Config) {
		for name, shard := range cfg.Shards {
			shard.DSN = s.dsns[shardIndex(name)]
			cfg.Shards[name] = shard
		}
	}
	return opts
}

func (s *site) startLockstep(ctx context.Context, logger *slog.Logger) error {
	cluster, err := s.create(ctx, s.options(logger))
	if err != nil {
		return err
	}
	defer func() { s.cleanups = append(s.cleanups, cluster.Close) }() // before the links that it needs to drain
	if err := s.serve(ctx, cluster); err != nil {
		return err
	}
	return s.connect(ctx, cluster)
}

func (s *site) enterProxy(dsn string) (err error) {
	s.entrance = dsn
	s.proxy, err = s.openPool(dsn)
	return err
}

func (s *site) connect(ctx context.Context, cluster *testenv.Cluster) error {
	if s.workload.Gateway {
		return s.enterProxy(cluster.GatewayDSN(shardName(0)))
	}
	nc, err := cluster.Connect()
	if err == nil {
		s.sender, err = newSender(nc, s.workload.Queued)
	}
	if err == nil && s.workload.Checkout {
		err = s.openOrders(ctx, cluster)
	}
	return err
}

// serve puts the delay between the roles and NATS too.
func (s *site) serve(ctx context.Context, cluster *testenv.Cluster) (err error) {
	if s.workload.Delay == 0 {
		return cluster.Serve(ctx)
	}
	if err := cluster.Run(testenv.Roles{Server: true}).WaitReady(ctx); err != nil {
		return err
	}
	far := *cluster.Config
	if far.NATS.Listen, err = s.delayed(far.NATS.Listen); err != nil {
		return err
	}
	cluster.Config = &far
	return cluster.Run(testenv.Roles{Coordinator: true, Gateway: s.workload.Gateway, Shards: far.ShardNames()}).WaitReady(ctx)
}

func (s *site) tallies(ctx context.Context) (all tallies, err error) {
	var reading errgroup.Group
	for i, pool := range s.pools {
		reading.Go(func() error { return pool.QueryRowContext(ctx, s.model.tallyQuery()).Scan(&all[i].money, &all[i].rows) })
	}
	err = reading.Wait()
	return all, err
}

// ErrWrong means that the shards do not hold what the clients were told.
var ErrWrong = errors.New("the shards do not hold what was acknowledged")

func (s *site) verify(ctx context.Context, want tallies) error {
	got, err := s.tallies(ctx)
	if err != nil {
		return err
	}
	for i := range got {
		if got[i] != want[i] {
			return fmt.Errorf("%w: shard %s has a sum of %d and %d added rows, and should have %d and %d",
				ErrWrong, shardName(i), got[i].money, got[i].rows, want[i].money, want[i].rows)
		}
	}
	if s.workload.Checkout {
		return s.verifyOrderIDs(ctx)
	}
	return nil
}

func (s *site) close() (err error) {
	for _, cleanup := range slices.Backward(s.cleanups) {
		err = errors.Join(err, cleanup())
	}
	return err
}
