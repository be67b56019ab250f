package follow_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/projector"
	"github.com/lockstep/lockstep/projector/follow"
	"github.com/lockstep/lockstep/projector/internal/logtest"
)

// tangled has groups that overlap each other, takeovers and checkpoints, some of which land late.
type tangled struct {
	*logtest.Log
	committed   []string
	checkpoints []events.Position
}

func newTangled(t *testing.T) *tangled {
	l, random := &tangled{Log: logtest.New(t)}, rand.New(rand.NewPCG(7, 7))
	var late *events.Checkpoint
	for range 150 {
		switch groups, roll := l.State.Groups(), random.IntN(20); {
		case roll < 4 || len(groups) == 0:
			l.Open(1+random.IntN(3), "DELETE FROM t")
		case roll < 8 && late == nil:
			late = l.State.Snapshot()
		case roll < 8:
			l.checkpoints, late = append(l.checkpoints, l.Add(late)), nil
		case roll == 8:
			l.Add(&events.Takeover{Shard: "b", Replaces: l.State.Shard("b").Epoch})
		default:
			l.advance(groups[random.IntN(len(groups))])
		}
	}
	l.advance(l.Open(1, "DELETE FROM t"))
	require.Greater(t, len(l.checkpoints), 5)
	require.Greater(t, len(l.committed), 20)
	return l
}

func (l *tangled) advance(g *projector.Group) {
	if g.Committed() {
		l.Apply(g, logtest.Shards...)
		return
	}
	l.Commit(g)
	for m := range g.Members() {
		l.committed = append(l.committed, m.Transaction.ID)
	}
}

// read follows up to the last commit. With each cursor, it gives how many ids came before it.
func (l *tangled) read(t *testing.T, from follow.Cursor) (ids []string, cursors map[string]int, err error) {
	cursors = map[string]int{}
	for batch, err := range follow.Commits(t.Context(), l.Conn, l.Name, from) {
		if err != nil {
			return ids, cursors, err
		}
		for _, txn := range batch.Transactions {
			ids = append(ids, txn.ID)
		}
		if slices.Contains(ids, l.committed[len(l.committed)-1]) {
			break
		}
		cursors[batch.Cursor.String()] = len(ids)
	}
	return ids, cursors, nil
}

func TestEveryCursorResumesExactlyOrSaysThatItCannot(t *testing.T) {
	l := newTangled(t)
	ids, cursors, err := l.read(t, follow.Cursor{})
	require.NoError(t, err)
	require.Equal(t, l.committed, ids)
	resume := func() (holes int) {
		for cursor, done := range cursors {
			ids, _, err := l.read(t, must(follow.ParseCursor(cursor)))
			if err != nil {
				require.ErrorIs(t, err, events.ErrHole)
				require.Empty(t, ids)
				holes++
				continue
			}
			require.Equal(t, l.committed[done:], ids, cursor)
		}
		return holes
	}
	require.Zero(t, resume())

	middle := must(l.OriginAt(t.Context(), l.checkpoints[len(l.checkpoints)/2]))
	require.NoError(t, l.Trim(t.Context(), middle.Needs(), time.Now()))
	holes := resume()
	require.Positive(t, holes)
	require.Less(t, holes, len(cursors))

	for cursor := range cursors {
		_, _, err := (&tangled{Log: logtest.New(t)}).read(t, must(follow.ParseCursor(cursor)))
		require.ErrorIs(t, err, events.ErrReplaced)
		break
	}
}

func TestANewProjectorReachesTheSameStateFromAnyCheckpoint(t *testing.T) {
	l := newTangled(t)
	for _, at := range append(l.checkpoints, 0) {
		origin := must(l.OriginAt(t.Context(), at))
		state := projector.Restore(origin)
		for m, err := range l.Read(t.Context(), origin.Through+1, l.State.Seq) {
			state.Apply(must(m, err), func(projector.Change) {})
		}
		require.Equal(t, l.State.Snapshot(), state.Snapshot(), at)
		for _, g := range l.State.Groups() {
			got := state.Group(g.GTID())
			require.Equal(t, []any{g.ID, g.Round, g.DecidedAt, g.Applied()}, []any{got.ID, got.Round, got.DecidedAt, got.Applied()})
		}
	}
}

func TestStatementsComeWithWhatTheyDid(t *testing.T) {
	l := logtest.New(t)
	l.Interactive("tx", "DELETE FROM t")
	g := l.State.Group(l.Add(&events.Group{Lane: events.MainLane, Transactions: []events.Transaction{{ID: "in", Home: "a", Statements: []events.Statement{
		{Shard: "a"}, {Shard: "b", Args: []events.Value{{Kind: events.KindInsertID, Text: "0"}}},
	}}}}))
	vote := l.Vote(g, "a")
	vote.Reports[0].Results[0].LastInsertID = 42
	l.Add(vote)
	l.Commit(g)
	var got []follow.Transaction
	for batch, err := range follow.Commits(t.Context(), l.Conn, l.Name, follow.Cursor{}) {
		if got = append(got, must(batch, err).Transactions...); len(got) == 2 {
			break
		}
	}
	last := got[0].Statements[1]
	require.Equal(t, []any{"b", "DELETE FROM t", uint64(1)}, []any{last.Shard, last.SQL, last.Result.RowsAffected})
	require.Equal(t, int64(42), must(got[1].Statements[1].Args[0].Int64()))
}

func TestParseCursorRefusesOtherText(t *testing.T) {
	for _, text := range []string{"12.0", "1-2", "1-2-3-4", "1-2-3 ", "x-y-z"} {
		_, err := follow.ParseCursor(text)
		require.ErrorContains(t, err, "not a cursor")
	}
}
