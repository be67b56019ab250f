package binlogcheck

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/events"
)

// audit reads a committed round's votes, intent by intent: it checks that they
// allow the commit, and works out each shard's duty.
type audit struct {
	shards  map[string]*share
	results []events.Result
	// taken has an objection for each intent whose id some shard says is not free.
	taken map[int]string
}

// share is one shard's side of an audit.
type share struct {
	duty
	// reports has those of the intents still to come.
	reports []events.Report
	// report is the current intent's, and used says how many of its results were taken.
	report events.Report
	used   int
}

func (f *fold) commit(at events.Position, g *group) {
	delete(f.open, g.round.GTID)
	f.coverage.CommittedGroups++
	a := audit{shards: map[string]*share{}, taken: map[int]string{}}
	var writers []string
	for _, shard := range slices.Sorted(maps.Keys(g.parts)) {
		vote := g.parts[shard].vote
		a.shards[shard] = &share{reports: vote.Reports, duty: duty{counts: counts{updated: vote.Updated}}}
		if err := a.shards[shard].counts.addSteps(strings.Join(append(g.parts[shard].redo, vote.Redo), "")); err != nil {
			f.badDecision(at, g, []string{g.Transactions[0].ID}, "the redo log of shard "+shard+" cannot be read")
		}
		a.noteTaken(shard, vote)
		if vote.Wrote {
			writers = append(writers, shard)
		}
	}
	plan := g.plan
	for i := range g.Transactions {
		x := events.Exclusion{Intent: i}
		if len(plan) > 0 && plan[0].Intent == i {
			x, plan = plan[0], plan[1:]
		}
		if x.Fate == 0 || x.Fate.Aborts() {
			f.end(at, g, x, &a)
		}
	}
	for shard, s := range a.shards {
		wrote := slices.Contains(writers, shard)
		if !wrote && (s.counts.any() || slices.ContainsFunc(s.members, func(m member) bool { return m.digest != "" })) {
			f.badDecision(at, g, s.ids(), "shard "+shard+" had rows to write, and voted that it wrote nothing")
		}
		s.partners = strings.Join(slices.DeleteFunc(slices.Clone(writers), func(w string) bool { return w == shard }), ", ")
		f.record(g, shard, &s.duty, func(e *entry) { e.Decided, e.Wrote = at, wrote })
	}
}

// noteTaken reads a vote's look-ups. Any shard of the group may know an id, even one with no part in that intent.
func (a *audit) noteTaken(shard string, vote *events.Vote) {
	for i := range vote.Reports {
		switch report := &vote.Reports[i]; {
		case report.Stored != nil:
			a.taken[report.Intent] = "shard " + shard + " voted that the id has an outcome already"
		case report.Contested:
			a.taken[report.Intent] = "shard " + shard + " voted that another transaction may have the id"
		}
	}
}

// end deals with an intent whose outcome the round makes final.
func (f *fold) end(at events.Position, g *group, x events.Exclusion, a *audit) {
	t := &g.Transactions[x.Intent]
	home := a.enter(t.Home, t, x.Intent)
	outcome := &home.members[len(home.members)-1]
	outcome.digest = string(t.Digest[:])
	for _, shard := range g.Shards {
		a.enter(shard, t, x.Intent)
	}
	a.results = a.results[:0]
	var objection string
	if x.Fate == 0 {
		f.coverage.Committed++
		objection = a.run(t, x.Intent)
	} else {
		f.coverage.Aborted++
		outcome.code = x.Error.Code
		objection = a.witness(t, x)
	}
	if why, taken := a.taken[x.Intent]; taken {
		objection = fmt.Sprintf("for %s, %s", t.ID, why)
	}
	if objection != "" {
		f.badDecision(at, g, []string{t.ID}, objection)
	}
	f.ids.addEnding(t.ID, ending{
		home: t.Home, gtid: g.round.GTID, decided: at, intent: x.Intent, code: outcome.code,
		clock: g.Clock, ended: max(g.Clock, f.now.UnixMicro()),
		row: rowPrint(t.Digest[:], g.round.N, x.Intent, outcome.code),
	}, a.results)
}

func (f *fold) badDecision(at events.Position, g *group, ids []string, objection string) {
	f.findings.add(Violation{
		Kind: BadDecision, GTID: g.round.GTID, Transactions: ids,
		Message: fmt.Sprintf("the log commits round %s at %s, although %s", g.round, at, objection),
	})
}

// enter moves a shard's share on to an intent, unless it is there already.
func (a *audit) enter(shard string, t *events.Transaction, intent int) *share {
	s := a.shards[shard]
	if n := len(s.members); n > 0 && s.members[n-1].intent == intent {
		return s
	}
	s.members = append(s.members, member{id: t.ID, intent: intent})
	s.report, s.used = events.Report{}, 0
	for len(s.reports) > 0 && s.reports[0].Intent <= intent {
		if s.reports[0].Intent == intent {
			s.report = s.reports[0]
		}
		s.reports = s.reports[1:]
	}
	return s
}

// run counts an intent that commits, and says why it should not have, if it should not.
func (a *audit) run(t *events.Transaction, intent int) (objection string) {
	for i := range t.Statements {
		statement := &t.Statements[i]
		s := a.enter(statement.Shard, t, intent)
		if s.used == len(s.report.Results) {
			return fmt.Sprintf("shard %s did not vote that statement %d of %s passed", statement.Shard, i, t.ID)
		}
		result := s.report.Results[s.used]
		s.used++
		a.results = append(a.results, result)
		s.counts.add(statement.SQL, result.RowsAffected)
		if want := statement.ExpectRows; want != nil && *want != result.RowsAffected {
			objection = fmt.Sprintf("statement %d of %s expects %s, and shard %s voted %d",
				i, t.ID, plural(int(*want), "row"), statement.Shard, result.RowsAffected)
		}
	}
	return objection
}

// witness objects if an intent that is aborted for a statement's failure did not fail in its place.
func (a *audit) witness(t *events.Transaction, x events.Exclusion) (objection string) {
	if x.Fate != events.FateWitness || x.Error.Code != events.CodeExpectRows && x.Error.Code != events.CodeSQL {
		return ""
	}
	shard := t.Statements[*x.Error.Statement].Shard
	if a.enter(shard, t, x.Intent).report.Failure == nil {
		return fmt.Sprintf("it aborts %s, which did not fail on shard %s", t.ID, shard)
	}
	return ""
}
