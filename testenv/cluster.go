// Package testenv starts whole Lockstep clusters on this machine, with real
// MySQL servers and a real NATS server, for Lockstep's tests and for yours.
package testenv

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/internal/bus"
	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/testenv/mysqld"
	"github.com/lockstep/lockstep/testenv/port"
)

// The users of a cluster's config.
const (
	AppUser   = "app"
	AdminUser = "admin"
)

// Config is the content of a config file.
type Config = config.Config

// Shard describes one shard of a cluster.
type Shard struct {
	Name string
	// Script makes the shard's tables and rows, as the mysql client would run it.
	Script string
	// ScriptFile, if set, names the script in errors.
	ScriptFile string
	SoleWriter bool
	// Server holds the shard, and is left running. If nil, the cluster starts one for it.
	Server *mysqld.Server
	// Schema is the schema to make. The default is a name that nothing else has.
	Schema string
}

// Options describe a cluster.
type Options struct {
	Shards []Shard
	// ServerFlags go to the servers that the cluster starts, which else have stock limits.
	ServerFlags []string
	// Configure may change the config before it is written.
	Configure func(*Config)
	// HTTP gives the config an http.listen on a free port.
	HTTP bool
	// Gateway gives the config a gateway.listen on a free port.
	Gateway bool
	// Idle leaves Lockstep stopped: call Serve, or run it on ConfigFile.
	Idle bool
	// Logger is Lockstep's. The default discards.
	Logger *slog.Logger
	// Progress is told of slow first-time work. The default is standard error.
	Progress io.Writer
}

// Cluster is a set of shards, a config for them, and Lockstep in this process.
type Cluster struct {
	Config     *Config
	ConfigFile string

	logger   *slog.Logger
	shards   []shard
	serving  *Process
	cleanups []func() error
}

type shard struct {
	Shard
	db *sql.DB
}

// New is Start for a test. The cluster logs to the test, and is closed with it.
func New(t testing.TB, opts Options) *Cluster {
	t.Helper()
	if opts.Logger == nil {
		opts.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	}
	c, err := Start(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Error(err)
		}
	})
	return c
}

// Start starts a cluster, and waits until it serves. The context bounds only the start.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	c := &Cluster{Config: config.Default(), logger: cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))}
	err := c.startShards(ctx, opts)
	if err == nil {
		err = c.configure(opts)
	}
	if err == nil && !opts.Idle {
		err = c.Serve(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Cluster) startShards(ctx context.Context, opts Options) error {
	c.shards = make([]shard, len(opts.Shards))
	starting, ctx := errgroup.WithContext(ctx)
	for i, spec := range opts.Shards {
		s := &c.shards[i]
		s.Shard, s.Schema = spec, cmp.Or(spec.Schema, "shard_"+strings.ToLower(rand.Text()[:12]))
		c.cleanups = append(c.cleanups, func() error { return s.close(spec.Server == nil) })
		starting.Go(func() error {
			if err := s.start(ctx, mysqld.Options{Flags: opts.ServerFlags, Progress: opts.Progress}); err != nil {
				return fmt.Errorf("shard %s: %w", s.Name, err)
			}
			return nil
		})
	}
	return starting.Wait()
}

func (s *shard) start(ctx context.Context, server mysqld.Options) (err error) {
	if s.Server == nil {
		if s.Server, err = mysqld.Start(ctx, server); err != nil {
			return err
		}
	}
	if err := s.Server.CreateSchema(ctx, s.Schema, s.Script); err != nil {
		if s.ScriptFile != "" {
			err = fmt.Errorf("%s: %w", s.ScriptFile, err)
		}
		return err
	}
	s.db, err = s.Server.OpenAdmin(s.Schema)
	return err
}

func (s *shard) close(ownServer bool) error {
	if s.db != nil {
		s.db.Close()
	}
	if ownServer && s.Server != nil {
		return s.Server.Close()
	}
	return nil
}

func (c *Cluster) configure(opts Options) error {
	dir, err := os.MkdirTemp("", "lockstep-")
	if err != nil {
		return err
	}
	c.cleanups = append(c.cleanups, func() error { return os.RemoveAll(dir) })
	if c.Config.NATS.Listen, err = c.ReserveAddr(); err != nil {
		return err
	}
	c.Config.NATS.Store, c.ConfigFile = filepath.Join(dir, "log"), filepath.Join(dir, "lockstep.yaml")
	c.Config.Users[AppUser] = config.User{Password: rand.Text()}
	c.Config.Users[AdminUser] = config.User{Password: rand.Text(), Admin: true}
	for _, s := range c.shards {
		c.Config.Shards[s.Name] = config.Shard{DSN: s.Server.DSN(s.Schema), SoleWriter: s.SoleWriter}
	}
	if opts.HTTP {
		if c.Config.HTTP.Listen, err = c.ReserveAddr(); err != nil {
			return err
		}
	}
	if opts.Gateway {
		if c.Config.Gateway.Listen, err = c.ReserveAddr(); err != nil {
			return err
		}
	}
	if opts.Configure != nil {
		opts.Configure(c.Config)
	}
	return c.WriteConfig(c.ConfigFile)
}

// WriteConfig checks Config, and writes it to a file that only its owner can read.
func (c *Cluster) WriteConfig(path string) error {
	if err := c.Config.Validate(); err != nil {
		return err
	}
	text, err := c.Config.Marshal()
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

// Env has the variables by which a program finds the cluster: LOCKSTEP_CONFIG,
// and NATS_URL, NATS_USER and NATS_PASSWORD for AppUser, as the nats CLI reads them.
func (c *Cluster) Env() []string {
	return []string{
		"LOCKSTEP_CONFIG=" + c.ConfigFile,
		"NATS_URL=nats://" + c.Config.NATS.Listen,
		"NATS_USER=" + AppUser,
		"NATS_PASSWORD=" + c.Config.Users[AppUser].Password,
	}
}

// ReserveAddr gives a loopback host:port that stays free until Close.
func (c *Cluster) ReserveAddr() (string, error) {
	p, err := port.Reserve()
	if err != nil {
		return "", err
	}
	c.cleanups = append(c.cleanups, func() error { p.Release(); return nil })
	return p.Addr(), nil
}

// Shard describes a shard, with its Server and Schema filled in. It panics if there is none.
func (c *Cluster) Shard(name string) Shard { return c.find(name).Shard }

// DB reaches a shard's schema directly, with every privilege and multi-statements on.
func (c *Cluster) DB(name string) *sql.DB { return c.find(name).db }

func (c *Cluster) find(name string) *shard {
	i := slices.IndexFunc(c.shards, func(s shard) bool { return s.Name == name })
	if i < 0 {
		panic("testenv: the cluster has no shard " + name)
	}
	return &c.shards[i]
}

// Client connects to the running cluster as an application would. Close closes it.
func (c *Cluster) Client() (*lockstep.Client, error) {
	nc, err := c.Connect()
	if err != nil {
		return nil, err
	}
	return lockstep.New(nc, lockstep.WithName(string(c.Config.Name))), nil
}

// Connect opens a NATS connection as AppUser. Close closes it.
func (c *Cluster) Connect() (*nats.Conn, error) { return c.keep(bus.ConnectClient(c.Config)) }

// ConnectAdmin opens a NATS connection that also reaches the log. Close closes it.
func (c *Cluster) ConnectAdmin() (*nats.Conn, error) {
	return c.keep(bus.Connect(c.Config, "test", slog.New(slog.DiscardHandler)))
}

func (c *Cluster) keep(nc *nats.Conn, err error) (*nats.Conn, error) {
	if err == nil {
		c.cleanups = append(c.cleanups, func() error { nc.Close(); return nil })
	}
	return nc, err
}

// Close stops all that the cluster started, and removes its files.
func (c *Cluster) Close() error {
	var err error
	for _, cleanup := range slices.Backward(c.cleanups) {
		err = errors.Join(err, cleanup())
	}
	c.cleanups = nil
	return err
}
