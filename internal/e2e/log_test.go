package e2e

import (
	"crypto/rand"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/testenv"
)

func (b *bank) openLog() (*eventlog.Log, jetstream.JetStream) {
	admin, err := b.ConnectAdmin()
	require.NoError(b.t, err)
	log, err := eventlog.Open(b.ctx, admin, b.Config.Name)
	require.NoError(b.t, err)
	js, err := jetstream.New(admin)
	require.NoError(b.t, err)
	return log, js
}

func (b *bank) extent(log *eventlog.Log) eventlog.Extent {
	extent, err := log.Extent(b.ctx)
	require.NoError(b.t, err)
	return extent
}

// logged reports whether the log has such an event.
func (b *bank) logged(match func(events.Event) bool) bool {
	log, _ := b.openLog()
	extent := b.extent(log)
	for m, err := range log.Read(b.ctx, extent.First, extent.Last) {
		require.NoError(b.t, err)
		if slices.ContainsFunc(m.Events, match) {
			return true
		}
	}
	return false
}

func TestEventsAreOnTheirSubjects(t *testing.T) {
	t.Parallel()
	b := newBank(t, true)
	b.commit(transfer("", 1, 1))
	_, js := b.openLog()
	stream, err := js.Stream(b.ctx, "lockstep_log")
	require.NoError(t, err)
	for _, topic := range []string{"admin", "group", "vote.a", "vote.b", "decision", "applied.a", "applied.b"} {
		_, err := stream.GetLastMsgForSubject(b.ctx, "lockstep.log."+topic)
		assert.NoError(t, err, topic)
	}

	for _, topic := range []string{"group", "decision", "checkpoint"} {
		_, err = js.Publish(b.ctx, "lockstep.log."+topic, []byte("not an event"))
		require.NoError(t, err)
	}
	b.commit(transfer("", 1, 1))
	b.restart()
	b.commit(transfer("", 1, 1))
	b.requireMoved(1, 3)
}

func TestOldHistoryIsDropped(t *testing.T) {
	t.Parallel()
	b := openBank(t, testenv.Options{Shards: sharedShards(t, 2, true, ""), Configure: func(c *testenv.Config) { c.Retention.Log = time.Second }})
	b.commit(transfer("old", 1, 1))
	log, _ := b.openLog()
	last := b.extent(log).Last
	b.until("the log is trimmed", func() bool { return b.extent(log).First > last })
	assert.Zero(t, b.number("a", "SELECT COUNT(*) FROM _lockstep_markers"))

	require.NoError(t, b.Stop())
	require.NoError(t, b.Serve(b.ctx))
	assert.Equal(t, lockstep.Outcome{ID: "old", State: lockstep.Committed}, b.commit(transfer("old", 1, 1)), "the outcome outlives its results")
	b.requireMoved(1, 1)

	require.NoError(t, b.Stop())
	b.Config.Retention.Outcomes = time.Second
	require.NoError(t, b.Serve(b.ctx))
	b.until("the outcome is forgotten", func() bool { return b.status("old").State == lockstep.Unknown })
}

func TestAFullLogRefusesAndLosesNothing(t *testing.T) {
	t.Parallel()
	b := openBank(t, testenv.Options{Shards: sharedShards(t, 2, true, ""), Configure: func(c *testenv.Config) { c.NATS.MaxLogBytes = 16 << 20 }})
	nc, padding := b.nats(), lockstep.String(strings.Repeat("x", 500<<10))
	moved := 0
	for ; ; moved++ {
		in := transfer(rand.Text(), 1, 1)
		in.Statements = append(in.Statements, lockstep.SQL("a", "SELECT LENGTH(?)", padding))
		data, err := events.EncodeIntent(&in)
		require.NoError(t, err)
		outcome, err := events.DecodeOutcome([]byte(b.request(nc, "lockstep.submit", string(data))))
		require.NoError(t, err)
		if outcome.State == lockstep.Pending {
			assert.Equal(t, events.CodeOverloaded, outcome.Error.Code)
			assert.Contains(t, outcome.Error.Message, "nearly full")
			break
		}
		require.Equal(t, lockstep.Committed, outcome.State)
	}
	b.requireMoved(1, moved)

	require.NoError(t, b.Stop())
	b.Config.Retention.Log = time.Second
	require.NoError(t, b.Serve(b.ctx))
	b.commit(transfer("", 1, 1))
	b.requireMoved(1, moved+1)
}

// Each write costs syncs, which on a slow disk outlast the wait for its answer.
func TestARestartRewritesNoStream(t *testing.T) {
	t.Parallel()
	b := newBank(t, true)
	require.NoError(t, b.Stop())
	require.NoError(t, b.Run(testenv.Roles{Server: true}).WaitReady(b.ctx))
	admin, err := b.ConnectAdmin()
	require.NoError(t, err)
	requests, err := admin.SubscribeSync("$JS.API.>")
	require.NoError(t, err)
	require.NoError(t, admin.Flush())

	require.NoError(t, b.Run(testenv.Roles{Coordinator: true}).WaitReady(b.ctx))
	require.NoError(t, admin.Publish("$JS.API.INFO", nil))
	var subjects []string
	for !slices.Contains(subjects, "$JS.API.INFO") {
		m, err := requests.NextMsgWithContext(b.ctx)
		require.NoError(t, err)
		subjects = append(subjects, m.Subject)
		assert.NotRegexp(t, `STREAM\.(CREATE|UPDATE)|CONSUMER\.CREATE\.lockstep_intents`, m.Subject)
	}
	assert.Contains(t, subjects, "$JS.API.STREAM.INFO.lockstep_rejections")
}
