package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/projector"
	"github.com/lockstep/lockstep/projector/readable"
)

// maxStory is how many messages after a finished group are searched for its events.
const maxStory = 4096

// Story is what the log has of a transaction.
type Story struct {
	Statements []Statement `json:"statements,omitempty"`
	Timeline   []Step      `json:"timeline,omitempty"`
	// Gap says why some of it is missing.
	Gap string `json:"gap,omitempty"`
}

// Statement is one of a transaction's. Of an interactive one, the log has those that wrote.
type Statement struct {
	Shard string `json:"shard"`
	SQL   string `json:"sql"`
	// Args has each argument's JSON as text, so that a browser cannot round a number.
	Args []string `json:"args,omitempty"`
}

// Step is an event of a transaction's group.
type Step struct {
	Position events.Position `json:"position"`
	Time     time.Time       `json:"time"`
	// After is the time since the group was logged.
	After Seconds `json:"after_seconds"`
	Type  string  `json:"type"`
	Shard string  `json:"shard,omitempty"`
	Note  string  `json:"note,omitempty"`
}

// place is where a transaction is in its group. Only an open group has a trail.
type place struct {
	intent int
	trail  []events.Position
}

func (t *Transaction) read(ctx context.Context, log *eventlog.Log, where place, values readable.Values) error {
	records, err := t.records(ctx, log, where.trail)
	if errors.Is(err, events.ErrHole) {
		t.Gap = "the log no longer has its events"
		return nil
	}
	if err != nil {
		return err
	}
	g := projector.Recall(records[0], events.Round{GTID: t.GTID})
	if g == nil || where.intent >= len(g.Spec.Transactions) || g.Spec.Transactions[where.intent].ID != t.ID {
		t.Gap = "its events were in an earlier log"
		return nil
	}
	for _, r := range records {
		t.addStep(r, records[0].Time)
	}
	for _, st := range g.Spec.Transactions[where.intent].Statements {
		t.addStatement(st.Shard, st.SQL, st.Args, values)
	}
	ended := map[events.State]string{events.StateCommitted: "applied", events.StateAborted: "aborted"}[t.State]
	for _, part := range g.Parts {
		if where.trail == nil && ended != "" && g.Touches(where.intent, part.Shard) {
			t.Parts = append(t.Parts, Part{part.Shard, ended})
		}
		for step, err := range events.Steps(redoOf(records, part.Shard)) {
			if err != nil {
				break // the rest has yet to be logged
			}
			t.addStatement(part.Shard, values.StepSQL(step), step.Args, values)
		}
	}
	return nil
}

// records gives the group's own event, and then the others that name it.
func (t *Transaction) records(ctx context.Context, log *eventlog.Log, trail []events.Position) (records []events.Record, err error) {
	if trail == nil {
		return t.search(ctx, log)
	}
	for _, at := range trail {
		r, err := log.Record(ctx, at)
		if err != nil {
			return nil, err
		}
		records = append(records, r)
	}
	return records, nil
}

func (t *Transaction) search(ctx context.Context, log *eventlog.Log) ([]events.Record, error) {
	first, err := log.Record(ctx, t.GTID)
	if errors.Is(err, events.ErrReplaced) {
		err = events.ErrHole
	}
	if err != nil {
		return nil, err
	}
	extent, err := log.Extent(ctx)
	if err != nil {
		return nil, err
	}
	records, writers := []events.Record{first}, events.Writers{}
	for m, err := range log.Read(ctx, t.GTID.Seq()+1, min(extent.Last, t.GTID.Seq()+maxStory)) {
		if err != nil {
			return nil, err
		}
		if !writers.Admit(m) {
			continue
		}
		for i, event := range m.Events {
			if gtid, _, _ := describe(event); gtid != t.GTID {
				continue
			}
			records = append(records, m.Record(i))
			if _, last := event.(*events.Release); last {
				return records, nil
			}
		}
	}
	t.Gap = fmt.Sprintf("for later events, see `lockstep log --from %s`", t.GTID)
	return records, nil
}

func (s *Story) addStep(r events.Record, began time.Time) {
	step := Step{Position: r.Position, Time: r.Time, After: Seconds(r.Time.Sub(began).Seconds()), Type: readable.Type(r.Event)}
	_, step.Shard, step.Note = describe(r.Event)
	if !slices.ContainsFunc(s.Timeline, func(old Step) bool { return old.Type == step.Type && old.Shard == step.Shard && old.Note == step.Note }) {
		s.Timeline = append(s.Timeline, step)
	}
}

func (s *Story) addStatement(shard, sql string, args []events.Value, values readable.Values) {
	st := Statement{Shard: shard, SQL: values.SQL(sql)}
	for _, arg := range args {
		if text, err := arg.MarshalJSON(); err == nil && values {
			st.Args = append(st.Args, string(text))
		}
	}
	s.Statements = append(s.Statements, st)
}

// describe gives the group that an event names, if any, its shard, and what else it says.
func describe(event events.Event) (gtid events.Position, shard, note string) {
	switch e := event.(type) {
	case *events.Group:
		return 0, "", fmt.Sprintf("%d in the group", len(e.Transactions))
	case *events.Redo:
		return e.Round.GTID, e.Shard, ""
	case *events.Vote:
		note = fmt.Sprintf("round %d", e.Round.N)
		if e.Stall != events.NoStall {
			note += ", given up"
		}
		if e.TwoPhase != "" {
			note += ", falls back to two phases: " + e.TwoPhase
		}
		return e.Round.GTID, e.Shard, note
	case *events.Prepared:
		return e.Round.GTID, e.Shard, fmt.Sprintf("round %d", e.Round.N)
	case *events.Decision:
		return e.Round.GTID, "", fmt.Sprintf("round %d: %s", e.Round.N, verdict(e))
	case *events.Applied:
		return e.GTID, e.Shard, ""
	case *events.Failed:
		return e.GTID, e.Shard, string(e.Code)
	case *events.Release:
		return e.GTID, "", ""
	}
	return 0, "", ""
}

func verdict(d *events.Decision) string {
	switch {
	case d.Verdict == events.Commit && len(d.Votes) > 0:
		return "commit, in one phase"
	case d.Verdict == events.Commit:
		return "commit"
	case d.Verdict == events.NextRound:
		return "run again"
	}
	return cmp.Or(d.Reason, "abort")
}

func redoOf(records []events.Record, shard string) string {
	var redo strings.Builder
	for _, r := range records {
		var votes []events.Vote
		switch e := r.Event.(type) {
		case *events.Redo:
			if e.Shard == shard {
				redo.WriteString(e.Data)
			}
		case *events.Vote:
			votes = []events.Vote{*e}
		case *events.Decision:
			votes = e.Votes
		}
		if i := slices.IndexFunc(votes, func(v events.Vote) bool { return v.Shard == shard }); i >= 0 {
			return redo.String() + votes[i].Redo
		}
	}
	return redo.String()
}
