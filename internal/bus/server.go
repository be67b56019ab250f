// Package bus runs the embedded NATS server, and connects to it or to the user's own.
package bus

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/internal/timing"
)

// ErrStoreBusy means that another server has the store open.
var ErrStoreBusy = errors.New("another Lockstep process has the store open")

// Server is an embedded NATS server that syncs every write.
type Server struct {
	// nats changes when Run restarts it.
	nats   atomic.Pointer[server.Server]
	config *config.Config
	listen *server.Options
	lock   *flock.Flock
	logger *slog.Logger
	// own has full rights. It lives as long as the process, so no config needs an admin.
	own *server.User
}

// StartServer opens the store, creating it if need be, and listens. It returns
// once JetStream is ready.
func StartServer(cfg *config.Config, logger *slog.Logger) (*Server, error) {
	opts, err := listenOptions(&cfg.NATS)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(cfg.NATS.Store, 0o700); err != nil {
		return nil, fmt.Errorf("create nats.store: %w", err)
	}
	return start(cfg, opts, logger)
}

// OpenStore opens the existing store of a stopped server, without listening.
func OpenStore(cfg *config.Config, logger *slog.Logger) (*Server, error) {
	if _, err := os.Stat(filepath.Join(cfg.NATS.Store, server.JetStreamStoreDir)); err != nil {
		return nil, fmt.Errorf("nats.store holds no log: %w", err)
	}
	return start(cfg, &server.Options{DontListen: true}, logger)
}

func listenOptions(n *config.NATS) (*server.Options, error) {
	host, portText, splitErr := net.SplitHostPort(n.Listen)
	port, err := strconv.Atoi(portText)
	if splitErr != nil || err != nil {
		return nil, fmt.Errorf("nats.listen is %q: write it as host:port", n.Listen)
	}
	if port == 0 {
		port = server.RANDOM_PORT
	}
	opts := &server.Options{Host: host, Port: port}
	if n.TLS.Enabled() {
		opts.TLSConfig, err = n.TLS.Load()
	}
	return opts, err
}

func start(cfg *config.Config, opts *server.Options, logger *slog.Logger) (*Server, error) {
	if !cfg.NATS.Embedded() {
		return nil, errors.New("the config sets nats.url, so it has no embedded server")
	}
	s := &Server{
		lock:   flock.New(filepath.Join(cfg.NATS.Store, "lock")),
		config: cfg,
		listen: opts,
		logger: logger,
		own:    &server.User{Username: "lockstep-" + rand.Text(), Password: rand.Text()},
	}
	if locked, err := s.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock nats.store: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("%s: %w: stop it, or choose another nats.store", cfg.NATS.Store, ErrStoreBusy)
	}
	if err := s.launch(); err != nil {
		s.Close()
		return nil, fmt.Errorf("start the embedded NATS server: %w", err)
	}
	return s, nil
}

func (s *Server) launch() error {
	size, err := s.checkDisk()
	if err != nil {
		return err
	}
	opts := s.listen.Clone()
	if err := grantAccess(opts, s.config, s.own); err != nil {
		return err
	}
	opts.JetStream, opts.StoreDir, opts.SyncAlways, opts.NoSigs = true, s.config.NATS.Store, true, true
	// Its own limit would stay at what is free now. Room follows the disk.
	opts.JetStreamMaxStore = int64(size)
	running, err := server.NewServer(opts)
	if err != nil {
		return err
	}
	if err := awaitStart(running, s.logger); err != nil {
		stop(running)
		return err
	}
	if addr, listens := running.Addr().(*net.TCPAddr); listens {
		s.listen.Port = addr.Port
	}
	// Sooner, connections within the process would find streams missing that are being recovered.
	s.nats.Store(running)
	return nil
}

func awaitStart(running *server.Server, logger *slog.Logger) error {
	log := &serverLog{logger: logger, fatal: make(chan error, 1)}
	running.SetLogger(log, false, false)
	running.Start() // returns once the store is recovered and the port is bound
	select {
	case err := <-log.fatal:
		return err
	default:
	}
	if !running.ReadyForConnections(timing.Handshake) {
		return errors.New("it did not become ready")
	}
	log.started.Store(true)
	return nil
}

func stop(running *server.Server) {
	if running != nil {
		running.Shutdown()
		running.WaitForShutdown()
	}
}

// Connect opens a connection with full rights, within the process. The role
// names it in the server's messages.
func (s *Server) Connect(role string) (*nats.Conn, error) {
	opts := append(ownOptions(s.config.Name, role, s.logger), nats.InProcessServer(mendedPipe{&s.nats}), nats.UserInfo(s.own.Username, s.own.Password))
	nc, err := nats.Connect("", opts...)
	if err != nil {
		return nil, fmt.Errorf("connect to the embedded NATS server: %w", err)
	}
	return nc, nil
}

// Addr is the host:port that the server listens on, or "" after OpenStore.
func (s *Server) Addr() string {
	if addr := s.nats.Load().Addr(); addr != nil {
		return addr.String()
	}
	return ""
}

// Close stops the server and frees the store. It may be called again.
func (s *Server) Close() {
	stop(s.nats.Load())
	if err := s.lock.Unlock(); err != nil {
		s.logger.Warn("cannot unlock the store", "error", err)
	}
}
