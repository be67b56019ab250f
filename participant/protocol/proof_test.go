package protocol

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/projector"
)

func TestASlowSealHoldsNobodyUpAndMustProveItself(t *testing.T) {
	m := new(Machine)
	lastStatement := m.Stamp()
	seal := &run{attempt: projector.Attempt{Spec: &events.Group{Lane: events.SessionLane}}, job: Execute}
	seal.aliveAfter, m.runs = m.clock, []*run{seal}
	job := Job{Kind: Execute, Attempt: seal.attempt, startedAfter: m.clock}
	newcomer := m.Stamp()
	m.noteSlowSeals()
	require.False(t, m.horizon().clears(newcomer))

	m.now = m.now.Add(2 * timing.Seal)
	m.noteSlowSeals()
	require.True(t, m.horizon().clears(newcomer))

	m.runDone(job, Result{Vote: &events.Vote{}, LockedAt: lastStatement})
	require.Greater(t, seal.lockedAt, newcomer)
	require.False(t, m.horizon().clears(seal.lockedAt), "it may have died before the newcomer took its locks")
}

func TestVotesGatherOnlyBehindQuickSealsOfTheirMessage(t *testing.T) {
	at := func(seq uint64, job JobKind) *run {
		spec := &events.Group{Lane: events.SessionLane}
		return &run{attempt: projector.Attempt{Round: events.Round{GTID: events.At(seq, 0)}, Spec: spec}, job: job}
	}
	earlier, sibling := at(1, 0), at(2, 0)
	m := &Machine{runs: []*run{earlier, sibling}}
	require.False(t, m.horizon().gathers(sibling))

	m.runs = append(m.runs, at(2, Execute))
	require.True(t, m.horizon().gathers(sibling))
	require.False(t, m.horizon().gathers(earlier))

	m.now = m.now.Add(2 * timing.Seal)
	m.noteSlowSeals()
	require.False(t, m.horizon().gathers(sibling))
}
