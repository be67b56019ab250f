package binlogcheck

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"

	"github.com/go-sql-driver/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/binlog"
)

const errNoSuchTable = 1146

// host is a server that has, or may have, a shard.
type host struct {
	*binlog.Server
	// bound is false if Lockstep has never used the schema.
	bound bool
	epoch events.Position
}

// connect finds the shard's primary, given the shard's epoch in the log. If that
// is another server than before, its binlog is read from the start.
func (s *shard) connect(ctx context.Context, epoch events.Position) error {
	h, err := s.choose(ctx, epoch)
	if err != nil {
		return err
	}
	if err := h.CheckFormat(ctx); err != nil {
		h.Close()
		return lastingError{err}
	}
	if s.reading != nil && s.host.Addr() == h.Addr() && !s.gone {
		h.Close()
		s.host.bound, s.chosenIn = h.bound, epoch
		return nil
	}
	start, err := h.Start(ctx)
	if err != nil {
		h.Close()
		return err
	}
	s.begin(h, start)
	s.chosenIn = epoch
	return nil
}

// choose prefers a writable server, and then the highest epoch. It does not
// settle for one that may be stale while another does not answer.
func (s *shard) choose(ctx context.Context, epoch events.Position) (*host, error) {
	dsn, err := s.config.MySQL()
	if err != nil {
		return nil, err
	}
	addrs := append([]string{dsn.Addr}, s.config.Failover...)
	hosts, errs := make([]*host, len(addrs)), make([]error, len(addrs))
	var wg sync.WaitGroup
	for i, addr := range addrs {
		wg.Go(func() { hosts[i], errs[i] = s.open(ctx, redirect(dsn, addr)) })
	}
	wg.Wait()
	var best *host
	hosts = slices.DeleteFunc(hosts, func(h *host) bool { return h == nil })
	for _, h := range hosts {
		if best == nil || best.ReadOnly && !h.ReadOnly || best.ReadOnly == h.ReadOnly && h.epoch > best.epoch {
			best = h
		}
	}
	if err = errors.Join(errs...); best != nil && (err == nil || !best.ReadOnly && best.epoch >= epoch) {
		err = nil
	}
	for _, h := range hosts {
		if h != best || err != nil {
			h.Close()
		}
	}
	return best, err
}

func redirect(dsn *mysql.Config, addr string) *mysql.Config {
	if addr == dsn.Addr {
		return dsn
	}
	other := dsn.Clone()
	other.Net, other.Addr = "tcp", addr
	if name, _, _ := net.SplitHostPort(dsn.Addr); other.TLS != nil && other.TLS.ServerName == name {
		other.TLS.ServerName, _, _ = net.SplitHostPort(addr)
	}
	return other
}

func (s *shard) open(ctx context.Context, dsn *mysql.Config) (*host, error) {
	server, err := binlog.Open(ctx, dsn)
	if err != nil {
		return nil, err
	}
	h := &host{Server: server}
	var name string
	var log events.LogID
	err = server.DB.QueryRowContext(ctx, "SELECT shard, log_id, epoch FROM "+events.TableShard).Scan(&name, &log, &h.epoch)
	if errors.Is(err, sql.ErrNoRows) || errors.Is(err, &mysql.MySQLError{Number: errNoSuchTable}) {
		return h, nil
	}
	if h.bound = true; err == nil && (name != s.name || log != s.log) {
		err = fmt.Errorf("schema %s is shard %q of log %s, and this is log %s", dsn.DBName, name, log, s.log)
	}
	if err != nil {
		server.Close()
		return nil, fmt.Errorf("%s: %w", dsn.Addr, err)
	}
	return h, nil
}
