package round

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/projector"
)

// An insert_id argument borrows the id that an earlier statement generates. A
// shard runs intents for as long as it has their ids, lends what it generated,
// and waits for more. It only ever waits for an earlier statement in the
// group's order, so shards cannot wait for each other.

// debt is an id that a statement on some shard needs of a task.
type debt struct {
	share *share
	place int
	shard string
}

func idValue(id uint64) events.Value {
	return events.Value{Kind: events.KindNumber, Text: strconv.FormatUint(id, 10)}
}

// noteLoans finds what a share borrows and lends. A replay has the ids in its vote.
func (r *run) noteLoans(s *share) {
	var voted []uint64
	if report := projector.ReportOf(r.redo, s.Intent); report != nil {
		voted = report.Borrowed
	}
	for i := range s.tasks {
		t := &s.tasks[i]
		for arg := range t.InsertIDs() {
			if &t.args[0] == &t.Args[0] {
				t.args = slices.Clone(t.Args) // the log's events are shared
			}
			// Any id stands in for the real one while the statement is admitted.
			if t.args[arg] = idValue(1); len(voted) > 0 {
				t.args[arg], voted = idValue(voted[0]), voted[1:]
			}
			s.borrows, r.borrows = true, r.redo == nil
		}
	}
	for _, statement := range s.Statements() {
		for _, index := range statement.InsertIDs() {
			if place, here := slices.BinarySearchFunc(s.tasks, index, func(t task, want int) int { return t.index - want }); here && r.redo == nil {
				s.lends, r.debts = true, append(r.debts, debt{s, place, statement.Shard})
			}
		}
	}
}

// lend sends the ids that are settled. For a statement that gave none, or that
// will not run, it sends 0. After the run, all are settled.
func (r *run) lend(over bool) {
	loans := map[string][]events.Loan{}
	r.debts = slices.DeleteFunc(r.debts, func(d debt) bool {
		loan, results := events.Loan{Intent: d.share.Intent, Statement: d.share.tasks[d.place].index}, d.share.report.Results
		if d.place < len(results) {
			loan.ID = results[d.place].LastInsertID
		} else if !over && !d.share.stopped() {
			return false
		}
		loans[d.shard], r.lent = append(loans[d.shard], loan), true
		return true
	})
	for shard, ids := range loans {
		if message := (&events.Loans{Round: r.attempt.Round, IDs: ids}); shard != r.server.Name {
			r.ids.Send(shard, message)
		} else if !over {
			r.ids.Hear(message)
		}
	}
}

// bind fills in a task's ids, and reports whether it has them all.
func (r *run) bind(t *task) bool {
	for arg, statement := range t.InsertIDs() {
		id, _ := r.ids.get(r.attempt.Round, source{t.share.Intent, statement})
		if id == 0 {
			return false
		}
		t.args[arg] = idValue(id)
	}
	return true
}

func (r *run) bindAll(s *share) bool {
	for i := 0; s.borrows && !s.stopped() && i < len(s.tasks); i++ {
		if !r.bind(&s.tasks[i]) {
			return false
		}
	}
	return true
}

// awaitIDs gives the failure of a task that names a statement with no id.
func (r *run) awaitIDs(ctx context.Context, t *task) (failure *events.Error, err error) {
	ctx, cancel := context.WithDeadline(ctx, r.limits.deadline.Add(timing.Silence))
	defer cancel()
	for _, statement := range t.InsertIDs() {
		id, err := r.ids.await(ctx, r.attempt.Round, source{t.share.Intent, statement})
		if err != nil {
			return nil, err
		}
		if id == 0 {
			return &events.Error{Code: events.CodeSQL, Message: fmt.Sprintf("statement %d generated no id", statement)}, nil
		}
	}
	return nil, nil
}

// playBorrowing runs the shares, as many at a time as have their ids.
func (r *run) playBorrowing(ctx context.Context) (err error) {
	for rest := r.shares; len(rest) > 0 && err == nil; {
		r.lend(false)
		for i := 0; !rest[0].lends && !rest[0].stopped() && i < len(rest[0].tasks) && err == nil; i++ {
			_, err = r.awaitIDs(ctx, &rest[0].tasks[i])
		}
		ready := 0
		for ready < len(rest) && r.bindAll(&rest[ready]) {
			ready++
		}
		switch {
		case err != nil:
		case ready > 0:
			r.setWindow(rest[:ready])
			err = r.playWindow(ctx, r.appendTasks(nil))
		default:
			err = r.playPiecewise(ctx, &rest[0])
		}
		rest = rest[max(ready, 1):]
	}
	return err
}

// playPiecewise runs a share that must lend before it can borrow, or that lacks an id.
func (r *run) playPiecewise(ctx context.Context, s *share) error {
	if s.takenBack = !s.Runs(); r.first == nil && s.Runs() {
		r.first = s
	}
	for next := 0; next < len(s.tasks); r.lend(false) {
		if t := &s.tasks[next]; !s.stopped() {
			var err error
			if t.failure, err = r.awaitIDs(ctx, t); err != nil {
				return err
			}
			if t.failure != nil {
				r.settle(t)
			}
		}
		var piece []*task
		for ; next < len(s.tasks) && (s.stopped() || r.bind(&s.tasks[next])); next++ {
			piece = append(piece, &s.tasks[next])
		}
		if err := r.play(r.appendSingles(nil, piece)); err != nil {
			return err
		}
	}
	return nil
}

func (s *share) borrowed() (ids []uint64) {
	for i := 0; s.borrows && i < len(s.tasks); i++ {
		for arg := range s.tasks[i].InsertIDs() {
			id, _ := s.tasks[i].args[arg].Uint64() // idValue made it
			ids = append(ids, id)
		}
	}
	return ids
}
