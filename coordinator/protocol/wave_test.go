package protocol

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
)

// surf is a coordinator with a full wave under way on shards a and b.
type surf struct {
	*Machine
	commits int
	sent    []events.Event
}

func newSurf(t *testing.T) *surf {
	s := &surf{Machine: New(time.Unix(1, 0), Config{Writer: 1, Origin: &events.Origin{}, Rand: rand.New(rand.NewPCG(1, 1))})}
	for range ripple {
		require.Equal(t, 1, s.commit("a", "b"), "a few commits wait for nothing")
	}
	require.Zero(t, s.commit("a", "b")+s.commit("a", "b"))
	return s
}

func (s *surf) commit(shards ...string) (sent int) {
	s.commits++
	txn := events.Transaction{ID: fmt.Sprint(s.commits), Digest: events.Digest{byte(s.commits)}, Home: shards[0]}
	s.Commit(s.now, &Request{Transaction: txn, Shards: shards, Interactive: true})
	return s.sends()
}

// sends counts the interactive groups that go to the log now.
func (s *surf) sends() (count int) {
	for _, event := range s.Effects().Append {
		if group, ok := event.(*events.Group); ok && group.Lane == events.SessionLane {
			count, s.sent = count+1, append(s.sent, group)
		}
	}
	return count
}

func TestCommitsGatherUntilTheWaveHasEnded(t *testing.T) {
	s := newSurf(t)
	s.Read(s.now, &events.Message{Seq: 1, Writer: 1, Counter: 1, Events: s.sent})
	for i := range ripple {
		require.Zero(t, s.sends())
		abort := &events.Decision{Round: events.Round{GTID: events.At(1, i)}, Verdict: events.Abort}
		s.Read(s.now, &events.Message{Seq: uint64(2 + i), Writer: 2, Counter: uint64(1 + i), Events: []events.Event{abort}})
	}
	require.Equal(t, 2, s.sends())
}

func TestAStuckWaveHoldsUpOnlyItsShardsAndNotForLong(t *testing.T) {
	s := newSurf(t)
	require.Equal(t, 1, s.commit("a", "c"))
	s.Tick(s.now.Add(timing.Gather + timing.CoordinatorTick))
	require.Equal(t, 2, s.sends())
	require.Equal(t, 1, s.commit("a", "b"))
}
