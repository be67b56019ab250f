package crash

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
)

// crash is one case of the sweep.
type crash struct {
	when moment
	step step
	// refused makes the intent one that shard b refuses.
	refused bool
	// recovering first kills the process before its commit, and crashes the recovery from that.
	recovering bool
	// unasked is what the intent must become without being sent again. If it is
	// empty, the intent may also vanish.
	unasked lockstep.State
}

func (c crash) id() string {
	name := fmt.Sprint(c.when, " ", c.step.name)
	if c.recovering {
		name += " in recovery"
	}
	return strings.ReplaceAll(name, " ", "-")
}

// around gives the crashes before and after each step.
func around(like crash, steps ...step) (crashes []crash) {
	for _, like.step = range steps {
		for _, like.when = range []moment{before, after} {
			crashes = append(crashes, like)
		}
	}
	return crashes
}

// A round that is undecided may be given up, and then its intent is in no one's memory.
func coordinatorCrashes(bool) []crash {
	return slices.Concat(
		[]crash{{when: before, step: group, unasked: lockstep.Unknown}, {when: after, step: group}},
		around(crash{refused: true}, nextRound),
		around(crash{unasked: lockstep.Committed}, decide, answer, release), // vitess 8542
	)
}

func participantCrashes(soleWriter bool) []crash {
	steps := []step{execute, vote, commit, applied}
	if !soleWriter {
		steps = append(steps, prepare, prepared)
	}
	return append(around(crash{unasked: lockstep.Committed}, steps...), around(crash{refused: true, unasked: lockstep.Aborted}, rollback)...)
}

func recoveryCrashes(soleWriter bool) []crash {
	steps := []step{takeover, fence, commit, applied, floor}
	if soleWriter {
		steps = append(steps, execute)
	}
	return around(crash{recovering: true, unasked: lockstep.Committed}, steps...)
}

// With every role in one process, nothing undecided survives.
func serveCrashes(soleWriter bool) []crash {
	undecided := []step{group, execute, vote}
	if !soleWriter {
		undecided = append(undecided, prepare, prepared)
	}
	return slices.Concat(
		around(crash{}, undecided...),
		[]crash{{when: before, step: decide}, {when: after, step: decide, unasked: lockstep.Committed}},
		around(crash{unasked: lockstep.Committed}, commit),
	)
}

func TestSweep(t *testing.T) {
	t.Parallel()
	coordinator := func(r *rig) *process { p, _ := r.startRoles(); return p }
	participant := func(r *rig) *process { _, p := r.startRoles(); return p }
	serve := func(r *rig) *process { return r.start("serve", "serve") }
	together(t, map[string]func(*testing.T){
		"coordinator": sweep(coordinator, coordinatorCrashes),
		"participant": sweep(participant, participantCrashes),
		"recovery":    sweep(participant, recoveryCrashes),
		"serve":       sweep(serve, serveCrashes),
	})
}

func sweep(start func(*rig) *process, crashes func(soleWriter bool) []crash) func(*testing.T) {
	return func(t *testing.T) {
		eachWay(t, func(t *testing.T, soleWriter bool) {
			r := newRig(t, soleWriter, nil)
			victim := start(r)
			r.healthy(victim)
			for _, c := range crashes(soleWriter) {
				passed := t.Run(c.id(), func(t *testing.T) {
					one := *r
					one.t = t
					one.survives(victim, c)
				})
				require.True(t, passed)
			}
			r.requireBinlogsAgree()
		})
	}
}

func (r *rig) survives(victim *process, c crash) {
	in, final, rows := transfer(c.id(), 5), lockstep.Committed, 1
	if c.refused {
		in, final, rows = transfer(c.id(), 100), lockstep.Aborted, 0
	}
	r.interrupt(victim, c, in)
	require.NoError(r.t, victim.Start())
	r.healthy(victim)

	state := r.settled(in.ID)
	if c.unasked != "" {
		require.Equal(r.t, c.unasked, state)
	}
	if state == lockstep.Unknown {
		r.requireRows(in.ID, 0)
	} else {
		require.Equal(r.t, final, state)
		r.requireRows(in.ID, rows)
	}
	r.awaitNoLocks()

	outcome := r.submit(in)
	require.Equal(r.t, final, outcome.State)
	require.Len(r.t, outcome.Results, rows*len(in.Statements))
	require.Equal(r.t, outcome, r.submit(in))
	require.Equal(r.t, final, r.settled(in.ID))
	r.requireRows(in.ID, rows)
}

// interrupt sends an intent once, and returns when the victim has been killed.
func (r *rig) interrupt(victim *process, c crash, in lockstep.Intent) {
	if !c.recovering {
		killed := r.killAt(victim, c.when, c.step)
		r.sendOnce(in)
		killed()
		return
	}
	r.interrupt(victim, crash{when: before, step: commit}, in)
	killed := r.killAt(victim, c.when, c.step)
	require.NoError(r.t, victim.Start())
	killed()
}
