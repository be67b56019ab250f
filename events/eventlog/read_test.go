package eventlog

import (
	"context"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
)

func TestAConsumerThatStartsEarlyIsNoHole(t *testing.T) {
	s, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: t.TempDir()})
	require.NoError(t, err)
	s.Start()
	defer s.Shutdown()
	require.True(t, s.ReadyForConnections(time.Minute))
	nc, err := nats.Connect("", nats.InProcessServer(s))
	require.NoError(t, err)
	defer nc.Close()
	log, err := Create(t.Context(), nc, "bank", Options{Replicas: 1})
	require.NoError(t, err)
	_, err = log.js.Publish(t.Context(), log.Name.Log("group"), nil)
	require.NoError(t, err)

	early, err := log.stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{AckPolicy: jetstream.AckNonePolicy})
	require.NoError(t, err)
	messages, err := early.Messages()
	require.NoError(t, err)
	r := reader{log: log, next: 2, consumer: early.CachedInfo().Name, messages: messages, unwatch: func() bool { return true }}
	defer r.detach()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	// The reader gives the consumer up once it has had the early message.
	_, err = nc.Subscribe("$JS.API.CONSUMER.DELETE.>", func(*nats.Msg) { cancel() })
	require.NoError(t, err)
	_, err = r.read(ctx)
	require.ErrorIs(t, err, context.Canceled)
}

func TestOneServerOfSeveralCannotSayThatTheLogIsShorter(t *testing.T) {
	t.Parallel()
	log, link, direct := proxiedLog(t)
	several, err := nats.Connect(direct.ConnectedUrl() + ",nats://" + link.Addr())
	require.NoError(t, err)
	defer several.Close()
	doubted, err := Open(t.Context(), several, log.Name)
	require.NoError(t, err)

	alone := reader{log: log, next: 5}
	among := reader{log: doubted, next: 5, answered: time.Now().Add(time.Hour)}
	var verdict error
	for range doubts {
		_, verdict = alone.check(t.Context())
		_, err = among.check(t.Context())
		require.NoError(t, err)
	}
	require.ErrorIs(t, verdict, events.ErrReplaced)

	among.doubter = "another server"
	_, err = among.check(t.Context())
	require.ErrorIs(t, err, events.ErrReplaced)
}
