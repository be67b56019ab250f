package protocol

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
)

const (
	self events.WriterID = iota + 1
	rival
)

// bench drives the machine of shard a by hand.
type bench struct {
	*Machine
	t *testing.T
}

func newBench(t *testing.T) bench {
	return bench{New(time.Unix(0, 0), Config{Shard: "a", Writer: self, Origin: &events.Origin{}}), t}
}

func (b bench) log(writer events.WriterID, batch ...events.Event) {
	seq := b.state.Seq + 1
	b.Read(b.now, &events.Message{Seq: seq, Writer: writer, Counter: seq, Events: batch})
}

// claim takes the shard over, and gives the Recover job and the heartbeat that follow.
func (b bench) claim() (Job, *events.Beat) {
	jobs := b.Effects().Jobs
	require.NotEmpty(b.t, jobs)
	require.Equal(b.t, Connect, jobs[len(jobs)-1].Kind)
	b.Done(b.now, jobs[len(jobs)-1], Result{})
	b.log(self, b.Effects().Append...)
	effects := b.Effects()
	return effects.Jobs[0], effects.Beat
}

// rivalLeaves has another participant take the shard over and give it up.
func (b bench) rivalLeaves(first func(epoch events.Position)) {
	b.log(rival, &events.Takeover{Shard: "a", Replaces: b.logged().Epoch})
	first(b.logged().Epoch)
	b.Hear(b.now, &events.Beat{Shard: "a", Epoch: b.logged().Epoch, Health: events.Down})
}

func TestShardThatNeverServedStartsAtTheLatestCheckpoint(t *testing.T) {
	b := newBench(t)
	b.rivalLeaves(func(events.Position) { b.log(rival, &events.Checkpoint{Through: 1}) })
	job, _ := b.claim()
	assert.Equal(t, &Floor{At: events.At(2, 0), Through: 1, Needs: 2}, job.Floor)

	b.rivalLeaves(func(epoch events.Position) { b.log(rival, &events.Floor{Shard: "a", Epoch: epoch, Needs: 2}) })
	job, _ = b.claim()
	assert.Nil(t, job.Floor)
}

func TestFailureIsForgottenOnceDeposed(t *testing.T) {
	b := newBench(t)
	job, _ := b.claim()
	b.Done(b.now, job, Result{Err: lost(0, "the shard has a later epoch")})
	require.Equal(t, events.Broken, b.Effects().Beat.Health)

	b.rivalLeaves(func(events.Position) {})
	_, beat := b.claim()
	assert.Equal(t, events.Recovering, beat.Health)
}
