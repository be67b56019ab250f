package repair_test

import (
	"context"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/projector"
	"github.com/lockstep/lockstep/projector/follow"
	"github.com/lockstep/lockstep/projector/internal/logtest"
	"github.com/lockstep/lockstep/projector/repair"
)

var note = events.Note{By: "ops", Reason: "ticket 78"}

// addCut stores an event's message without its last byte. The log's own fold
// takes it whole if it counted, and otherwise passes it.
func addCut(t *testing.T, l *logtest.Log, event events.Event, counted bool) uint64 {
	data, _ := events.EncodeMessage(l.ID, 2, l.State.Seq, []events.Event{event})
	js, err := jetstream.New(l.Conn)
	require.NoError(t, err)
	ack, err := js.Publish(t.Context(), l.Name.Log(event.Topic()), data[:len(data)-1])
	require.NoError(t, err)
	m := &events.Message{Seq: ack.Sequence, Writer: 2, Counter: ack.Sequence}
	if counted {
		m.Events = []events.Event{event}
	}
	l.State.Apply(m, func(projector.Change) {})
	return ack.Sequence
}

func skip(t *testing.T, l *logtest.Log, seq uint64) *repair.Damaged {
	damage, err := repair.FindDamage(t.Context(), l.Log)
	require.NoError(t, err)
	require.NoError(t, damage.Skip(t.Context(), l.Log, []uint64{seq}, note))
	require.Len(t, damage.Messages, 1)
	require.True(t, damage.Messages[0].Skipped)
	return damage.Messages[0]
}

// firstCommit follows the log from its start.
func firstCommit(ctx context.Context, l *logtest.Log) (id string, _ error) {
	for batch, err := range follow.Commits(ctx, l.Conn, l.Name, follow.Cursor{}) {
		if err != nil {
			return "", err
		}
		if len(batch.Transactions) > 0 {
			return batch.Transactions[0].ID, nil
		}
	}
	return "", nil
}

func TestAMessageThatWritersIgnoredIsSkippedAsEmpty(t *testing.T) {
	l := logtest.New(t)
	seq := addCut(t, l, &events.Barrier{Shard: "a", Mode: events.Deny}, false)
	l.Commit(l.Open(1, "DELETE FROM t"))
	l.Add(l.State.Snapshot())
	_, err := firstCommit(t.Context(), l)
	require.ErrorIs(t, err, events.ErrDamaged)
	require.ErrorContains(t, err, "stream lockstep_log, message 3,")
	_, err = l.Get(t.Context(), seq)
	require.ErrorIs(t, err, events.ErrDamaged)

	require.Zero(t, skip(t, l, seq).Resume)
	id, err := firstCommit(t.Context(), l)
	require.NoError(t, err)
	require.Equal(t, "t1", id)
	_, err = l.Record(t.Context(), events.At(seq, 0))
	require.ErrorIs(t, err, events.ErrHole, "old results in it are gone")
}

func TestAMessageThatHadCountedIsSkippedAsAHole(t *testing.T) {
	l := logtest.New(t)
	seq := addCut(t, l, &events.Takeover{Shard: "a", Replaces: l.State.Shard("a").Epoch}, true)
	checkpoint := l.Add(l.State.Snapshot())
	l.Commit(l.Open(1, "DELETE FROM t"))

	require.Equal(t, checkpoint, skip(t, l, seq).Resume)
	// A fold without the takeover would void the shard's vote, and miss the commit.
	id, err := firstCommit(t.Context(), l)
	require.NoError(t, err)
	require.Equal(t, "t1", id)
	_, err = l.Get(t.Context(), seq)
	require.ErrorIs(t, err, events.ErrHole)
}

func TestADamagedCheckpointStopsAReaderUntilItIsSkipped(t *testing.T) {
	for name, damage := range map[string]func(*logtest.Log) uint64{
		"itself": func(l *logtest.Log) uint64 { return addCut(t, l, l.State.Snapshot(), false) },
		"an event that it names": func(l *logtest.Log) uint64 {
			seq := addCut(t, l, l.Vote(l.State.Groups()[0], "a"), true)
			l.Add(l.State.Snapshot())
			return seq
		},
	} {
		l := logtest.New(t)
		open := l.Open(1, "DELETE FROM t")
		seq := damage(l)
		_, err := repair.Current(t.Context(), l.Log)
		require.ErrorIs(t, err, events.ErrDamaged, name)
		skip(t, l, seq)
		state, err := repair.Current(t.Context(), l.Log)
		require.NoError(t, err, name)
		require.Nil(t, state.Group(open.GTID()).Part("a").Vote, name)
	}
}

func TestSkipRefusesWhatIsNotDamage(t *testing.T) {
	l := logtest.New(t)
	seq := addCut(t, l, &events.Release{}, false)
	damage, err := repair.FindDamage(t.Context(), l.Log)
	require.NoError(t, err)
	require.ErrorIs(t, damage.Skip(t.Context(), l.Log, []uint64{seq, 1}, note), repair.ErrRefused)
	require.ErrorIs(t, damage.Skip(t.Context(), l.Log, []uint64{seq}, events.Note{By: "ops"}), repair.ErrRefused)
	extent, err := l.Extent(t.Context())
	require.NoError(t, err)
	require.Equal(t, seq, extent.Last)
}

func TestAShardGoesOnOnlyFromAWholeCheckpointAfterItsFloor(t *testing.T) {
	l := logtest.New(t)
	l.Add(l.State.Snapshot())
	group := &events.Group{Lane: events.MainLane, Transactions: []events.Transaction{{ID: "lost", Home: "a"}}}
	seq := addCut(t, l, group, true)
	floor := l.Add(l.State.Snapshot())
	l.Add(l.State.Snapshot())
	skip(t, l, seq)
	origin, err := l.OriginAt(t.Context(), floor)
	require.NoError(t, err)
	require.True(t, origin.Incomplete)
	_, err = l.After(t.Context(), floor)
	require.ErrorContains(t, err, "no later checkpoint")

	l.Add(l.State.Group(events.At(seq, 0)).Abort("to end it"))
	whole := l.Add(l.State.Snapshot())
	origin, err = l.After(t.Context(), floor)
	require.NoError(t, err)
	require.Equal(t, whole, origin.At)
}

func TestAVoteDoesNotCountWithoutAllOfItsRedoLog(t *testing.T) {
	l := logtest.New(t)
	g := l.Open(1, "DELETE FROM t")
	vote := &events.Vote{Shard: "a", Epoch: l.State.Shard("a").Epoch, Round: g.Round}
	vote.Redo = strings.Repeat("x", 2*events.RedoPieceBytes+1)
	pieces := vote.Split()
	l.Add(pieces[0])
	l.Add(pieces[2])
	require.Nil(t, g.Part("a").Vote)
}
