package sim

import (
	"fmt"
	"strings"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/participant/protocol"
)

var (
	jobNames = map[protocol.JobKind]string{
		protocol.Connect: "connect", protocol.Recover: "recover", protocol.Execute: "execute", protocol.Ping: "ping",
		protocol.Prepare: "prepare", protocol.Commit: "commit", protocol.Rollback: "roll back", protocol.RaiseFloor: "raise floor",
		protocol.OpenViews: "open views", protocol.Mark: "mark", protocol.LookUp: "look up",
		protocol.StoreCopies: "store copies", protocol.Collect: "collect",
	}
	verdictNames = map[events.Verdict]string{events.Commit: "commit", events.NextRound: "next round", events.Abort: "abort", events.Split: "split"}
	stallNames   = map[events.Stall]string{events.StallSlow: "slow", events.StallOversize: "oversize", events.StallBusy: "busy"}
	fateNames    = map[events.Fate]string{
		events.FateWitness: "witness", events.FateAborted: "aborted", events.FateStored: "stored",
		events.FateRejected: "rejected", events.FateDeferred: "deferred", events.FateIsolated: "isolated",
	}
)

func (c *cluster) traceMessage(m *events.Message, from *process) {
	if c.trace == nil {
		return
	}
	for i, event := range m.Events {
		c.tracef(from.name, "log %s: %s", events.At(m.Seq, i), describe(event))
	}
}

func (t *tenure) traceJob(job protocol.Job, result protocol.Result) {
	if t.trace == nil {
		return
	}
	what := jobNames[job.Kind]
	if job.Attempt.Spec != nil {
		what += " " + job.Attempt.Round.String()
	}
	if result.Err != nil {
		t.tracef(t.name, "%s failed: %v", what, result.Err)
	} else {
		t.tracef(t.name, "%s done", what)
	}
}

func describe(event events.Event) string {
	switch e := event.(type) {
	case *events.Group:
		return fmt.Sprintf("Group lane %d, one phase: %t %s %s", e.Lane, e.OnePhase, list(e.Transactions, func(t *events.Transaction) string { return t.ID + "@" + t.Home + "/" + t.Keeper }), describePlan(e.Plan))
	case *events.Vote:
		if e.Stall != events.NoStall {
			return fmt.Sprintf("Vote %s epoch %s: stalled, %s, suspect %d", e.Round, e.Epoch, stallNames[e.Stall], e.Suspect)
		}
		return fmt.Sprintf("Vote %s epoch %s: %s", e.Round, e.Epoch, list(e.Reports, describeReport))
	case *events.Decision:
		return fmt.Sprintf("Decision %s: %s %s %s", e.Round, verdictNames[e.Verdict], describePlan(e.Plan), e.Reason)
	case *events.Checkpoint:
		return fmt.Sprintf("Checkpoint through %d, needs %d", e.Through, e.Needs())
	}
	return strings.NewReplacer("*events.", "", "&", " ").Replace(fmt.Sprintf("%T%+v", event, event))
}

func describePlan(plan events.Plan) string {
	return list(plan, func(x *events.Exclusion) string { return fmt.Sprintf("%d %s", x.Intent, fateNames[x.Fate]) })
}

func describeReport(r *events.Report) string {
	text := fmt.Sprintf("%d saw %s", r.Intent, list(r.Results, func(r *events.Result) string { return fmt.Sprint(r.LastInsertID) }))
	switch {
	case r.Stored != nil:
		return fmt.Sprintf("%d stored", r.Intent)
	case r.Contested:
		return fmt.Sprintf("%d contested", r.Intent)
	case r.Failure != nil:
		return text + " " + string(r.Failure.Code)
	}
	return text
}

func describeTransaction(txn *events.Transaction) string {
	return txn.ID + "@" + txn.Home + list(txn.Statements, func(st *events.Statement) string {
		op := parse(st)
		return fmt.Sprintf("%s %s%d %d", op.verb, st.Shard, op.key, op.amount)
	})
}

func list[T any](items []T, describe func(*T) string) string {
	texts := make([]string, len(items))
	for i := range items {
		texts[i] = describe(&items[i])
	}
	return "[" + strings.Join(texts, ", ") + "]"
}
