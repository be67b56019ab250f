package repair_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/projector"
	"github.com/lockstep/lockstep/projector/internal/logtest"
	"github.com/lockstep/lockstep/projector/repair"
)

// hold leaves groups open that both shards have applied, as a full stream does.
func hold(l *logtest.Log, groups int) {
	for range groups {
		g := l.Open(1, "DELETE FROM t")
		l.Commit(g)
		for _, shard := range logtest.Shards {
			l.Add(&events.Applied{Shard: shard, Epoch: l.State.Shard(shard).Epoch, GTID: g.GTID()})
		}
	}
}

// outgrow makes the state too large for one message, and gives its checkpoint's events.
func outgrow(t *testing.T, l *logtest.Log) []events.Event {
	for _, shard := range logtest.Shards {
		l.Add(&events.Failed{Shard: shard, Epoch: l.State.Shard(shard).Epoch, Evidence: strings.Repeat(shard, 900<<10)})
	}
	pieces := l.State.Save()
	require.Len(t, pieces, 3)
	return pieces
}

func TestALongCheckpointRestoresTheState(t *testing.T) {
	l := logtest.New(t)
	hold(l, 2)
	for range 200 {
		l.Add(&events.Wake{Shard: "a"}) // the first groups lie apart, and the rest close together
	}
	hold(l, 700)
	undecided := l.Open(1, "DELETE FROM t")
	pieces := outgrow(t, l)
	want := l.State.Snapshot()
	l.Add(pieces[0])
	l.Add(pieces[0])
	l.Add(pieces[1])
	at := l.Add(pieces[2])
	require.Equal(t, at, l.State.CheckpointAt)
	require.Equal(t, want.Needs(), l.State.Checkpoint.Needs())

	origin, err := l.Latest(t.Context())
	require.NoError(t, err)
	require.Equal(t, at, origin.At)
	restored := projector.Restore(origin)
	require.Equal(t, want, restored.Snapshot())
	require.Equal(t, len(want.Trail), restored.Backlog())

	lean, err := l.Lean().OriginAt(t.Context(), at)
	require.NoError(t, err)
	require.Equal(t, want.Needs(), lean.Needs())
	require.Len(t, lean.Records, 1)
	require.Equal(t, undecided.GTID(), lean.Records[0].Position)

	// An earlier release wrote such a checkpoint whole, for as long as it fitted.
	want.Shards = nil
	at = l.Add(want)
	origin, err = l.Latest(t.Context())
	require.NoError(t, err)
	require.Equal(t, want.Trail, projector.Restore(origin).Snapshot().Trail)
	lean, err = l.Lean().OriginAt(t.Context(), at)
	require.NoError(t, err)
	require.Same(t, origin, lean, "recoveries share what the process has read")
}

func TestACheckpointWithADamagedPieceIsPassedOnceThatIsSkipped(t *testing.T) {
	l := logtest.New(t)
	hold(l, 2)
	pieces := outgrow(t, l)
	l.Add(pieces[0])
	seq := addCut(t, l, pieces[1], false)
	l.Add(pieces[2])
	_, err := repair.Current(t.Context(), l.Log)
	require.ErrorIs(t, err, events.ErrDamaged)
	for _, piece := range l.State.Save() {
		l.Add(piece)
	}

	require.Zero(t, skip(t, l, seq).Resume, "the later checkpoint is a witness that it changed nothing")
	_, err = l.OriginAt(t.Context(), events.At(seq+1, 0))
	require.ErrorIs(t, err, events.ErrHole)
	origin, err := l.After(t.Context(), 0)
	require.NoError(t, err)
	require.Equal(t, l.State.CheckpointAt, origin.At)
}
