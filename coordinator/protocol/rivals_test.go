package protocol

import (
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
	e := m.queue.add(&Request{Transaction: events.Transaction{ID: "copy", Home: "a"}, Shards: []string{"a"}})
	e.solo, e.losses, e.wanted = true, 2, now
	m.Effects()

	abort := func(seq uint64, gtid events.Position) {
		d := &events.Decision{Round: events.Round{GTID: gtid}, Verdict: events.Abort}
		m.Read(now, &events.Message{Seq: seq, Writer: 2, Counter: seq, Events: []events.Event{d}})
	}
	up := &survey{machine: m, serving: map[string]bool{"a": true}}
	abort(2, events.At(1, 0))
	require.False(t, m.canRun(e, true, up))
	abort(3, events.At(1, 1))
	require.True(t, m.canRun(e, true, up))
}

func TestAnIntentThatKeepsLosingWaitsForItsTurnButNotForEver(t *testing.T) {
	now, seq := time.Unix(1, 0), uint64(0)
	m := New(now, Config{Writer: 1, Origin: &events.Origin{}})
	read := func(event events.Event) {
		seq++
		m.Read(now, &events.Message{Seq: seq, Writer: 2, Counter: seq, Events: []events.Event{event}})
	}
	e := m.queue.hold(&Request{Transaction: events.Transaction{ID: "loser", Home: "a"}, Shards: []string{"a"}})
	e.solo, e.losses, e.turns = true, stubborn, stubborn
	up := &survey{machine: m, serving: map[string]bool{"a": true}}
	require.True(t, m.canRun(e, true, up))
	for turn := range stubborn + 1 {
		read(&events.Group{Lane: events.SoloLane, Transactions: []events.Transaction{{ID: "rival", Home: "a"}}})
		require.Equal(t, turn == stubborn, m.canRun(e, true, up))
		read(&events.Decision{Round: events.Round{GTID: events.At(seq, 0)}, Verdict: events.Abort})
	}
}
