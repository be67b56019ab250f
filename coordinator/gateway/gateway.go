// Package gateway lets MySQL clients run interactive transactions across shards.
// It keeps each connection's state, and routes each statement to one shard.
package gateway

import (
	"context"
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
	"github.com/go-mysql-org/go-mysql/server"

	"github.com/lockstep/lockstep/coordinator"
	"github.com/lockstep/lockstep/internal/config"
)

const (
	// drainTime is how long statements that are running may go on once the gateway is stopping.
	drainTime   = 1500 * time.Millisecond
	acceptPause = 50 * time.Millisecond
)

var errStopping = errors.New("the gateway is stopping")

// Gateway is the gateway role. Any number may run.
type Gateway struct {
	config      *config.Config
	coordinator *coordinator.Coordinator
	logger      *slog.Logger
	// schemas has what its server calls each shard.
	schemas map[string]string
	server  *server.Server
	open    atomic.Bool

	mu sync.Mutex
	// connections counts the sockets, and sessions has those that have logged in.
	connections int
	sessions    map[uint32]*session
}

// New makes a gateway, whose coordinator must run for as long as it does.
func New(cfg *config.Config, c *coordinator.Coordinator, logger *slog.Logger) *Gateway {
	return &Gateway{config: cfg, coordinator: c, logger: logger, schemas: map[string]string{}, sessions: map[uint32]*session{}}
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
			time.Sleep(acceptPause)
		}
	}
	g.open.Store(false)
	defer time.AfterFunc(drainTime, func() { end(errStopping) }).Stop()
	serving.Wait()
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
		g.schemas[name] = dsn.DBName
	}
	g.server, err = newServer(g.config.Gateway.TLS)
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
		g.with(func() { g.sessions[s.conn.ConnectionID()] = s })
		defer g.with(func() { delete(g.sessions, s.conn.ConnectionID()) })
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
