package e2e

import (
	"context"
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/projector/repair"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

var (
	backlogShards = flag.Int("backlog.shards", 4, "how many shards each intent of the backlog writes")
	backlogGroups = flag.Int("backlog.groups", 320, "how many groups wait for a full stream; it takes up to 5,000")
)

func TestAFullStreamHoldsUpOnlyItsOwnMessages(t *testing.T) {
	t.Parallel()
	var shards []testenv.Shard
	var everywhere []lockstep.Statement
	for i := range *backlogShards {
		name := fmt.Sprint("s", i)
		shards = append(shards, testenv.Shard{Name: name, Script: bankScript, Server: mysqld.Shared(t)})
		everywhere = append(everywhere, credit(name, 1, 1))
	}
	b := openBank(t, testenv.Options{Shards: shards})
	ctx, cancel := context.WithTimeout(t.Context(), patience+time.Duration(*backlogGroups)*time.Second/4)
	defer cancel()
	b.ctx = ctx
	log, js := b.openLog()
	full := jetstream.StreamConfig{Name: "full", Subjects: []string{"full"}, Discard: jetstream.DiscardNew, MaxBytes: 1}
	free := jetstream.StreamConfig{Name: "free", Subjects: []string{"free"}}
	create := func(config jetstream.StreamConfig) {
		_, err := js.CreateOrUpdateStream(ctx, config)
		require.NoError(t, err)
	}
	publish := func(subject string) {
		in := lockstep.NewIntent("", everywhere...)
		in.Publish = []events.Publication{{Subject: subject, Data: "{}"}}
		b.commit(in)
	}
	stored := func(name string) int {
		stream, err := js.Stream(ctx, name)
		require.NoError(t, err)
		return int(stream.CachedInfo().State.Msgs)
	}
	current := func() *repair.Cursor {
		state, err := repair.Current(ctx, log)
		require.NoError(t, err)
		return state
	}
	create(full)
	create(free)
	for range *backlogGroups {
		publish("full")
	}
	state := current()
	last := state.Seq
	require.NoError(t, state.Await(ctx, func() (bool, error) { return state.Checkpoint.Through >= last, nil }))
	require.GreaterOrEqual(t, len(state.Groups()), *backlogGroups)
	checkpoint, err := log.Record(ctx, state.CheckpointAt)
	require.NoError(t, err)
	require.IsType(t, new(events.CheckpointPiece), checkpoint.Event)

	require.NoError(t, b.Stop())
	began := time.Now()
	require.NoError(t, b.Serve(ctx))
	t.Logf("served again after %s, with %d events of open groups", time.Since(began), state.Backlog())
	b.connect()
	log, js = b.openLog()
	publish("free")
	b.run(everywhere...)
	b.until("the other stream has its message", func() bool { return stored("free") == 1 })
	require.Zero(t, stored("full"))

	full.MaxBytes = -1
	create(full)
	state = current()
	require.NoError(t, state.Await(ctx, func() (bool, error) { return state.Backlog() == 0, nil }))
	require.Equal(t, *backlogGroups, stored("full"))
	for _, shard := range shards {
		require.Equal(t, openingBalance+*backlogGroups+2, b.balance(shard.Name, 1))
	}
}
