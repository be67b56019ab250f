package protocol

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
)

func TestSlowIntentThatLosesTwiceLetsItsRivalFinish(t *testing.T) {
	now := time.Unix(0, 0)
	m := New(now, Config{Writer: 1, Origin: &events.Origin{}, IntentTime: time.Minute, CheckpointEvery: 100, Rand: rand.New(rand.NewPCG(1, 1))})
	log := func(writer events.WriterID, event events.Event) events.Round {
		seq := m.state.Seq + 1
		m.Read(now, &events.Message{Seq: seq, Writer: writer, Counter: seq, Events: []events.Event{event}})
		return events.Round{GTID: events.At(seq, 0)}
	}
	tick := func() []events.Event {
		now = now.Add(timing.CoordinatorTick)
		m.Hear(now, &events.Beat{Shard: "a", Health: events.Serving})
		m.Tick(now)
		return m.Effects().Append
	}
	abortNext := func(plan events.Plan) {
		sent := tick()
		require.Len(t, sent, 1)
		log(2, &events.Decision{Round: log(1, sent[0]), Verdict: events.Abort, Plan: plan})
	}

	rival := log(2, &events.Group{Lane: events.SoloLane, Transactions: []events.Transaction{{ID: "rival", Home: "a"}}})
	m.Submit(now, &Request{Transaction: events.Transaction{ID: "slow", Home: "a"}, Shards: []string{"a"}})
	abortNext(events.Plan{{Fate: events.FateIsolated}})
	abortNext(nil)
	abortNext(nil)
	assert.Empty(t, tick())

	log(2, &events.Decision{Round: rival, Verdict: events.Abort})
	assert.Len(t, tick(), 1)
}
