package projector

import (
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/events"
)

// maxRounds bounds a group's rounds. After that it is split, and a group of
// one needs at most three.
const maxRounds = 6

// Judge gives the decision that the votes call for, or nil while it takes more
// votes to tell. A Commit still has to wait until every part is Ready.
func (g *Group) Judge() *events.Decision {
	for i := range g.Parts {
		if vote := g.Parts[i].Vote; vote != nil && vote.Stall != events.NoStall {
			return g.stalled(vote)
		}
	}
	// A resent intent that is slow elsewhere need not wait for that.
	if stored, _ := g.taken(0); stored != nil && len(g.Spec.Transactions) == 1 {
		return g.decision(events.Abort, events.Plan{{Fate: events.FateStored, Stored: stored}}, "the id has an outcome")
	}
	if !g.all(func(p *Part) bool { return p.Vote != nil }) {
		return nil
	}
	plan, changed, left := g.replan()
	switch {
	case !changed:
		return g.decision(events.Commit, nil, "")
	case left == 0:
		return g.decision(events.Abort, plan, "nothing is left to run")
	case g.Round.N+1 >= maxRounds:
		return g.decision(events.Split, plan, fmt.Sprintf("no clean round in %d", maxRounds))
	}
	return g.decision(events.NextRound, plan, "")
}

// Abort is the decision that ends the group, whatever the votes.
func (g *Group) Abort(reason string) *events.Decision {
	return g.decision(events.Abort, g.Plan, reason)
}

func (g *Group) decision(verdict events.Verdict, plan events.Plan, reason string) *events.Decision {
	return &events.Decision{Round: g.Round, Verdict: verdict, Plan: plan, Reason: reason}
}

func (g *Group) stalled(vote *events.Vote) *events.Decision {
	if g.Spec.Lane == events.SessionLane {
		return g.Abort("shard " + vote.Shard + " has lost the transaction")
	}
	if vote.Stall == events.StallBusy {
		return g.Abort("shard " + vote.Shard + " is busy")
	}
	suspect := vote.Suspect
	if len(g.Spec.Transactions) == 1 {
		suspect = 0
	}
	if uint(suspect) >= uint(len(g.Spec.Transactions)) {
		return g.decision(events.Split, g.Plan, "too much for one round on shard "+vote.Shard)
	}
	plan := slices.DeleteFunc(slices.Clone(g.Plan), func(x events.Exclusion) bool { return x.Intent == suspect })
	plan = append(plan, events.Exclusion{Intent: suspect, Fate: events.FateIsolated})
	slices.SortFunc(plan, func(a, b events.Exclusion) int { return a.Intent - b.Intent })
	return g.decision(events.Abort, plan, "an intent is slow on shard "+vote.Shard)
}

// replan gives the next round's plan, whether it differs from this one's, and
// how many intents it would still end.
func (g *Group) replan() (plan events.Plan, changed bool, left int) {
	first := true
	var scratch []events.Result
	for m := range g.Members() {
		next := m
		if m.Ends() {
			next.Exclusion = g.fate(m, first, &scratch)
			changed = changed || next.Exclusion != m.Exclusion
		}
		if first = first && !m.Runs(); !next.Runs() {
			plan = append(plan, next.Exclusion)
		}
		if next.Ends() {
			left++
		}
	}
	return plan, changed, left
}

// fate is a member's fate given the votes. First says that no intent before it
// left effects, so that it saw committed rows only.
func (g *Group) fate(m Member, first bool, scratch *[]events.Result) events.Exclusion {
	stored, contested := g.taken(m.Intent)
	if stored != nil {
		return events.Exclusion{Intent: m.Intent, Fate: events.FateStored, Stored: stored}
	}
	if contested {
		return events.Exclusion{Intent: m.Intent, Fate: events.FateDeferred}
	}
	failure := g.failure(m, scratch)
	witness := m.Fate == events.FateWitness
	switch {
	case failure == nil && witness:
		return events.Exclusion{Intent: m.Intent, Fate: events.FateDeferred}
	case failure == nil, witness && sameFailure(failure, m.Error):
		return m.Exclusion
	case failure.Code == events.CodeUnavailable:
		return events.Exclusion{Intent: m.Intent, Fate: events.FateHeld, Error: failure}
	case failure.Code.Refuses():
		return events.Exclusion{Intent: m.Intent, Fate: events.FateRejected, Error: failure}
	case first:
		return events.Exclusion{Intent: m.Intent, Fate: events.FateAborted, Error: failure}
	}
	return events.Exclusion{Intent: m.Intent, Fate: events.FateWitness, Error: failure}
}

// taken gives the outcome that some shard has for an intent's id, or else
// whether one could not tell that the id is free.
func (g *Group) taken(intent int) (stored *events.Stored, contested bool) {
	txn := &g.Spec.Transactions[intent]
	for i := range g.Parts {
		part := &g.Parts[i]
		if part.Shard != txn.Home && part.Shard != txn.Keeper && txn.Keeper != "" {
			continue
		}
		report := ReportOf(part.Vote, intent)
		if report == nil {
			continue
		}
		// Under format 1 an id could end twice, on different shards.
		if report.Stored != nil && (stored == nil || report.Stored.Digest == txn.Digest) {
			stored = report.Stored
		}
		contested = contested || report.Contested
	}
	return stored, contested
}

// failure is why a member cannot commit, or nil. A refusal of any statement
// comes first, then the failure of the earliest.
func (g *Group) failure(m Member, scratch *[]events.Result) *events.Error {
	statements := m.Statements()
	results, stopped := g.results(m, (*scratch)[:0])
	*scratch = results
	if len(results) < len(statements) {
		if refusal := g.refusal(m); refusal != nil {
			return refusal
		}
	}
	size := 0
	for i := range results {
		if size += ResultSize(&results[i]); size > events.MaxResultBytes {
			return TooLarge(statements[i].Shard, i)
		}
	}
	switch {
	case len(results) == len(statements):
		return nil
	case stopped != nil && stopped.Failure != nil:
		return stopped.Failure
	}
	return &events.Error{Code: events.CodeInvalid, Shard: statements[len(results)].Shard, Message: "the shard did not report on this intent"}
}

func (g *Group) refusal(m Member) *events.Error {
	for _, st := range m.Statements() {
		if r := ReportOf(g.Part(st.Shard).Vote, m.Intent); r != nil && r.Failure != nil && r.Failure.Code.Refuses() {
			return r.Failure
		}
	}
	return nil
}

func sameFailure(a, b *events.Error) bool {
	return a.Code == b.Code && a.MySQLErrno == b.MySQLErrno && a.Message == b.Message &&
		a.Statement != nil && *a.Statement == *b.Statement
}
