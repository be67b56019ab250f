// Package mysqld runs real MySQL and MariaDB servers on loopback, for tests,
// demos and benchmarks. Each has row binlogs and GTIDs and syncs every commit.
// Its limits are the stock ones, unless Options.Flags raise them. None
// outlives the process that started it.
//
// The server program is the first of: Options.Binary, LOCKSTEP_MYSQLD, the
// version that LOCKSTEP_MYSQL_VERSION names (see Install), mysqld or mariadbd
// on PATH, and one installed into the user's cache folder.
package mysqld

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/lockstep/lockstep/testenv/child/guard"
	"github.com/lockstep/lockstep/testenv/port"
)

// Options adjusts Start. The zero value is fine.
type Options struct {
	// Dir holds the server's files, which stay after Close and are used again
	// by the next Start. If empty, a temporary folder is used and removed.
	Dir string
	// Flags are passed to the server after the defaults, so they override them.
	Flags []string
	// Zone, if set, is the server's TZ, and so what time_zone=SYSTEM means.
	Zone string
	// Binary is the mysqld or mariadbd to run.
	Binary string
	// Progress is told of slow first-time work. The default is standard error.
	Progress io.Writer
}

// Server is one server. Its methods are safe for concurrent use.
type Server struct {
	build    build
	flags    []string
	home     *home
	identity identity
	port     *port.Port
	admin    *sql.DB
	source   *Server // set if the server was started as a replica

	mu       sync.Mutex
	process  *guard.Process
	settings map[string]string // changed while running, and passed to later launches
	zone     string
	backups  []*Backup
	closed   bool
}

var errClosed = errors.New("mysqld: the server is closed")

// Start starts a server and waits until it answers. The context bounds only
// the start; the server runs until Close.
func Start(ctx context.Context, opts Options) (*Server, error) {
	return start(ctx, opts, newIdentity(), nil)
}

// start takes the data from a backup, if there is one.
func start(ctx context.Context, opts Options, id identity, from *Backup) (*Server, error) {
	if opts.Progress == nil {
		opts.Progress = os.Stderr
	}
	b, err := findBuild(ctx, opts.Binary, opts.Progress)
	if err != nil {
		return nil, fmt.Errorf("mysqld: %w", err)
	}
	b.lowerCase = slices.Contains(opts.Flags, LowerCaseNames)
	h, err := openHome(opts.Dir)
	if err != nil {
		return nil, fmt.Errorf("mysqld: %w", err)
	}
	s := &Server{build: b, flags: slices.Clone(opts.Flags), home: h, zone: opts.Zone, settings: map[string]string{}}
	if s.identity, err = h.populate(ctx, b, id, opts.Progress); err == nil && from != nil {
		err = from.seed(h)
	}
	if err == nil {
		err = s.launchOnFreePort(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("mysqld: %w", err), s.Close())
	}
	return s, nil
}

// Addr returns the server's host:port.
func (s *Server) Addr() string { return s.port.Addr() }

// MariaDB reports whether the server is MariaDB rather than MySQL.
func (s *Server) MariaDB() bool { return s.build.mariaDB }

// Admin returns a pool of connections with every privilege, no default schema
// and multi-statements on. It survives restarts, and Close closes it.
func (s *Server) Admin() *sql.DB { return s.admin }

// Kill sends SIGKILL and waits until the server is gone. Its data stays.
func (s *Server) Kill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.process.Kill()
}

// Halt is like Kill, and leaves none of the server's files open until Restart,
// so that the disk of Options.Dir can be unmounted.
func (s *Server) Halt() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.process.Kill()
	s.home.unlock()
}

// Restart kills the server if it is running, starts it with the same port and
// data, and waits until it answers.
func (s *Server) Restart(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errClosed
	}
	s.process.Kill()
	if err := s.home.relock(); err != nil {
		return err
	}
	return s.launch(ctx)
}

// SetZone changes Options.Zone from the next restart on, as if the server moved to another machine.
func (s *Server) SetZone(zone string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.zone = zone
}

// Pause freezes the server with SIGSTOP, and returns once it is frozen.
// Connections stay open and get no answers.
func (s *Server) Pause() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.process.Pause()
}

// Resume undoes Pause.
func (s *Server) Resume() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.process.Resume()
}

// Close kills the server and removes its backups, and its folder if that was
// temporary. Calling it again does nothing.
func (s *Server) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	s.release()
	errs := []error{s.home.close()}
	for _, b := range s.backups {
		errs = append(errs, b.home.close())
	}
	return errors.Join(errs...)
}

// release gives up whatever a launch got as far as holding.
func (s *Server) release() {
	if s.process != nil {
		s.process.Kill()
	}
	if s.admin != nil {
		s.admin.Close()
	}
	if s.port != nil {
		s.port.Release()
	}
}
