package round

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/participant/shard"
	"github.com/lockstep/lockstep/projector"
)

// step is one statement to send.
type step struct {
	kind stepKind
	// share is the intent that the step serves, if it serves one.
	share *share
	task  *task
	sql   string
	// tasks has those that a fused statement or its probe stands for.
	tasks []*task
}

type stepKind uint8

const (
	bookkeeping stepKind = iota // sql, which must pass
	setting                     // sql, which only the intent's next statement needs
	outcomeRows
	statement
	fused
	probe      // which of the next step's tasks find their row
	readStride // sql, which gives the stride
)

// maxSeed is the range of the server's random generator.
const maxSeed = 1<<30 - 1

func (r *run) script() []step {
	steps := make([]step, 0, len(r.shares)+2)
	if slices.ContainsFunc(r.shares, func(s share) bool { return s.home && s.report.Stored == nil }) {
		steps = append(steps, step{kind: outcomeRows})
	}
	if r.wrote {
		steps = append(steps, step{sql: r.markerSQL()})
	}
	return r.appendTasks(steps)
}

// appendSingles runs tasks one by one. Those of an intent that isWhole come together.
func (r *run) appendSingles(steps []step, tasks []*task) []step {
	for _, t := range tasks {
		s := t.share
		first, last := t == &s.tasks[0], t == &s.tasks[len(s.tasks)-1]
		if first && s.takenBack {
			steps = append(steps, step{share: s, sql: "SAVEPOINT witness"})
		}
		if first && s.seesLastInsertID() {
			steps = append(steps, step{kind: setting, share: s, sql: "DO LAST_INSERT_ID(0)"})
		}
		steps = append(r.appendSettings(steps, t), step{kind: statement, share: s, task: t})
		if t.prepared {
			steps = append(steps, step{share: s, sql: string(t.parsed.AppendUnset(nil))})
		}
		if last && s.takenBack {
			steps = append(steps, step{share: s, sql: "ROLLBACK TO witness"})
		}
	}
	return steps
}

// isWhole reports whether nothing may come between the intent's statements.
func (s *share) isWhole() bool { return !s.Runs() || s.seesLastInsertID() }

func (s *share) seesLastInsertID() bool {
	for i := range s.tasks {
		if s.tasks[i].traits.SeesLastInsertID {
			return true
		}
	}
	return false
}

func (r *run) appendSettings(steps []step, t *task) []step {
	s := t.share
	set := func(sql string) { steps = append(steps, step{kind: setting, share: s, sql: sql}) }
	if t.parsed.UsesRand {
		set(seedRand(r.attempt.Spec.Seed, uint64(s.Intent)<<32|uint64(t.index)))
	}
	// An id that is set and not drawn would pass to a later insert.
	if voted := projector.ReportOf(r.redo, s.Intent); voted != nil {
		if _, drawn := slices.BinarySearch(voted.Generated, t.place); drawn {
			set(fmt.Sprintf("SET insert_id = %d", voted.Results[t.place].LastInsertID))
		}
	}
	return steps
}

func setClock(clock int64) string {
	return fmt.Sprintf("SET timestamp = %d.%06d", clock/1e6, clock%1e6)
}

func seedRand(seed, statement uint64) string {
	seeds := rand.NewPCG(seed, statement)
	return fmt.Sprintf("SET rand_seed1 = %d, rand_seed2 = %d", seeds.Uint64()%maxSeed, seeds.Uint64()%maxSeed)
}

// due reports whether the step has anything left to do.
func (r *run) due(s *step) bool {
	switch s.kind {
	case statement:
		return !s.share.stopped() && !s.task.fused
	case setting:
		return !s.share.stopped()
	case fused, probe:
		return r.muster(s)
	}
	return true
}

func (r *run) appendStep(sql []byte, s *step) []byte {
	switch s.kind {
	case statement:
		if s.task.prepared {
			return s.task.parsed.AppendPrepared(sql, s.task.args)
		}
		return s.task.parsed.AppendSQL(sql, s.task.args)
	case fused:
		return s.tasks[0].shape.AppendSQL(sql, r.arguments(s.tasks))
	case probe:
		return s.tasks[0].shape.AppendProbe(sql, r.arguments(s.tasks))
	case outcomeRows:
		return r.appendOutcomeRows(sql)
	}
	return append(sql, s.sql...)
}

func (r *run) appendOutcomeRows(sql []byte) []byte {
	// A copy from the past may still have a row that was pruned before its id was used again.
	verb := "INSERT"
	if r.redo != nil {
		verb = "REPLACE"
	}
	sql = append(sql, verb+" INTO "+events.TableOutcomes+" VALUES "...)
	for i := range r.shares {
		s := &r.shares[i]
		if s.home && s.report.Stored == nil {
			row := events.OutcomeRow{ID: s.Transaction.ID, Stored: r.attempt.Stored(s.Member)}
			sql = append(shard.AppendOutcomeRow(sql, &row), ',')
		}
	}
	return sql[:len(sql)-1]
}
