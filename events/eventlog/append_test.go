package eventlog

import (
	"bytes"
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/testenv/proxy"
)

// proxiedLog gives a new log that is reached through a proxy, and a direct connection to its server.
func proxiedLog(t *testing.T) (*Log, *proxy.Proxy, *nats.Conn) {
	s, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: t.TempDir()})
	require.NoError(t, err)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	require.True(t, s.ReadyForConnections(time.Minute))
	link, err := proxy.Start(s.Addr().String())
	require.NoError(t, err)
	t.Cleanup(link.Close)
	connect := func(addr string) *nats.Conn {
		nc, err := nats.Connect("nats://"+addr, nats.Timeout(time.Minute))
		require.NoError(t, err)
		t.Cleanup(nc.Close)
		return nc
	}
	log, err := Create(t.Context(), connect(link.Addr()), "bank", Options{Replicas: 1})
	require.NoError(t, err)
	return log, link, connect(s.Addr().String())
}

// write appends each batch once the one before it is stored.
func write(t *testing.T, appender *Appender, batches ...[]events.Event) {
	appender.Close()
	for _, batch := range batches {
		appender.Append(batch...)
		appender.Run(t.Context())
	}
}

func readAll(t *testing.T, log *Log) (logged []events.Event) {
	extent, err := log.Extent(t.Context())
	require.NoError(t, err)
	var writers events.Writers
	for m, err := range log.Read(t.Context(), 1, extent.Last) {
		require.NoError(t, err)
		if writers.Admit(m) {
			logged = append(logged, m.Events...)
		}
	}
	return logged
}

func TestAnEventThatIsTooLargeHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	log, _, _ := proxiedLog(t)
	var said bytes.Buffer
	before, after := &events.Wake{Shard: "a"}, &events.Wake{Shard: "b"}
	huge := &events.Failed{Evidence: strings.Repeat("x", 1<<20)}
	write(t, log.NewAppender(slog.New(slog.NewTextHandler(&said, nil))), []events.Event{before, huge, after})
	assert.Equal(t, []events.Event{before, after}, readAll(t, log))
	assert.Contains(t, said.String(), "too large for the log")
}

func TestOnlyItsOwnVoteWaitsBehindARedoLog(t *testing.T) {
	t.Parallel()
	log, _, _ := proxiedLog(t)
	vote := func(gtid events.Position, pieces int) []events.Event {
		v := &events.Vote{Shard: "a", Round: events.Round{GTID: gtid}, Redo: strings.Repeat("x", pieces*events.RedoPieceBytes+1)}
		return append(v.Split(), &events.Prepared{Shard: "a", Round: v.Round})
	}
	write(t, log.NewAppender(slog.New(slog.DiscardHandler)), slices.Concat(vote(1, 4), vote(2, 1), vote(3, 0)))

	var order []string
	for _, event := range readAll(t, log) {
		switch e := event.(type) {
		case *events.Redo:
			order = append(order, "redo "+e.Round.GTID.String())
		case *events.Vote:
			order = append(order, "vote "+e.Round.GTID.String())
		case *events.Prepared:
			order = append(order, "prepared "+e.Round.GTID.String())
		}
	}
	assert.Equal(t, []string{
		"vote 0.3", "prepared 0.3", "redo 0.1", "redo 0.2", "redo 0.1", "vote 0.2", "redo 0.1", "prepared 0.2",
		"redo 0.1", "vote 0.1", "prepared 0.1",
	}, order)
}

func TestALogThatAnswersLateIsWrittenAndRead(t *testing.T) {
	t.Parallel()
	log, link, direct := proxiedLog(t)
	link.Delay(0, repeatAfter*5/4)
	first, second := &events.Wake{Shard: "a"}, &events.Wake{Shard: "b"}
	write(t, log.NewAppender(slog.New(slog.DiscardHandler)), []events.Event{first}, []events.Event{second})
	assert.Equal(t, []events.Event{first, second}, readAll(t, log))

	prompt, err := Open(t.Context(), direct, log.Name)
	require.NoError(t, err)
	extent, err := prompt.Extent(t.Context())
	require.NoError(t, err)
	assert.LessOrEqual(t, extent.Last, uint64(3), "only the first message may be stored twice")
}

// A lost leader answers nothing, while the server lives.
func TestARequestThatIsLostIsSentAgain(t *testing.T) {
	t.Parallel()
	_, _, nc := proxiedLog(t)
	var heard atomic.Int32
	_, err := nc.Subscribe("question", func(m *nats.Msg) {
		if heard.Add(1) > 1 {
			assert.NoError(t, m.Respond([]byte("answer")))
		}
	})
	require.NoError(t, err)
	reply, err := Ask(t.Context(), nc, func(ctx context.Context, _ bool) (*nats.Msg, error) {
		return nc.RequestWithContext(ctx, "question", nil)
	})
	require.NoError(t, err)
	assert.Equal(t, "answer", string(reply.Data))
}

func TestARequestFailsOnceItsServerIsGone(t *testing.T) {
	t.Parallel()
	log, link, _ := proxiedLog(t)
	link.Close()
	_, err := log.Extent(t.Context())
	assert.ErrorIs(t, err, nats.ErrDisconnected)
}

func TestAnAppendThatIsNotAcknowledgedIsATrouble(t *testing.T) {
	t.Parallel()
	log, link, _ := proxiedLog(t)
	link.Partition()
	var writing sync.WaitGroup
	writing.Go(func() {
		write(t, log.NewAppender(slog.New(slog.DiscardHandler)), []events.Event{&events.Wake{Shard: "a"}})
	})
	require.Eventually(t, func() bool { return len(log.Troubles.Standing()) > 0 }, time.Minute, timing.Check)
	assert.Contains(t, log.Troubles.Standing()[0], "does not acknowledge appends")
	link.Heal()
	writing.Wait()
	assert.Empty(t, log.Troubles.Standing())
}
