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

// committing is a coordinator whose one interactive commit waits for the vote of shard a.
type committing struct {
	*Machine
	out Effects
}

func startCommit(t *testing.T) *committing {
	now := time.Unix(1, 0)
	c := &committing{Machine: New(now, Config{Writer: 1, Origin: &events.Origin{}, IntentTime: time.Second, CheckpointEvery: 1 << 30, Rand: rand.New(rand.NewPCG(1, 1))})}
	c.Commit(now, &Request{Transaction: events.Transaction{ID: "x", Home: "a"}, Shards: []string{"a"}, Interactive: true, Caller: Caller{Local: 1}})
	sent := c.Effects().Append
	require.Len(t, sent, 1)
	c.log(1, sent[0])
	return c
}

func (c *committing) log(writer events.WriterID, event events.Event) {
	seq := c.state.Seq + 1
	c.Read(c.now, &events.Message{Seq: seq, Writer: writer, Counter: seq, Events: []events.Event{event}})
}

// pass lets time go by under one heartbeat, and keeps the decisions and answers that come of it.
func (c *committing) pass(span time.Duration, beat events.Beat) {
	beat.Shard = "a"
	for end := c.now.Add(span); c.now.Before(end); {
		c.Hear(c.now.Add(timing.CoordinatorTick), &beat)
		c.Tick(c.now)
		effects := c.Effects()
		c.out.Answers = append(c.out.Answers, effects.Answers...)
		for _, event := range effects.Append {
			if d, ok := event.(*events.Decision); ok {
				c.out.Append = append(c.out.Append, d)
			}
		}
	}
}

func TestACommitIsGivenUpOnlyWhenNothingIsDoneForIt(t *testing.T) {
	c := startCommit(t)
	c.pass(time.Minute, events.Beat{Health: events.Stalled, Working: true})
	require.Zero(t, c.out, "the server is at work")

	for range 60 {
		c.log(2, &events.Redo{Shard: "a"})
		c.pass(time.Second, events.Beat{Health: events.Serving})
	}
	require.Zero(t, c.out, "a redo log is on its way")

	c.pass(timing.Heal, events.Beat{Health: events.Serving})
	require.Len(t, c.out.Append, 1)
	assert.Equal(t, "shard a does not vote", c.out.Append[0].(*events.Decision).Reason)
	require.Empty(t, c.out.Answers, "the abort may yet reach the log, and leave no doubt")

	c.pass(timing.Patience, events.Beat{Health: events.Serving})
	require.Len(t, c.out.Answers, 1)
	assert.Equal(t, events.StatePending, c.out.Answers[0].Outcome.State)
}

func TestACoordinatorThatWasPausedDeposesNobody(t *testing.T) {
	c := startCommit(t)
	c.pass(time.Second, events.Beat{Health: events.Serving})
	c.Tick(c.now.Add(time.Minute))
	assert.False(t, c.Deposed("a", 0))
	assert.NotContains(t, c.Effects().Append, c.flights[events.At(1, 0)].group.Abort("shard a does not vote"))

	for range timing.Silence / timing.CoordinatorTick {
		c.Tick(c.now.Add(timing.CoordinatorTick))
	}
	assert.True(t, c.Deposed("a", 0))
}
