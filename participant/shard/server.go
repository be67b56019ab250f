// Package shard is a participant's hold on one MySQL server: it finds the
// primary, checks it, fences earlier owners off, and keeps Lockstep's own tables.
package shard

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/participant/catalog"
	"github.com/lockstep/lockstep/participant/wire"
)

// Options describe a shard.
type Options struct {
	Cluster events.Name
	Name    string
	Log     events.LogID
	Config  config.Shard
	// LockWait is how long a statement may wait for a lock.
	LockWait time.Duration
}

// Refusal is a reason not to use a server that no waiting mends.
type Refusal struct{ Reason string }

func (r *Refusal) Error() string { return r.Reason }

func refuse(format string, args ...any) error { return &Refusal{fmt.Sprintf(format, args...)} }

// Server is one run of one server. Once that restarts or is replaced, all fails.
type Server struct {
	Options
	Addr string
	Settings
	Catalog *catalog.Catalog

	dsn *driver.Config
	// label starts the names of the locks that mark the shard's connections.
	label string
	// boundEpoch is the epoch that the server had when it was found.
	boundEpoch events.Position
	// identity is what readIdentity gave at the fence.
	identity uint64

	// anchor lasts as long as the Server, and so proves that it is the same.
	anchorMu sync.Mutex
	anchor   *Session
	epoch    events.Position
	watch    *watch

	mu       sync.Mutex
	closed   bool
	sessions [slots]*Session
	holds    []*Hold
	pins     map[events.Key]*pin
	zones    map[string]*zone
	pool
}

// Open connects to the shard's primary, and binds its schema to the log.
func Open(ctx context.Context, opts Options) (*Server, error) {
	dsn, err := opts.Config.MySQL()
	if err != nil {
		return nil, err
	}
	s, err := findPrimary(ctx, opts, dsn)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, s.anchor.Close)()
	if err := s.accept(ctx); err != nil {
		s.Close()
		return nil, fmt.Errorf("%s: %w", s.Addr, err)
	}
	s.Catalog = catalog.New(catalog.Options{
		Schema: s.Schema, NameCase: s.NameCase,
		SoleWriter: opts.Config.SoleWriter, MariaDB: s.MariaDB, ServerSQLMode: s.serverSQLMode,
	})
	return s, nil
}

func (s *Server) accept(ctx context.Context) error {
	if err := s.startWatch(ctx); err != nil {
		return err
	}
	if err := s.checkSettings(); err != nil {
		return err
	}
	if err := s.checkTemporary(); err != nil {
		return err
	}
	if err := s.readVariables(); err != nil {
		return err
	}
	s.noteBase()
	if err := s.readZones(); err != nil {
		return err
	}
	if err := s.bind(); err != nil {
		return err
	}
	return s.startPool()
}

// findPrimary picks the writable server with the highest epoch, and the first of equals.
func findPrimary(ctx context.Context, opts Options, dsn *driver.Config) (*Server, error) {
	addrs := Addrs(opts.Config, dsn)
	found, failures := make([]*Server, len(addrs)), make([]error, len(addrs))
	var probing sync.WaitGroup
	for i, addr := range addrs {
		probing.Go(func() {
			s := &Server{
				Options: opts, Addr: addr, dsn: dsn,
				pins: map[events.Key]*pin{}, zones: map[string]*zone{},
			}
			if err := s.probe(ctx); err != nil {
				s.Close()
				failures[i] = fmt.Errorf("%s: %w", addr, err)
			} else {
				found[i] = s
			}
		})
	}
	probing.Wait()
	found = slices.DeleteFunc(found, func(s *Server) bool { return s == nil })
	if len(found) == 0 {
		return nil, errors.Join(failures...)
	}
	best := slices.MaxFunc(found, func(a, b *Server) int { return int(a.boundEpoch) - int(b.boundEpoch) })
	for _, s := range found {
		if s != best {
			s.Close()
		}
	}
	return best, nil
}

func (s *Server) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, timing.Probe)
	defer cancel()
	conn, err := s.dial(ctx)
	if err != nil {
		return err
	}
	s.anchor = &Session{Conn: conn, server: s, slot: -1}
	conn.Limit(timing.Probe, time.Time{})
	if err := s.readSettings(); err != nil {
		return err
	}
	if err := s.checkPrimary(); err != nil {
		return err
	}
	bound, err := s.binding()
	if bound != nil {
		s.boundEpoch = bound.epoch
	}
	return err
}

// dial connects, and sets the variables that the DSN names. The connection has a time limit until it is watched.
func (s *Server) dial(ctx context.Context, capabilities ...uint32) (*wire.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, timing.Handshake)
	defer cancel()
	conn, err := wire.Dial(ctx, s.dsn, s.Addr, capabilities...)
	if slices.Contains(accessErrors, wire.Errno(err)) {
		return nil, refuse("%v; check the shard's dsn", err)
	}
	if err != nil {
		return nil, err
	}
	setup := []string{"SET NAMES utf8mb4"}
	for _, name := range slices.Sorted(maps.Keys(s.dsn.Params)) {
		setup = append(setup, "SET "+name+" = "+s.dsn.Params[name])
	}
	defer context.AfterFunc(ctx, conn.Close)()
	conn.Limit(timing.Handshake, time.Time{})
	if err := conn.Exec(strings.Join(append(setup, "SET autocommit = 1"), ";")); err != nil {
		conn.Close()
		return nil, fmt.Errorf("set the variables of the shard's dsn: %w", err)
	}
	return conn, nil
}

// Close closes every connection. The next owner's fence ends what they still run.
func (s *Server) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.watch.stop()
	for _, session := range append(s.sessions[:], s.anchor) {
		if session != nil {
			session.Close()
		}
	}
	if s.end != nil {
		s.end()
	}
}

func (s *Server) askAnchor(sql string) ([][]events.Value, error) {
	s.anchorMu.Lock()
	defer s.anchorMu.Unlock()
	rows, err := s.anchor.Rows(sql)
	if err != nil && wire.Errno(err) == 0 {
		s.anchor.Close() // a late reply would pass for the next one
	}
	return rows, err
}
