package sim

import (
	"errors"
	"math"
	"slices"
	"time"
)

const forever = time.Duration(math.MaxInt64)

var errLate = errors.New("the server did not answer in time")

// connection is a session. Its client learns of its death only by using it.
type connection struct {
	server *server
	txn    *transaction
	// closed is the client's doing, and dead the server's.
	closed, dead bool
	// labelled says that a fence finds it.
	labelled bool
}

func (s *server) accept() (*connection, error) {
	if s.now < s.downUntil {
		return nil, errGone
	}
	c := &connection{server: s}
	s.connections = append(s.connections, c)
	return c, nil
}

func (c *connection) kill() {
	s := c.server
	c.dead = true
	s.connections = slices.DeleteFunc(s.connections, func(other *connection) bool { return other == c })
	if t := c.txn; t != nil && !t.prepared {
		if t.retry != nil {
			s.after(0, t.retry)
		}
		s.rollBack(t)
	}
}

// close does not call back what was sent, and the server may be slow to notice it.
func (c *connection) close() {
	c.closed = true
	if s := c.server; !c.dead && (!c.labelled || !s.strikes(closeUnnoticed, s.shard.name)) {
		s.after(s.latency(), c.kill)
	}
}

// query is one round trip.
type query struct {
	// do runs on the server. After errBlocked it runs again.
	do func() error
	// takes is the server's own time, and deadline when the client gives up.
	takes, deadline time.Duration
}

// ask sends a query and waits for its reply. One that has been sent runs
// whatever becomes of the client.
func (t *task) ask(c *connection, q query) error {
	if c.closed {
		return errGone
	}
	turn, there := t.turn, t.latency()/4+q.takes
	alarm := func() {
		if q.deadline != forever {
			t.wake(turn, max(q.deadline-t.now, 0), errLate)
		}
	}
	// The task may be another process's by the time that the query runs.
	client := t.process
	var run func()
	run = func() {
		err := errGone
		if !c.dead {
			err = q.do()
		}
		blocked := errors.Is(err, errBlocked)
		if blocked {
			c.txn.retry = run
		}
		switch {
		case t.turn != turn:
		case blocked:
			alarm()
		default:
			t.wake(turn, t.latency()/4, err)
		}
		client.tempt(client)
	}
	if t.after(there, run); t.now+there > q.deadline {
		alarm()
	}
	return t.park()
}

// exec is a query that should be instant.
func (t *task) exec(c *connection, do func() error) error {
	return t.ask(c, query{do: do, deadline: t.now + 3*time.Second})
}
