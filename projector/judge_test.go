package projector

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
)

func TestJudge(t *testing.T) {
	type reports = []events.Report
	var (
		onA     = &events.Error{Code: events.CodeExpectRows, Statement: new(0)}
		onB     = &events.Error{Code: events.CodeSQL, Statement: new(1)}
		refusal = &events.Error{Code: events.CodeInvalid, Statement: new(1)}
		row     = &events.Stored{}
		half    = []events.Result{{Rows: [][]events.Value{{{Kind: events.KindString, Text: strings.Repeat("x", events.MaxResultBytes/2)}}}}}
		witness = events.Plan{{Intent: 1, Fate: events.FateWitness, Error: onB}}
	)
	for _, c := range []struct {
		what    string
		plan    events.Plan
		a, b    reports
		verdict events.Verdict
		next    events.Plan
	}{
		{"nothing failed", nil, nil, nil, events.Commit, nil},
		{"the first intent saw only committed rows", nil, reports{{Failure: onA}}, nil,
			events.NextRound, events.Plan{{Fate: events.FateAborted, Error: onA}}},
		{"a later one needs a witness", nil, nil, reports{{Intent: 1, Failure: onB}}, events.NextRound, witness},
		{"the witness fails again", witness, nil, reports{{Intent: 1, Failure: onB}}, events.Commit, nil},
		{"the witness fails earlier", witness, reports{{Intent: 1, Failure: onA}}, reports{{Intent: 1, Failure: onB}},
			events.NextRound, events.Plan{{Intent: 1, Fate: events.FateWitness, Error: onA}}},
		{"the witness passes", witness, nil, nil, events.NextRound, events.Plan{{Intent: 1, Fate: events.FateDeferred}}},
		{"a refusal beats a failure", nil, reports{{Failure: onA}}, reports{{Failure: refusal}},
			events.NextRound, events.Plan{{Fate: events.FateRejected, Error: refusal}}},
		{"a home row beats a refusal", nil, reports{{Stored: row}}, reports{{Failure: refusal}},
			events.NextRound, events.Plan{{Fate: events.FateStored, Stored: row}}},
		{"nothing is left", nil, reports{{Stored: row}}, reports{{Intent: 1, Failure: refusal}},
			events.Abort, events.Plan{{Fate: events.FateStored, Stored: row}, {Intent: 1, Fate: events.FateRejected, Error: refusal}}},
		{"results are too large together", nil, reports{{Results: half}}, reports{{Results: half}},
			events.NextRound, events.Plan{{Fate: events.FateAborted, Error: TooLarge("b", 1)}}},
	} {
		l := newTestLog()
		g := l.open(transfers(2, c.plan...))
		l.add(l.voteOf(g, "a", c.a...))
		require.Nil(t, g.Judge(), c.what)
		l.add(l.voteOf(g, "b", c.b...))
		d := g.Judge()
		assert.Equal(t, c.verdict, d.Verdict, c.what)
		assert.Equal(t, c.next, d.Plan, c.what)
		assert.NotEmpty(t, l.add(d), c.what)
	}
}

func TestOneStallDecides(t *testing.T) {
	for _, c := range []struct {
		intents, suspect int
		stall            events.Stall
		verdict          events.Verdict
		plan             events.Plan
	}{
		{2, events.NoSuspect, events.StallBusy, events.Abort, nil},
		{2, 1, events.StallSlow, events.Abort, events.Plan{{Intent: 1, Fate: events.FateIsolated}}},
		{2, events.NoSuspect, events.StallOversize, events.Split, nil},
		{1, events.NoSuspect, events.StallOversize, events.Abort, events.Plan{{Fate: events.FateIsolated}}},
	} {
		l := newTestLog()
		g := l.open(transfers(c.intents))
		l.add(&events.Vote{Shard: "b", Epoch: l.Shard("b").Epoch, Round: g.Round, Stall: c.stall, Suspect: c.suspect})
		assert.Equal(t, c.verdict, g.Judge().Verdict, "%+v", c)
		assert.Equal(t, c.plan, g.Judge().Plan, "%+v", c)
	}
}

func TestRoundsAreBounded(t *testing.T) {
	l := newTestLog()
	g := l.open(transfers(maxRounds + 1))
	for round := range maxRounds {
		require.NotNil(t, l.Group(g.GTID()))
		l.add(l.voteOf(g, "a"))
		l.add(l.voteOf(g, "b", events.Report{Intent: round, Failure: &events.Error{Code: events.CodeInvalid}}))
		assert.Equal(t, round == maxRounds-1, g.Judge().Verdict == events.Split)
		l.add(g.Judge())
	}
	assert.Empty(t, l.Groups())
}

func TestOutcomeOfEachFate(t *testing.T) {
	failure := &events.Error{Code: events.CodeSQL, Statement: new(0)}
	l := newTestLog()
	g := l.open(transfers(8,
		events.Exclusion{Intent: 1, Fate: events.FateWitness, Error: failure},
		events.Exclusion{Intent: 2, Fate: events.FateAborted, Error: failure},
		events.Exclusion{Intent: 3, Fate: events.FateStored, Stored: &events.Stored{}},
		events.Exclusion{Intent: 4, Fate: events.FateStored, Stored: &events.Stored{Digest: events.Digest{1}}},
		events.Exclusion{Intent: 5, Fate: events.FateRejected, Error: failure},
		events.Exclusion{Intent: 6, Fate: events.FateDeferred},
		events.Exclusion{Intent: 7, Fate: events.FateIsolated},
	))
	states := func() (states []events.State) {
		for m := range g.Members() {
			outcome, _ := g.Outcome(m)
			states = append(states, outcome.State)
		}
		return states
	}
	assert.Equal(t, []events.State{"", "", "", "committed", "rejected", "rejected", "", ""}, states())
	l.commit(g)
	assert.Equal(t, []events.State{"committed", "aborted", "aborted", "committed", "rejected", "rejected", "", ""}, states())
}
