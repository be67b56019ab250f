// Package reparent switches a shard to a replica of its primary, losing nothing.
//
// At most one of the two is writable at any moment, so a run that is killed
// leaves the shard waiting and never split. Running it again finishes the switch.
package reparent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/participant/shard"
	"github.com/lockstep/lockstep/projector/repair"
)

// Options describe a switch.
type Options struct {
	Shard, To string
	// Admin is an account on all of the shard's servers. Its address and schema do not matter.
	Admin *mysql.Config
	// Wait bounds each wait: for the replica, for the hold, and for the takeover.
	Wait time.Duration
	By   string
}

// Result says what a switch did. From is empty if the server was the primary already.
type Result struct {
	From, To string
	// Shards has all that moved, as several may share a server.
	Shards []string
	Pause  time.Duration
}

type switching struct {
	Options
	cfg      *config.Config
	log      *repair.Cursor
	hosts    []*host
	from, to *host
	shards   []string
}

// Run makes a replica the shard's primary.
func Run(ctx context.Context, cfg *config.Config, log *eventlog.Log, opts Options) (Result, error) {
	s := &switching{Options: opts, cfg: cfg}
	hosts, err := s.survey(ctx)
	for _, h := range hosts {
		defer h.db.Close()
	}
	if err != nil {
		return Result{}, err
	}
	s.hosts = hosts
	result := Result{To: s.To, Shards: s.shards}
	if !s.to.writable {
		result.From = s.from.addr
		// The lag is made up before anyone has to wait.
		if err := s.to.catchUp(ctx, s.from, s.Wait); err != nil {
			return Result{}, err
		}
	}
	if s.log, err = repair.Current(ctx, log); err != nil {
		return Result{}, err
	}
	began := time.Now()
	err = s.holding(ctx, s.shards, func() error { return s.cutOver(ctx) })
	result.Pause = time.Since(began)
	return result, err
}

func (s *switching) note() events.Note { return events.Note{By: s.By, Reason: "reparent to " + s.To} }

func (s *switching) holding(ctx context.Context, shards []string, work func() error) error {
	if len(shards) == 0 {
		return work()
	}
	return s.log.Holding(ctx, events.Barrier{Shard: shards[0], Note: s.note()}, func() error {
		return s.holding(ctx, shards[1:], work)
	})
}

func (s *switching) cutOver(ctx context.Context) error {
	if s.to.writable {
		return nil
	}
	// With no primary nothing commits, and nobody is there to put a hold in force.
	if s.from.writable {
		for _, name := range s.shards {
			if err := s.log.AwaitInForce(ctx, name, nil, s.Wait); err != nil {
				return err
			}
		}
	}
	err := s.from.demote(ctx)
	if err == nil {
		err = s.catchUp(ctx)
	}
	if err != nil && s.from.writable {
		return errors.Join(err, s.from.makeWritable(ctx))
	}
	if err == nil {
		err = s.to.promote(ctx)
	}
	if err != nil {
		return fmt.Errorf("%w; the shard may have no primary now, so run this command again", err)
	}
	return s.awaitTakeover(ctx)
}

// catchUp minds every server if none is writable, as any of them may have been the primary.
func (s *switching) catchUp(ctx context.Context) error {
	for _, h := range s.hosts {
		if h == s.from || h != s.to && !s.from.writable {
			if err := s.to.catchUp(ctx, h, s.Wait); err != nil {
				return err
			}
		}
	}
	return nil
}

// awaitTakeover ends the back-off of participants that found no primary.
func (s *switching) awaitTakeover(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.Wait)
	defer cancel()
	epochs := map[string]events.Position{}
	for _, name := range s.shards {
		epochs[name] = s.log.Shard(name).Epoch
	}
	var err error
	for _, name := range s.shards {
		if err == nil {
			_, err = s.log.Append(ctx, &events.Wake{Shard: name, Note: s.note()})
		}
	}
	if err == nil {
		err = s.log.Await(ctx, func() (bool, error) {
			return !slices.ContainsFunc(s.shards, func(name string) bool { return s.log.Shard(name).Epoch == epochs[name] }), nil
		})
	}
	if err != nil {
		return fmt.Errorf("%s is the primary now, but no participant has taken over there yet; see `lockstep status`: %w", s.To, err)
	}
	return nil
}

// survey finds the two servers, and gives all that it has opened.
func (s *switching) survey(ctx context.Context) (hosts []*host, err error) {
	dsn, err := s.cfg.Shards[s.Shard].MySQL()
	if err != nil {
		return nil, err
	}
	addrs := shard.Addrs(s.cfg.Shards[s.Shard], dsn)
	if !slices.Contains(addrs, s.To) {
		return nil, fmt.Errorf("shard %s has the servers %q; add %s to its `failover`, and restart its participants", s.Shard, addrs, s.To)
	}
	var unreached error
	for _, addr := range addrs {
		h, err := openHost(ctx, s.Admin, addr, dsn.DBName)
		if unreached = errors.Join(unreached, err); err != nil {
			continue
		}
		if hosts = append(hosts, h); addr == s.To {
			s.to = h
		} else if s.from != nil && s.from.writable && h.writable {
			return hosts, fmt.Errorf("both %s and %s are writable; make the replica read-only", s.from.addr, addr)
		} else if s.from == nil || h.writable || !s.from.writable && h.epoch > s.from.epoch {
			s.from = h
		}
	}
	switch {
	case s.to != nil && s.to.sharesStorage:
		return hosts, fmt.Errorf("%s has innodb_read_only on, so only its service can promote it; fail over there, and Lockstep follows", s.To)
	case s.to == nil, !s.to.writable && (s.from == nil || !s.from.writable && unreached != nil):
		return hosts, errors.Join(errors.New("a planned switch needs both the primary and the replica"), unreached)
	case s.to.writable && s.from != nil && s.from.writable:
		return hosts, fmt.Errorf("both %s and %s are writable; make the replica read-only", s.from.addr, s.To)
	}
	return hosts, s.findShards(ctx)
}

// findShards lists those that share the servers, and makes sure that each can follow.
func (s *switching) findShards(ctx context.Context) error {
	for _, name := range s.cfg.ShardNames() {
		spec := s.cfg.Shards[name]
		dsn, err := spec.MySQL()
		if err != nil {
			return err
		}
		switch addrs := shard.Addrs(spec, dsn); {
		case name != s.Shard && (s.from == nil || !slices.Contains(addrs, s.from.addr)):
			continue
		case !slices.Contains(addrs, s.To):
			return fmt.Errorf("shard %s shares %s, and would be left behind; add %s to its `failover`", name, s.from.addr, s.To)
		}
		h, err := openHost(ctx, dsn, s.To, dsn.DBName)
		if err != nil {
			return fmt.Errorf("shard %s's own account cannot use the replica: %w", name, err)
		}
		h.db.Close()
		s.shards = append(s.shards, name)
	}
	return nil
}
