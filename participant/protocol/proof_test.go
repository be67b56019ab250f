package protocol

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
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

	m.now = m.now.Add(2 * sealTime)
	m.noteSlowSeals()
	require.True(t, m.horizon().clears(newcomer))

	m.runDone(job, Result{Vote: &events.Vote{}, LockedAt: lastStatement})
	require.Greater(t, seal.lockedAt, newcomer)
	require.False(t, m.horizon().clears(seal.lockedAt), "it may have died before the newcomer took its locks")
}
