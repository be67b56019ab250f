package sim

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"
)

const ms = time.Millisecond

var dawn = time.Unix(1_800_000_000, 0)

// world is the clock, the dice and what is yet to happen.
type world struct {
	seed uint64
	rand *rand.Rand
	now  time.Duration
	// agenda has the next event last.
	agenda      []event
	tasks, idle []*task

	coverage  Coverage
	trace     io.Writer
	violation *Violation
	over      bool
	// spoiled says that a shard has lost a commit, so that the usual promises cannot hold.
	spoiled bool
}

type event struct {
	at time.Duration
	// in is the process that it happens in, if any.
	in *process
	do func()
}

func newWorld(seed uint64, coverage Coverage, trace io.Writer) *world {
	return &world{seed: seed, rand: rand.New(rand.NewPCG(seed, 0)), coverage: coverage, trace: trace}
}

func (w *world) time() time.Time { return dawn.Add(w.now) }

func (w *world) after(delay time.Duration, do func()) { w.schedule(event{at: w.now + delay, do: do}) }

func (w *world) schedule(e event) {
	i := len(w.agenda)
	for i > 0 && w.agenda[i-1].at <= e.at {
		i--
	}
	w.agenda = slices.Insert(w.agenda, i, e)
}

func (w *world) run() {
	for !w.over {
		last := len(w.agenda) - 1
		e := w.agenda[last]
		w.agenda, w.now = w.agenda[:last], e.at
		switch {
		case e.in == nil:
			e.do()
		case e.in.dead:
		case e.in.pausedUntil > w.now:
			// What piled up during a pause is taken in any order.
			e.at = e.in.pausedUntil + w.between(0, ms)
			w.schedule(e)
		default:
			e.do()
		}
	}
}

func (w *world) stop() {
	w.over = true
	for _, t := range w.tasks {
		t.stop()
	}
}

func (w *world) between(low, high time.Duration) time.Duration {
	return low + time.Duration(w.rand.Int64N(int64(high-low)))
}

func (w *world) oneIn(n int) bool { return w.rand.IntN(n) == 0 }

func pick[T any](w *world, from []T) T { return from[w.rand.IntN(len(from))] }

func (w *world) tracef(who, format string, args ...any) {
	if w.trace != nil && !w.over {
		fmt.Fprintf(w.trace, "%9.3f ms  %-8s %s\n", float64(w.now)/float64(ms), who, fmt.Sprintf(format, args...))
	}
}

func (w *world) took(p path, who string) {
	w.coverage[p]++
	if w.trace != nil {
		w.tracef(who, "* %s", pathNames[p])
	}
}

func (w *world) violate(invariant Invariant, format string, args ...any) {
	if !w.over && (!w.spoiled || invariant == NoPanic) {
		w.violation = &Violation{Seed: w.seed, At: w.now, Invariant: invariant, Detail: fmt.Sprintf(format, args...)}
		w.tracef("oracle", "%v", w.violation)
		w.over = true
	}
}
