package stress

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/child"
	"github.com/lockstep/lockstep/testenv/disk"
)

// soleWriters has the shards, and says which prepare without XA.
var soleWriters = map[string]bool{"a": true, "b": false, "c": true}

var shardNames = slices.Sorted(maps.Keys(soleWriters))

const natsNodes = 3

// cluster is the system under test.
type cluster struct {
	dir    string
	env    *testenv.Cluster
	shards []*shard
	// nats is nil, and serve is set, in the Serve topology.
	nats         *child.NATS
	serve        *process
	coordinators crew
	gateways     []*process
	// processes has all, and regular those that run between faults.
	processes, regular []*process
	// stores has the disk of each NATS server, if the run has disks.
	stores []*disk.Disk
	// ending says that the endings have begun.
	ending atomic.Bool

	// door leads app and admin to nats.
	door *child.Door
	js   jetstream.JetStream
	// pools lead to the gateways.
	pools      []*sql.DB
	app, admin *nats.Conn
	client     *lockstep.Client
}

func (c *cluster) start(ctx context.Context, opts Options, script string) (err error) {
	for _, name := range shardNames {
		c.shards = append(c.shards, &shard{name: name, soleWriter: soleWriters[name], dir: filepath.Join(c.dir, "mysqld-"+name)})
	}
	if opts.Disks {
		if err := c.mountDisks(opts.Topology); err != nil {
			return err
		}
	}
	if opts.Topology == Roles {
		if c.nats, err = opts.Program.StartNATS(c.dir, child.NATSOptions{Nodes: natsNodes}); err != nil {
			return err
		}
	}
	if err := c.startServers(ctx, opts); err != nil {
		return err
	}
	if err := c.configure(ctx, script); err != nil {
		return err
	}
	if err := c.startRoles(ctx, opts); err != nil {
		return err
	}
	if c.app, err = c.env.Connect(); err != nil {
		return err
	}
	// Faults break connections, and the library would print each break.
	c.app.SetErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})
	c.client = lockstep.New(c.app)
	if c.admin, err = c.env.ConnectAdmin(); err != nil {
		return err
	}
	if c.js, err = jetstream.New(c.admin); err != nil {
		return err
	}
	_, err = c.limitOrders(ctx, 0)
	return err
}

func (c *cluster) startServers(ctx context.Context, opts Options) error {
	var starting errgroup.Group
	for _, s := range c.shards {
		starting.Go(func() error { return s.start(ctx, opts.Progress) })
	}
	return starting.Wait()
}

func (c *cluster) embeddedStore() string { return filepath.Join(c.dir, "nats") }

// mountDisks gives each server that stores something a disk of its own.
func (c *cluster) mountDisks(topology Topology) (err error) {
	stores := []string{c.embeddedStore()}
	if topology == Roles {
		stores = child.NATSStores(c.dir, natsNodes)
	}
	for _, dir := range stores {
		store, err := disk.Mount(dir)
		if err != nil {
			return err
		}
		c.stores = append(c.stores, store)
	}
	for _, s := range c.shards {
		if s.disk, err = disk.Mount(s.dir); err != nil {
			return err
		}
	}
	return nil
}

// configure makes the schemas, and the config of the clients.
func (c *cluster) configure(ctx context.Context, script string) (err error) {
	if c.nats != nil {
		if c.door, err = c.nats.NewDoor(); err != nil {
			return err
		}
	}
	opts := testenv.Options{Idle: true, Gateway: true, Configure: func(cfg *testenv.Config) {
		if cfg.NATS.Store = c.embeddedStore(); c.door != nil {
			cfg.NATS = c.door.Settings
		}
		for _, s := range c.shards {
			cfg.Shards[s.name] = s.config()
		}
	}}
	for _, s := range c.shards {
		opts.Shards = append(opts.Shards, testenv.Shard{Name: s.name, Script: script, Server: s.server, Schema: schema})
	}
	c.env, err = testenv.Start(ctx, opts)
	return err
}

func (c *cluster) shard(name string) *shard { return c.shards[slices.Index(shardNames, name)] }

func (c *cluster) close() (err error) {
	for _, pool := range c.pools {
		pool.Close()
	}
	if c.env != nil {
		err = c.env.Close()
	}
	for _, p := range c.processes {
		p.Close()
	}
	if c.nats != nil {
		c.nats.Close()
	}
	for _, s := range c.shards {
		if err = errors.Join(err, s.close()); s.disk != nil {
			err = errors.Join(err, s.disk.Unmount())
		}
	}
	for _, store := range c.stores {
		err = errors.Join(err, store.Unmount())
	}
	return err
}
