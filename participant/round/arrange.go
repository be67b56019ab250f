package round

import (
	"slices"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/participant/fuse"
)

// fusing is how boldly a run fuses. Each miscount lowers it.
type fusing uint8

const (
	// apart runs each statement as it is, in the group's order.
	apart fusing = iota
	// careful probes before each fused UPDATE and DELETE.
	careful
	// hopeful probes only for shapes that have lately missed rows.
	hopeful
)

// appendTasks runs every task of the intents that have not stopped.
func (r *run) appendTasks(steps []step) []step {
	tasks := r.pending()
	steps = slices.Grow(steps, len(tasks)+len(tasks)/16)
	if r.fusing == apart || len(tasks) < 2 {
		return r.appendSingles(steps, tasks)
	}
	items := itemsOf(tasks)
	a := &arranger{run: r, steps: steps, start: len(steps), items: items}
	ordered := make([]*task, 0, len(tasks))
	for _, batch := range fuse.Plan(items) {
		from := len(ordered)
		for _, i := range batch.Items {
			ordered = append(ordered, tasks[i])
		}
		if batch.Fused {
			a.addFused(ordered[from:], batch.Items)
		}
		a.steps = r.appendSingles(a.steps, ordered[from:])
	}
	return a.steps
}

// pending gives the tasks that are to run, cleared of any earlier script's marks.
func (r *run) pending() []*task {
	tasks := make([]*task, 0, len(r.window))
	for i := range r.window {
		s := &r.window[i]
		if s.stopped() || len(s.tasks) == 0 {
			continue
		}
		if r.first == nil && s.Runs() {
			r.first = s
		}
		s.takenBack = !s.Runs() && (r.fusing == apart || r.first == nil || !s.mustMiss())
		for j := range s.tasks {
			s.tasks[j].progress = progress{}
			tasks = append(tasks, &s.tasks[j])
		}
	}
	return tasks
}

// mustMiss reports whether a witness either writes nothing or passes, in which
// case the round cannot commit.
func (s *share) mustMiss() bool {
	t := &s.tasks[0]
	return t.index == *s.Error.Statement && s.Error.Code == events.CodeExpectRows &&
		t.ExpectRows != nil && *t.ExpectRows == 1 && t.shape.IsPoint(t.args)
}

func itemsOf(tasks []*task) []fuse.Item {
	items, whole := make([]fuse.Item, len(tasks)), false
	for i, t := range tasks {
		if t.place == 0 {
			whole = t.share.isWhole()
		}
		expectsMiss := t.ExpectRows != nil && *t.ExpectRows != 1 && t.parsed.Verb != admit.Select
		alone := whole || expectsMiss || t.prepared
		items[i] = fuse.Item{Shape: t.shape, Args: t.args, Alone: alone, Tied: whole && t.place > 0}
	}
	return items
}

// arranger adds the steps that fused statements need.
type arranger struct {
	*run
	steps []step
	// start is where the steps of the tasks begin.
	start              int
	items              []fuse.Item
	unseen             []bool
	saved, knowsStride bool
}

func (a *arranger) addFused(tasks []*task, items []int) {
	for _, t := range tasks {
		t.fused = true
	}
	if verb := tasks[0].parsed.Verb; verb == admit.Update || verb == admit.Delete {
		if !a.saved {
			a.steps, a.saved = slices.Insert(a.steps, a.start, step{sql: "SAVEPOINT fused"}), true
		}
		if a.doubts(tasks) {
			a.steps = append(a.steps, step{kind: probe, tasks: slices.Clone(tasks)})
			a.markNeedless(tasks, items)
		}
	} else if tasks[0].traits.GeneratesID && !a.knowsStride {
		a.steps, a.knowsStride = append(a.steps, step{kind: readStride, sql: "SELECT @@auto_increment_increment"}), true
	}
	a.steps = append(a.steps, step{kind: fused, tasks: slices.Clone(tasks)})
}

// doubts reports whether to probe. After round 0, guards have mostly passed already.
func (a *arranger) doubts(tasks []*task) bool {
	return a.fusing == careful || tasks[0].shape.Doubt.Load() > 0 &&
		(a.attempt.Round.N == 0 || slices.ContainsFunc(tasks, func(t *task) bool { return t.ExpectRows == nil }))
}

// markNeedless finds the writes on which no verdict of a doomed round rests.
// Errors that they would raise come out in the next round; but the first
// intent's failure needs no witness, and so must be its true one.
func (a *arranger) markNeedless(tasks []*task, items []int) {
	if a.attempt.Round.N > 0 {
		return
	}
	if a.unseen == nil {
		a.unseen = fuse.Unseen(a.items)
	}
	for i, t := range tasks {
		t.needless = a.unseen[items[i]] && t.share != a.first
	}
}

// startOver takes back all that the window's tasks did, and fuses less boldly.
func (r *run) startOver() []step {
	r.fusing--
	r.tally = r.before
	for i := range r.window {
		s := &r.window[i]
		if s.report.Failure != nil && !s.report.Failure.Code.Refuses() {
			s.report.Failure = nil
		}
		s.report.Results, s.report.Generated, s.size = s.report.Results[:0], nil, 0
	}
	return r.appendTasks([]step{{sql: "ROLLBACK TO fused"}})
}
