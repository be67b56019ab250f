package round

import (
	"slices"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/participant/wire"
	"github.com/lockstep/lockstep/projector"
)

// fullDoubt is how many probes in a row must find every row before a shape that has missed one is trusted again.
const fullDoubt = 16

// muster drops the tasks that a fused statement no longer stands for, and reports whether to send it.
func (r *run) muster(s *step) bool {
	for _, t := range s.tasks {
		if s.kind == fused && r.doomed && t.fused && t.needless {
			t.result.RowsAffected = 1 // as its probe said
			r.settle(t)
		}
	}
	s.tasks = slices.DeleteFunc(s.tasks, func(t *task) bool { return !t.fused || t.done || t.share.stopped() })
	return len(s.tasks) > 0
}

func (r *run) arguments(tasks []*task) [][]events.Value {
	r.rows = r.rows[:0]
	for _, t := range tasks {
		r.rows = append(r.rows, t.args)
	}
	return r.rows
}

// takeFused gives each task its result. Nothing is believed of a write unless each matched its row.
func (r *run) takeFused(tasks []*task, reply *wire.Reply) error {
	if reply.Columns != nil {
		return r.takeFusedRows(tasks, reply)
	}
	if r.count(tasks[0], reply) != uint64(len(tasks)) {
		tasks[0].shape.Doubt.Store(fullDoubt)
		return errMiscount
	}
	for i, t := range tasks {
		if t.result.RowsAffected = 1; t.parsed.Verb == admit.Insert {
			// The server reserves the ids at once, as it knows how many rows there are.
			if t.result.LastInsertID, t.drewID = t.shape.GivenID(t.args); t.drewID {
				t.result.LastInsertID = reply.InsertID + uint64(i)*r.stride
			}
		}
		if err := r.record(t); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) takeFusedRows(tasks []*task, reply *wire.Reply) error {
	columns, size := names(reply.Columns[:len(reply.Columns)-1]), r.size
	for _, t := range tasks {
		t.result = events.Result{Columns: columns, Rows: [][]events.Value{}}
	}
	err := r.eachRow(reply, func(row []events.Value, i uint64) error {
		tasks[i].result.Rows, tasks[i].result.RowsAffected = [][]events.Value{row}, 1
		if size += projector.RowSize(row); size > events.MaxEventBytes {
			return errOversize
		}
		return nil
	})
	for i := 0; i < len(tasks) && err == nil; i++ {
		err = r.record(tasks[i])
	}
	return err
}

// takeProbe leaves the tasks that would miss to their own statements. It is only advice.
func (r *run) takeProbe(tasks []*task, reply *wire.Reply) error {
	for _, t := range tasks {
		t.fused = false
	}
	err := r.eachRow(reply, func(_ []events.Value, i uint64) error { tasks[i].fused = true; return nil })
	if doubt := &tasks[0].shape.Doubt; slices.ContainsFunc(tasks, func(t *task) bool { return !t.fused }) {
		doubt.Store(fullDoubt)
	} else {
		doubt.Store(max(doubt.Load()-1, 0))
	}
	return err
}

// eachRow reads rows whose last column is a number of Lockstep's own.
func (r *run) eachRow(reply *wire.Reply, visit func(row []events.Value, last uint64) error) error {
	for {
		row, err := r.session.Row(reply.Columns)
		if row == nil {
			return err
		}
		last, err := row[len(row)-1].Uint64()
		if err == nil {
			err = visit(row[:len(row)-1], last)
		}
		if err != nil {
			return err
		}
	}
}
