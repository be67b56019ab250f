// Package gateway lets MySQL clients run interactive transactions across shards.
//
// It reads a statement only as far as routing needs, changes a shard's name into its
// schema's, and passes it to a real session of that shard. The server's packets come
// back as they are. What no one server can know stays here: the transaction across
// shards, and the variables that follow the client from one connection to the next.
package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/packet"

	"github.com/lockstep/lockstep/coordinator"
	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/internal/timing"
)

var errStopping = errors.New("the gateway is stopping")

// Gateway is the gateway role. Any number may run.
type Gateway struct {
	config      *config.Config
	coordinator *coordinator.Coordinator
	logger      *slog.Logger
	shards      map[string]*shard
	// names has the shards', sorted.
	names []string
	// tls is nil for a gateway with no certificate.
	tls    *tls.Config
	lastID atomic.Uint32
	open   atomic.Bool

	mu sync.Mutex
	// connections counts the sockets, and sessions has those that have logged in.
	connections int
	sessions    map[uint32]*session
	// knownWrites has the descriptions of some.
	knownWrites map[write][]byte
}

// New makes a gateway, whose coordinator must run for as long as it does.
func New(cfg *config.Config, c *coordinator.Coordinator, logger *slog.Logger) *Gateway {
	return &Gateway{
		config: cfg, coordinator: c, logger: logger, names: cfg.ShardNames(),
		shards: map[string]*shard{}, sessions: map[uint32]*session{}, knownWrites: map[write][]byte{},
	}
}

// Ready reports whether the gateway takes connections.
func (g *Gateway) Ready() bool { return g.open.Load() }

// Run serves until ctx ends. Open transactions are then rolled back.
func (g *Gateway) Run(ctx context.Context) error {
	if err := g.configure(); err != nil {
		return fmt.Errorf("gateway: %w", err)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", g.config.Gateway.Listen)
	if err != nil {
		return fmt.Errorf("gateway.listen: %w", err)
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	life, end := context.WithCancelCause(context.WithoutCancel(ctx))
	defer end(nil)
	var serving sync.WaitGroup
	g.open.Store(true)
	for ctx.Err() == nil {
		if conn, err := listener.Accept(); err == nil {
			serving.Go(func() { g.serve(life, ctx, conn) })
		} else if ctx.Err() == nil {
			g.logger.Warn("the gateway cannot accept a connection", "error", err)
			time.Sleep(timing.FirstRetry)
		}
	}
	g.open.Store(false)
	defer time.AfterFunc(timing.GatewayDrain, func() { end(errStopping) }).Stop()
	served := make(chan struct{})
	go func() { serving.Wait(); close(served) }()
	select {
	case <-served:
	case <-time.After(timing.GatewayDrain + timing.Flush/2):
		// Those that are left wait for a server to commit or roll back, and end when its participant stops.
	}
	return nil
}

func (g *Gateway) configure() (err error) {
	if g.config.Gateway.Listen == "" {
		return errors.New("it has no address: set gateway.listen in the config, or pass --listen")
	}
	for name, shard := range g.config.Shards {
		dsn, err := shard.MySQL()
		if err != nil {
			return err
		}
		g.shards[name] = newShard(name, dsn.DBName)
	}
	if files := g.config.Gateway.TLS; files.Enabled() {
		g.tls, err = files.Load()
	}
	return err
}

// serve runs a connection. When taking ends, it finishes its command; when life ends, it is cut.
func (g *Gateway) serve(life, taking context.Context, conn net.Conn) {
	defer conn.Close()
	defer g.count(-1)
	if g.count(1) > g.config.Gateway.MaxConnections {
		full := failure(mysql.ER_CON_COUNT_ERROR, "Too many connections: gateway.max_connections is %d", g.config.Gateway.MaxConnections)
		_ = packet.NewTLSConn(conn).WritePacket(appendError(make([]byte, headerSize), full)) // the connection closes either way
		return
	}
	defer func() {
		if r := recover(); r != nil {
			g.logger.Error("the gateway dropped a connection", "client", conn.RemoteAddr(), "panic", r, "stack", string(debug.Stack()))
		}
	}()
	s := newSession(life, g, conn)
	defer s.close()
	defer context.AfterFunc(taking, s.drain)()
	if s.logIn() == nil {
		g.with(func() { g.sessions[s.id] = s })
		defer g.with(func() { delete(g.sessions, s.id) })
		s.serve()
	}
}

func (g *Gateway) count(change int) (connections int) {
	g.with(func() { g.connections += change; connections = g.connections })
	return connections
}

func (g *Gateway) with(do func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	do()
}
