package onephase

import (
	"crypto/rand"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv/proxy"
)

// tries bounds how often a busy machine may make a transaction take two phases.
const tries = 20

// halfway is a transaction that shard a has committed early, while b's COMMIT is held up.
type halfway struct {
	*rig
	id string
	// since is the log's head before it, and before has the contents of t then.
	since  uint64
	before []string
	done   chan error
	fault  *proxy.Armed
	resume chan struct{}
}

// halt brings an intent halfway, on tables that a script makes.
func (r *rig) halt(script string, statements ...string) *halfway {
	r.t.Helper()
	return r.haltWith(script, func(id string) error {
		in := intent(statements...)
		in.ID = id
		_, err := r.client.Submit(r.ctx, in)
		return err
	})
}

func (r *rig) haltWith(script string, transact func(id string) error) *halfway {
	r.t.Helper()
	for range tries {
		r.reset(script)
		h := &halfway{rig: r, id: rand.Text(), since: r.head(), before: r.contents(), done: make(chan error, 1), resume: make(chan struct{})}
		if h.begin(transact) {
			return h
		}
		close(h.resume)
		if err := <-h.done; err != nil {
			require.ErrorContains(r.t, err, "1213")
		}
		for _, vote := range logged[*events.Vote](r, h.since) {
			require.Empty(r.t, vote.TwoPhase)
		}
	}
	require.FailNow(r.t, "the transaction never committed in one phase")
	return nil
}

// begin reports whether shard a committed before any decision.
func (h *halfway) begin(transact func(id string) error) bool {
	h.t.Helper()
	reached := make(chan struct{})
	h.fault = h.on("b", "COMMIT", proxy.Trigger{Action: proxy.Drop, Before: func() {
		close(reached)
		select {
		case <-h.resume:
		case <-h.ctx.Done():
		}
	}})
	go func() { h.done <- transact(h.id) }()
	select {
	case <-reached:
	case err := <-h.done:
		h.fault.Release()
		require.ErrorContains(h.t, err, "1213", "the transaction ended before its commit")
		h.done <- err
		return false
	}
	decided := func() bool { return len(logged[*events.Decision](h.rig, h.since)) > 0 }
	h.until("shard a commits", func() bool { return h.marker(h.since) != "" || decided() })
	return !decided()
}

// fail loses shard b's commit, and keeps that shard down.
func (h *halfway) fail() {
	h.t.Helper()
	h.links["b"].Retarget(h.nowhere)
	close(h.resume)
	h.fired(h.fault)
}

// requireUndone waits for the undo, and compares the bytes.
func (h *halfway) requireUndone() {
	h.t.Helper()
	h.until("shard a has undone its commit", func() bool {
		for _, failed := range logged[*events.Failed](h.rig, h.since) {
			require.Empty(h.t, failed.Evidence)
		}
		return h.marker(h.since) != "0" // once undone, it may be pruned
	})
	h.requireRestored()
}

func (h *halfway) requireRestored() {
	h.t.Helper()
	require.Equal(h.t, h.before, h.contents())
	require.Equal(h.t, "0", h.text("a", "SELECT COUNT(*) FROM _lockstep_outcomes WHERE id = '"+h.id+"' AND error IS NULL"))
	require.False(h.t, slices.ContainsFunc(logged[*events.Decision](h.rig, h.since), func(d *events.Decision) bool { return d.Verdict == events.Commit }))
}

// finish lets the intent be tried again.
func (h *halfway) finish() {
	h.t.Helper()
	h.heal("b")
	require.NoError(h.t, <-h.done)
}

// requireExact checks that statements change the table, and that their undo restores it.
func (r *rig) requireExact(script string, statements ...string) {
	r.t.Helper()
	h := r.halt(script, statements...)
	h.fail()
	h.requireUndone()
	h.finish()
	require.NotEqual(r.t, h.before, h.contents())
}

// requireTwoPhases checks that statements commit, and that shard a says why not in one phase.
func (r *rig) requireTwoPhases(why, script string, statements ...string) {
	r.t.Helper()
	var reasons []string
	for try := 0; try < tries && len(reasons) == 0; try++ {
		r.reset(script)
		since, before := r.head(), r.contents()
		r.commit(intent(statements...))
		require.NotEqual(r.t, before, r.contents())
		for _, vote := range logged[*events.Vote](r, since) {
			if vote.Shard == "a" && vote.TwoPhase != "" {
				reasons = append(reasons, vote.TwoPhase)
			}
		}
	}
	require.NotEmpty(r.t, reasons)
	require.Contains(r.t, reasons[0], why)
}
