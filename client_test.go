package lockstep_test

import (
	"context"
	"log/slog"
	"math"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/bus"
	"github.com/lockstep/lockstep/internal/config"
)

const (
	committedReply = `{"id":"x","state":"committed","results":[{"rows_affected":1}]}`
	pendingReply   = `{"id":"x","state":"pending","error":{"code":"overloaded","message":"busy"}}`
	noReply        = ""
)

var oneUpdate = lockstep.NewIntent("x", lockstep.SQL("a", "UPDATE t SET n = ?", lockstep.Int(1)).Expect(1))

// stage is a real NATS server, on which the test plays Lockstep's part.
type stage struct {
	cfg    *config.Config
	server *bus.Server
	role   *nats.Conn
	user   *nats.Conn
	client *lockstep.Client
}

func newStage(t testing.TB) *stage {
	s := &stage{cfg: config.Default()}
	s.cfg.Name, s.cfg.NATS.Listen, s.cfg.NATS.Store = "bank", "127.0.0.1:0", t.TempDir()
	s.cfg.Users["app"] = config.User{Password: "p"}
	s.startServer(t)
	var err error
	s.user, err = bus.ConnectClient(s.cfg)
	require.NoError(t, err)
	t.Cleanup(s.user.Close)
	s.client = lockstep.New(s.user, lockstep.WithName("bank"))
	return s
}

func (s *stage) startServer(t testing.TB) {
	var err error
	s.server, err = bus.StartServer(s.cfg, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(s.server.Close)
	s.cfg.NATS.Listen = s.server.Addr()
	s.role, err = s.server.Connect("script")
	require.NoError(t, err)
	t.Cleanup(s.role.Close)
}

// script gives the replies in turn, repeats the last, and returns the requests.
func (s *stage) script(t testing.TB, subject string, replies ...string) <-chan *nats.Msg {
	requests := make(chan *nats.Msg, 100)
	_, err := bus.TakeRequests(s.role, events.Name(strings.Split(subject, ".")[0]), func(m *nats.Msg) {
		if m.Subject != subject {
			return
		}
		select {
		case requests <- m:
		default:
		}
		if replies[0] != noReply {
			_ = m.Respond([]byte(replies[0]))
		}
		if len(replies) > 1 {
			replies = replies[1:]
		}
	})
	require.NoError(t, err)
	require.NoError(t, s.role.Flush())
	return requests
}

func TestSubmitResendsTheSameBytes(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	requests := s.script(t, "bank.submit", pendingReply, noReply, "garbage", committedReply)
	outcome, err := s.client.Submit(t.Context(), lockstep.NewIntent("", oneUpdate.Statements...))
	require.NoError(t, err)
	require.Equal(t, lockstep.Committed, outcome.State)
	require.EqualValues(t, 7, uuid.MustParse(outcome.ID).Version())
	require.Len(t, requests, 4)
	for range 4 {
		require.JSONEq(t, `{"id":"`+outcome.ID+`","statements":[{"shard":"a","sql":"UPDATE t SET n = ?","args":[1],"expect_rows":1}]}`,
			string((<-requests).Data))
	}
}

func TestALateAnswerToTheFirstCopyCounts(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	requests := s.script(t, "bank.submit", noReply)
	go func() {
		first := <-requests
		<-requests
		_ = first.Respond([]byte(committedReply))
	}()
	call := s.client.Start(t.Context(), oneUpdate)
	_, err := call.Wait()
	require.NoError(t, err)
	require.True(t, call.Resent())
}

func TestSubmitOutlastsTheServer(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	requests := s.script(t, "bank.submit", noReply)
	done := make(chan error)
	go func() {
		_, err := s.client.Submit(t.Context(), oneUpdate)
		done <- err
	}()
	<-requests
	s.role.Close()
	s.server.Close()
	s.startServer(t)
	s.script(t, "bank.submit", committedReply)
	require.NoError(t, <-done)
	require.Positive(t, s.user.Stats().Reconnects)
}

func TestFinalAnswersHaveTypedErrors(t *testing.T) {
	s := newStage(t)
	s.script(t, "bank.submit",
		`{"id":"x","state":"aborted","error":{"code":"expect_rows","shard":"a","message":"m"}}`,
		`{"id":"x","state":"rejected","error":{"code":"id_reused","message":"m"}}`,
		`{"id":"x","state":"failed","error":{"code":"data_lost","message":"m"}}`)
	for _, want := range []error{
		&lockstep.AbortedError{ID: "x", Cause: lockstep.Cause{Code: events.CodeExpectRows, Shard: "a", Message: "m"}},
		&lockstep.RejectedError{ID: "x", Cause: lockstep.Cause{Code: events.CodeIDReused, Message: "m"}},
		&lockstep.FailedError{ID: "x", Cause: lockstep.Cause{Code: events.CodeDataLost, Message: "m"}},
	} {
		outcome, err := s.client.Submit(t.Context(), oneUpdate)
		require.Equal(t, want, err)
		require.ErrorContains(t, err, outcome.Error.Error())
	}
}

func TestAnEndedWaitIsPending(t *testing.T) {
	s := newStage(t)
	requests := s.script(t, "bank.submit", pendingReply)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		<-requests
		<-requests
		cancel()
	}()
	outcome, err := s.client.Submit(ctx, oneUpdate)
	require.Equal(t, &lockstep.PendingError{ID: "x", Cause: lockstep.Cause{Code: events.CodeOverloaded, Message: "busy"}, Err: context.Canceled}, err)
	require.Equal(t, lockstep.Pending, outcome.State)

	sent := s.user.Stats().OutMsgs
	_, err = s.client.Submit(ctx, oneUpdate)
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, sent, s.user.Stats().OutMsgs)

	s.user.Close()
	_, err = s.client.Submit(t.Context(), oneUpdate)
	require.ErrorIs(t, err, nats.ErrConnectionClosed)
	s.client.Close()
	_, err = s.client.Submit(t.Context(), oneUpdate)
	require.ErrorIs(t, err, lockstep.ErrClosed)
}

func TestUnfitIntentsAreRefusedLocally(t *testing.T) {
	s := newStage(t)
	for code, arg := range map[events.Code]lockstep.Value{
		events.CodeTooLarge: lockstep.String(strings.Repeat("x", events.MaxIntentBytes)),
		events.CodeInvalid:  lockstep.Decimal("1,5"),
	} {
		outcome, err := s.client.Submit(t.Context(), lockstep.NewIntent("x", lockstep.SQL("a", "SELECT ?", arg)))
		var rejected *lockstep.RejectedError
		require.ErrorAs(t, err, &rejected)
		require.Equal(t, code, rejected.Cause.Code)
		require.Equal(t, lockstep.Rejected, outcome.State)
	}
	require.Zero(t, s.user.Stats().OutMsgs)
}

func TestEnqueueWaitsForAStreamWithRoom(t *testing.T) {
	s := newStage(t)
	js, err := jetstream.New(s.role)
	require.NoError(t, err)
	settings := jetstream.StreamConfig{Name: "intents", Subjects: []string{"bank.intents"}, MaxMsgs: 1, Discard: jetstream.DiscardNew}
	stream, err := js.CreateStream(t.Context(), settings)
	require.NoError(t, err)
	id, err := s.client.Enqueue(t.Context(), lockstep.NewIntent("", oneUpdate.Statements...))
	require.NoError(t, err)
	stored, err := stream.GetMsg(t.Context(), 1)
	require.NoError(t, err)
	require.Contains(t, string(stored.Data), id)

	copies := s.script(t, "bank.intents", noReply)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		<-copies
		<-copies
		cancel()
	}()
	_, err = s.client.Enqueue(ctx, oneUpdate)
	require.ErrorAs(t, err, new(*lockstep.PendingError))
	require.ErrorContains(t, err, "maximum messages")
}

func TestStatusTakesAnyStateForAnAnswer(t *testing.T) {
	s := newStage(t)
	requests := s.script(t, "bank.status", pendingReply, `{"id":"x","state":"unknown"}`, `{"id":"x","state":"aborted"}`)
	for _, want := range []lockstep.State{lockstep.Pending, lockstep.Unknown, lockstep.Aborted} {
		outcome, err := s.client.Status(t.Context(), "x")
		require.NoError(t, err)
		require.Equal(t, want, outcome.State)
		require.JSONEq(t, `{"id":"x"}`, string((<-requests).Data))
	}
	_, err := s.client.Status(t.Context(), `a"b`)
	require.ErrorAs(t, err, new(*lockstep.RejectedError))
}

func TestValues(t *testing.T) {
	data, err := events.EncodeIntent(new(lockstep.NewIntent("x", lockstep.SQL("a", "s",
		lockstep.Int(int64(math.MinInt64)), lockstep.Int(uint64(math.MaxUint64)), lockstep.Decimal("0.10"),
		lockstep.String("é"), lockstep.Bytes([]byte{255}), lockstep.Bool(true), lockstep.Null()))))
	require.NoError(t, err)
	require.Contains(t, string(data), `[-9223372036854775808,18446744073709551615,0.10,"é",{"base64":"/w=="},true,null]`)

	large, err := lockstep.String("18446744073709551615").Uint64()
	require.NoError(t, err)
	require.Equal(t, uint64(math.MaxUint64), large)
	yes, err := lockstep.Int(1).Bool()
	require.NoError(t, err)
	require.True(t, yes)
	_, err = lockstep.Decimal("1.5").Int64()
	require.ErrorContains(t, err, "not an int64")
	_, err = lockstep.Null().Float64()
	require.EqualError(t, err, "NULL is not a float64")
	require.Nil(t, lockstep.Null().Bytes())
}

func BenchmarkSubmit(b *testing.B) {
	s := newStage(b)
	s.script(b, "bank.submit", committedReply)
	b.ReportAllocs()
	b.SetParallelism(128)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if _, err := s.client.Submit(b.Context(), oneUpdate); err != nil {
				b.Error(err)
			}
		}
	})
}
