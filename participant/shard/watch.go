package shard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/participant/wire"
)

// The watch tells a server that is slow from one that is gone, so that no statement needs a time
// limit for that. A limit cannot: a commit of a gigabyte, and each small one that queues behind it,
// is as quiet as a dead server.
//
// It has a connection of its own, on which it asks only what the server answers from memory. If
// that gets no answer for timing.Silence, the server is gone, and every connection is aborted.
//
// A request or its reply can also be lost on one connection while the server lives. So when one has
// long waited without a byte, the watch looks it up in the process list. While the server says that
// it is working on it, the wait goes on. If the server has nothing to do for it, or is itself
// waiting for the network, look after look, that connection alone is aborted.
//
// Time is counted in the watch's own ticks, which a process that is not running does not get.
type watch struct {
	conn *wire.Conn
	// id is what the server calls conn.
	id uint64
	// seesAll says that the account has PROCESS. Without it, the list lacks a connection that runs another's stored code.
	seesAll bool
	// lag is as Server.Lag gives it.
	lag atomic.Int64

	mu      sync.Mutex
	watched map[*wire.Conn]*watched
	// failure is why the watch has ended, if it has.
	failure error
}

// watched is what the watch has seen of a connection.
type watched struct {
	id uint64
	// wait names the connection's latest wait, and quiet is how long that has lasted since it was last explained.
	wait  uint64
	quiet time.Duration
}

// askAfter is how long a connection is quiet before the server is asked why.
const askAfter = timing.Lost / 3

var (
	errSilent = fmt.Errorf("the server has given no sign of life for %s", timing.Silence)
	errLost   = errors.New("a request or its reply was lost on the way: the server is not working on it")
)

// networkStates are those of a connection for which the server waits to read or write.
var networkStates = []string{"Receiving from client", "Sending to client", "Reading from net", "Writing to net"}

// startWatch watches the anchor, and each connection that is added later, until the Server is closed.
func (s *Server) startWatch(ctx context.Context) error {
	conn, err := s.dial(ctx)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, conn.Close)()
	_, denial := conn.Rows("SHOW ENGINE INNODB MUTEX") // a cheap statement that needs PROCESS
	rows, err := conn.Rows("SELECT CONNECTION_ID()")
	if err != nil {
		conn.Close()
		return err
	}
	conn.Limit(0, time.Time{})
	s.watch = &watch{conn: conn, id: number(rows[0][0]), seesAll: denial == nil, watched: map[*wire.Conn]*watched{}}
	s.watch.add(s.anchor)
	go s.watch.run()
	return nil
}

// add takes a session's time limit off, and watches it instead.
func (w *watch) add(c *Session) {
	c.Limit(0, time.Time{})
	w.mu.Lock()
	defer w.mu.Unlock()
	w.watched[c.Conn] = &watched{id: c.ID}
	if w.failure != nil {
		c.Abort(w.failure)
	}
}

// stop ends the watch, if there is one.
func (w *watch) stop() {
	if w != nil {
		w.conn.Close()
	}
}

func (w *watch) run() {
	ticker := time.NewTicker(timing.Check)
	defer ticker.Stop()
	var err error
	for err == nil {
		<-ticker.C
		err = w.look(ticker.C)
	}
	w.conn.Close()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failure = err
	for conn := range w.watched {
		conn.Abort(err)
	}
}

// look gets one sign of life, and ends the waits that the server knows nothing of.
func (w *watch) look(ticks <-chan time.Time) error {
	suspects := w.suspects()
	if len(suspects) == 0 {
		defer w.noteLag(time.Now())
		return awaitAnswer(ticks, w.conn.Ping)
	}
	var processes [][]events.Value
	err := awaitAnswer(ticks, func() (err error) {
		processes, err = w.conn.Rows("SHOW PROCESSLIST")
		return err
	})
	if wire.Errno(err) != 0 {
		return nil // a refusal is a sign of life too
	}
	if err == nil {
		w.judge(suspects, workingOn(processes))
	}
	return err
}

// noteLag keeps the worst of the recent pings, which fades within a few seconds.
func (w *watch) noteLag(asked time.Time) {
	w.lag.Store(max(int64(min(time.Since(asked), timing.Beat)), w.lag.Load()*7/8))
}

// Lag is how long the server has lately taken over nothing at all, for its distance or for want of a CPU.
func (s *Server) Lag() time.Duration { return time.Duration(s.watch.lag.Load()) }

// suspects gives the connections that have long been quiet. Only run's goroutine touches what it notes.
func (w *watch) suspects() map[*wire.Conn]*watched {
	w.mu.Lock()
	defer w.mu.Unlock()
	suspects := map[*wire.Conn]*watched{}
	for conn, seen := range w.watched {
		switch wait := conn.Wait(); {
		case conn.Closed():
			delete(w.watched, conn)
		case wait == 0 || wait != seen.wait:
			seen.wait, seen.quiet = wait, 0
		default:
			seen.quiet += timing.Check
			if seen.quiet >= askAfter {
				suspects[conn] = seen
			}
		}
	}
	return suspects
}

func (w *watch) judge(suspects map[*wire.Conn]*watched, working map[uint64]bool) {
	// A list that lacks the very connection that asked for it may lack any.
	_, complete := working[w.id]
	for conn, seen := range suspects {
		busy, listed := working[seen.id]
		if busy || !listed && (!complete || !w.seesAll) {
			seen.quiet = 0
		} else if seen.quiet >= timing.Lost && conn.Wait() == seen.wait {
			conn.Abort(errLost)
		}
	}
}

// workingOn reads the rows of SHOW PROCESSLIST.
func workingOn(processes [][]events.Value) map[uint64]bool {
	const id, command, state = 0, 4, 6
	working := make(map[uint64]bool, len(processes))
	for _, row := range processes {
		working[number(row[id])] = row[command].Text != "Sleep" && !slices.Contains(networkStates, row[state].Text)
	}
	return working
}

// awaitAnswer gives up on a question after the ticks of timing.Silence. The caller must then close its connection.
func awaitAnswer(ticks <-chan time.Time, ask func() error) error {
	answered := make(chan error, 1)
	go func() { answered <- ask() }()
	for range timing.Silence / timing.Check {
		select {
		case err := <-answered:
			return err
		case <-ticks:
		}
	}
	return errSilent
}
