package sim

import (
	"errors"
	"iter"
	"time"

	"github.com/lockstep/lockstep/events"
)

var errOver = errors.New("the run is over")

// role is a machine with its I/O.
type role interface {
	read(*events.Message)
	hear(*events.Beat)
	offered(*events.Vote)
	// leave begins an orderly stop, and exit lets go of what a dead process held.
	leave()
	exit()
}

// process is one life of one role. It does nothing while paused, or once dead.
type process struct {
	*cluster
	name string
	role role
	// respawn starts the next life.
	respawn     func()
	dead        bool
	pausedUntil time.Duration

	appender
	reader
}

// later schedules something that the process does itself.
func (p *process) later(delay time.Duration, do func()) {
	p.schedule(event{at: p.now + delay, in: p, do: do})
}

// every calls do at each interval, for as long as it returns true.
func (p *process) every(interval time.Duration, do func() bool) {
	var again func()
	again = func() {
		if do() {
			p.later(interval, again)
		}
	}
	p.later(interval, again)
}

// die ends the process, and starts another after a while.
func (p *process) die(downtime time.Duration) {
	if !p.dead {
		p.dead = true
		p.role.exit()
		p.after(downtime, p.respawn)
	}
}

// task is a goroutine of a process. Only one runs at a time, until it parks.
type task struct {
	*process
	work   func(*task)
	resume func() (struct{}, bool)
	yield  func(struct{}) bool
	stop   func()
	// turn counts the waits, so that only the first news of each ends it.
	turn int
	news error
}

// spawn reuses coroutines, as growing a stack costs more than most jobs do.
func (p *process) spawn(work func(*task)) *task {
	var t *task
	if last := len(p.idle) - 1; last >= 0 {
		t, p.idle = p.idle[last], p.idle[:last]
	} else {
		t = new(task)
		t.resume, t.stop = iter.Pull(t.loop)
		p.tasks = append(p.tasks, t)
	}
	t.process, t.work = p, work
	t.wake(t.turn, 0, nil)
	return t
}

func (t *task) loop(yield func(struct{}) bool) {
	t.yield = yield
	for t.turn++; ; {
		t.work(t)
		if t.idle = append(t.idle, t); t.park() != nil {
			return
		}
	}
}

// park waits for the turn's news.
func (t *task) park() error {
	if !t.yield(struct{}{}) {
		return errOver
	}
	t.turn++
	return t.news
}

func (t *task) wake(turn int, delay time.Duration, news error) {
	t.later(delay, func() {
		if t.turn == turn {
			t.news = news
			t.resume()
		}
	})
}

// bell wakes the task that waits for it, if one does.
type bell struct {
	waiter *task
	turn   int
}

func (b *bell) wait(k *task, limit time.Duration) error {
	if b.waiter, b.turn = k, k.turn; limit != forever {
		k.wake(k.turn, limit, errLate)
	}
	return k.park()
}

func (b *bell) ring() {
	if b.waiter != nil && b.waiter.turn == b.turn {
		b.waiter.wake(b.turn, 0, nil)
	}
}

func (t *task) sleep(delay time.Duration) error {
	t.wake(t.turn, delay, nil)
	return t.park()
}
