package shard

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/participant/wire"
)

const (
	// watchers counts a shard's connections that are not in its pool: the anchor and the watch.
	watchers = 2
	// maxDials is how many connections are being made for clients at a time. A burst
	// would else overrun the server's backlog, for connections that it does not need.
	maxDials = 8
	// surveyInterval is how soon a shard makes room for another, or takes room that has come free.
	surveyInterval = 2 * timing.Check
	// idleSurveys is how long an idle connection is kept: 5 s.
	idleSurveys = 10
)

// errFull means that the server has no connection to give now.
var errFull = errors.New("the server has no connection to spare")

// fullErrors are those of a server, or an account, that is at its limit.
var fullErrors = []uint16{
	mysql.ER_CON_COUNT_ERROR, mysql.ER_TOO_MANY_USER_CONNECTIONS, mysql.ER_USER_LIMIT_REACHED, mysql.ER_CANT_CREATE_THREAD,
}

// pool has a shard's connections, within its budget.
type pool struct {
	// life ends with the Server.
	life  context.Context
	end   context.CancelFunc
	dials chan struct{}
	// Only survey uses these.
	serverRoll, accountRoll roll

	// The server's lock guards the rest.
	budget budget
	quotas quotas
	// idle has those of each use, the longest idle first.
	idle [uses][]*Session
	// open counts the connections, with those that are being made, and prepared their statements.
	open, prepared int
	openFor        [uses]int
	// starved counts Lockstep's own tasks that a full server has refused. Clients' connections go to them.
	starved int
	// shutOutAt is when the server last refused a connection for rounds.
	shutOutAt time.Time
	surveys   int
	turns     uint64
	// fenced says that a connection has passed the fence, so that more can be made.
	fenced bool
}

// startPool keeps the pool within its budget until the Server is closed.
func (s *Server) startPool() error {
	s.life, s.end = context.WithCancel(context.Background())
	s.dials = make(chan struct{}, maxDials)
	if err := s.enrol(); err != nil {
		return err
	}
	if err := s.survey(); err != nil {
		return err
	}
	go func() {
		for s.pause(s.life, surveyInterval) == nil {
			_ = s.survey() // the last budget stands, and Check tells if the server is lost
			s.closeSurplus()
			s.keepReady(Chores)
			s.keepReady(Rounds)
		}
	}()
	return nil
}

func (s *Server) pause(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-s.life.Done():
		return ErrFenced
	}
}

func (s *Server) closeSurplus() {
	s.mu.Lock()
	s.surveys++
	s.mu.Unlock()
	for c := s.takeIdle(s.surplus); c != nil; c = s.takeIdle(s.surplus) {
		c.quit()
	}
}

// surplus reports whether an idle connection should close. The server's lock is held.
func (s *Server) surplus(c *Session) bool {
	stale := s.surveys-c.idleFrom > idleSurveys
	return c.hoards() || (stale || s.room() < 0) && !s.standsBy(c)
}

// standsBy reports whether an idle connection is the one of its use that is kept
// for good, so that the shard can go on when other programs have filled the server.
func (s *Server) standsBy(c *Session) bool {
	return s.wantsReady(c.use) && len(s.idle[c.use]) == 1
}

// wantsReady holds for Chores however small the budget: clients that have all other connections may wait for one.
func (s *Server) wantsReady(use Use) bool {
	return use == Chores || s.budget.roomy && use != forFinders
}

// room is how many more connections the budget allows. The server's lock is held.
func (s *Server) room() int { return s.budget.connections - watchers - s.open }

// keepReady makes a connection to stand by for Lockstep's own work, before a full server could refuse it.
func (s *Server) keepReady(use Use) {
	s.mu.Lock()
	wanted := s.fenced && s.wantsReady(use) && s.openFor[use] == 0
	s.mu.Unlock()
	if !wanted {
		return
	}
	if c, err := s.connect(s.life, use); err == nil {
		c.Release()
	}
}

// isShutOut reports whether other programs have left the shard no connection to commit on.
func (s *Server) isShutOut() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.shutOutAt) < 2*surveyInterval && s.open == s.openFor[Chores]
}

// takeIdle takes out an idle connection that fits, if there is one: a client's before Lockstep's own.
func (s *Server) takeIdle(fits func(*Session) bool) *Session {
	s.mu.Lock()
	defer s.mu.Unlock()
	for use, idle := range slices.Backward(s.idle[:]) {
		if i := slices.IndexFunc(idle, fits); i >= 0 {
			c := idle[i]
			s.idle[use] = slices.Delete(idle, i, i+1)
			return c
		}
	}
	return nil
}

// evict closes an idle connection to make room for one of another use.
func (s *Server) evict(use Use) (evicted bool) {
	c := s.takeIdle(func(c *Session) bool { return c.use != use && (c.use.forClient() || !s.standsBy(c)) })
	if c != nil {
		c.quit()
	}
	return c != nil
}

// quit ends an idle session, and waits until the server has let it go.
func (c *Session) quit() {
	if _, err := c.Queue(mysql.COM_QUIT); err == nil {
		_, _ = c.Next() // the server's answer is to hang up
	}
	c.forget()
}

// add makes a connection, at the cost of an idle one if the budget or the server has no room for it.
func (s *Server) add(ctx context.Context, use Use) (*Session, error) {
	s.mu.Lock()
	tight := s.room() <= 0
	s.mu.Unlock()
	if tight {
		s.evict(use)
	}
	c, err := s.connect(ctx, use)
	if errors.Is(err, errFull) && s.evict(use) {
		return s.connect(ctx, use)
	}
	return c, err
}

// asFull tells a refusal that waiting mends from other errors.
func asFull(err error) error {
	if slices.Contains(fullErrors, wire.Errno(err)) {
		return errors.Join(errFull, err)
	}
	return err
}

// Session gives a connection with no transaction, and waits for one if need be. End it with Release or Discard.
func (s *Server) Session(ctx context.Context, use Use) (*Session, error) {
	if use == Chores {
		return s.own(ctx, ctx, use, &s.quotas.chores)
	}
	return s.own(ctx, ctx, use, nil)
}

// RoundSession is Session for a round that has yet to vote. Its other shards hold locks
// and connections meanwhile, so it waits only briefly, and must then be tried again.
func (s *Server) RoundSession(ctx context.Context, solo bool) (*Session, error) {
	var home *quota
	if solo {
		home = &s.quotas.solos
	} else if c := s.reuse(Rounds); c != nil {
		return c, nil
	}
	waiting, cancel := context.WithTimeout(ctx, timing.Stall)
	defer cancel()
	return s.own(ctx, waiting, Rounds, home)
}

// own gives a connection for Lockstep's own work. It queues for as long as waiting lasts, and connects for as long as ctx does.
func (s *Server) own(ctx, waiting context.Context, use Use, home *quota) (c *Session, err error) {
	var permit *quota
	if home != nil {
		if permit, err = s.permit(waiting, request{home: home}); err != nil {
			return nil, err
		}
	}
	c, err = s.reuseOrAdd(ctx, use)
	if errors.Is(err, errFull) {
		c, err = s.awaitRoom(ctx, waiting, use)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.quotas.give(permit)
		return nil, err
	}
	c.permit = permit
	return c, nil
}

// awaitRoom asks a full server again and again, while clients' connections are closed as they come back.
func (s *Server) awaitRoom(ctx, waiting context.Context, use Use) (*Session, error) {
	s.noteStarved(1)
	defer s.noteStarved(-1)
	for pause := timing.Poll; ; pause = min(2*pause, surveyInterval/4) {
		if err := s.pause(waiting, pause); err != nil {
			return nil, errors.Join(errFull, err)
		}
		if c, err := s.reuseOrAdd(ctx, use); !errors.Is(err, errFull) {
			return c, err
		}
	}
}

func (s *Server) noteStarved(change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.starved += change
}

func (s *Server) reuseOrAdd(ctx context.Context, use Use) (*Session, error) {
	if c := s.reuse(use); c != nil {
		return c, nil
	}
	return s.add(ctx, use)
}

func (s *Server) reuse(use Use) *Session {
	s.mu.Lock()
	defer s.mu.Unlock()
	idle := s.idle[use]
	if len(idle) == 0 {
		return nil
	}
	s.idle[use] = idle[:len(idle)-1]
	return idle[len(idle)-1]
}
