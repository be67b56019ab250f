package protocol

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
)

func TestLoserMindsTheRivalsOfItsRunningCopy(t *testing.T) {
	now := time.Unix(1, 0)
	m := New(now, Config{Writer: 1, Origin: &events.Origin{}})
	solo := func(id string) events.Event {
		return &events.Group{Lane: events.SoloLane, Transactions: []events.Transaction{{ID: id, Home: "a"}}}
	}
	m.Read(now, &events.Message{Seq: 1, Writer: 2, Counter: 1, Events: []events.Event{solo("copy"), solo("rival")}})
	e := m.queue.add(&Request{Transaction: events.Transaction{ID: "copy"}, Shards: []string{"a"}})
	e.solo, e.losses, e.wanted = true, 2, now
	m.Effects()

	abort := func(seq uint64, gtid events.Position) {
		d := &events.Decision{Round: events.Round{GTID: gtid}, Verdict: events.Abort}
		m.Read(now, &events.Message{Seq: seq, Writer: 2, Counter: seq, Events: []events.Event{d}})
	}
	up := map[string]bool{"a": true}
	abort(2, events.At(1, 0))
	require.False(t, m.canRun(e, true, up))
	abort(3, events.At(1, 1))
	require.True(t, m.canRun(e, true, up))
}

func TestIntentsThatKeepLosingTakeTurns(t *testing.T) {
	m := New(time.Unix(1, 0), Config{Writer: 1, Origin: &events.Origin{}, Rand: rand.New(rand.NewPCG(1, 1))})
	loser := func(n byte, shard string) *entry {
		e := m.queue.hold(&Request{Transaction: events.Transaction{ID: fmt.Sprint(n), Digest: events.Digest{n}}, Shards: []string{shard}})
		e.solo, e.losses = true, stubborn
		return e
	}
	first, second, elsewhere := loser(1, "a"), loser(2, "a"), loser(3, "b")
	up := map[string]bool{"a": true, "b": true}
	require.True(t, m.canRun(first, true, up))
	running := m.send(events.SoloLane, []*entry{first})
	require.False(t, m.canRun(second, true, up))
	require.True(t, m.canRun(elsewhere, true, up))
	running.decided = true
	require.True(t, m.canRun(second, true, up))
}
