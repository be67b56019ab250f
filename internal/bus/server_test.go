package bus

import (
	"context"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/testenv/cert"
	"github.com/lockstep/lockstep/testenv/port"
	"github.com/lockstep/lockstep/testenv/proxy"
)

const patience = 20 * time.Second

var quiet = slog.New(slog.DiscardHandler)

func embeddedConfig(t testing.TB) *config.Config {
	cfg := config.Default()
	cfg.NATS.Listen, cfg.NATS.Store = "127.0.0.1:0", filepath.Join(t.TempDir(), "store")
	cfg.Users = map[string]config.User{"app": {Password: `a$@#"`}, "other": {Password: "b"}, "ops": {Password: "c", Admin: true}}
	return cfg
}

// serve starts the server, and points cfg at the port that it picked.
func serve(t testing.TB, cfg *config.Config) *Server {
	s, err := StartServer(cfg, quiet)
	require.NoError(t, err)
	t.Cleanup(s.Close)
	cfg.NATS.Listen = s.Addr()
	return s
}

// opened takes the results of a call that connects.
func opened(t testing.TB) func(*nats.Conn, error) *nats.Conn {
	return func(nc *nats.Conn, err error) *nats.Conn {
		t.Helper()
		require.NoError(t, err)
		t.Cleanup(nc.Close)
		return nc
	}
}

func openStream(t *testing.T, nc *nats.Conn, name, subject string) jetstream.Stream {
	js, err := jetstream.New(nc)
	require.NoError(t, err)
	stream, err := js.CreateOrUpdateStream(t.Context(), jetstream.StreamConfig{Name: name, Subjects: []string{subject}})
	require.NoError(t, err)
	return stream
}

func TestStoreHasOneOwnerAndOutlivesIt(t *testing.T) {
	cfg := embeddedConfig(t)
	delete(cfg.Users, "ops")
	_, err := OpenStore(cfg, quiet)
	require.ErrorContains(t, err, "holds no log")

	s := serve(t, cfg)
	require.True(t, s.nats.Load().JetStreamConfig().SyncAlways)
	nc := opened(t)(s.Connect("test"))
	openStream(t, nc, "s", "s")
	_, err = nc.Request("s", []byte("kept"), patience)
	require.NoError(t, err)

	_, err = StartServer(cfg, quiet)
	require.ErrorIs(t, err, ErrStoreBusy)
	_, err = OpenStore(cfg, quiet)
	require.ErrorIs(t, err, ErrStoreBusy)
	s.Close()

	stopped, err := OpenStore(cfg, quiet)
	require.NoError(t, err)
	defer stopped.Close()
	require.Empty(t, stopped.Addr())
	msg, err := openStream(t, opened(t)(stopped.Connect("test")), "s", "s").GetMsg(t.Context(), 1)
	require.NoError(t, err)
	require.Equal(t, "kept", string(msg.Data))
}

func TestABusyPortIsNamedAndFreesTheStore(t *testing.T) {
	cfg := embeddedConfig(t)
	cfg.NATS.Listen = serve(t, embeddedConfig(t)).Addr()
	_, err := StartServer(cfg, quiet)
	require.ErrorContains(t, err, "address already in use")
	cfg.NATS.Listen = "127.0.0.1:0"
	serve(t, cfg)
}

func TestConnectExplainsFailures(t *testing.T) {
	cfg := embeddedConfig(t)
	s := serve(t, cfg)
	cfg.Users["ops"] = config.User{Password: "wrong", Admin: true}
	_, err := Connect(cfg, "test", quiet)
	require.ErrorContains(t, err, "refused the credentials")
	delete(cfg.Users, "ops")
	_, err = Connect(cfg, "test", quiet)
	require.ErrorContains(t, err, "admin: true")

	s.Close()
	_, err = ConnectClient(cfg)
	require.ErrorIs(t, err, ErrUnreachable)
	cfg.NATS.URL = "nats://me:s3@cret@" + cfg.NATS.Listen
	_, err = ConnectClient(cfg)
	require.EqualError(t, err, "no NATS server answers at nats://"+cfg.NATS.Listen+": check nats.url")
}

func TestConnectOutlastsARestart(t *testing.T) {
	cfg := embeddedConfig(t)
	s := serve(t, cfg)
	nc := opened(t)(Connect(cfg, "test", quiet))
	s.Close()
	serve(t, cfg)
	require.Eventually(t, func() bool { return nc.Stats().Reconnects > 0 && nc.IsConnected() }, patience, 10*time.Millisecond)
	openStream(t, nc, "s", "s")
}

func TestTLS(t *testing.T) {
	cfg := embeddedConfig(t)
	cfg.NATS.TLS = cert.SelfSigned(t)
	s := serve(t, cfg)
	require.NoError(t, opened(t)(s.Connect("test")).Flush())
	_, err := opened(t)(ConnectClient(cfg)).TLSConnectionState()
	require.NoError(t, err)

	cfg.NATS.TLS = cert.SelfSigned(t)
	_, err = ConnectClient(cfg)
	require.ErrorContains(t, err, "certificate")
	cfg.NATS.TLS = config.TLS{}
	_, err = Connect(cfg, "test", quiet)
	require.ErrorContains(t, err, "wants TLS", "the password must not go out in the clear")
}

// BenchmarkTransport compares the ways in which a role and its callers can reach the server.
func BenchmarkTransport(b *testing.B) {
	cfg := embeddedConfig(b)
	s := serve(b, cfg)
	connect := map[string]func() (*nats.Conn, error){
		"pipe": func() (*nats.Conn, error) { return s.Connect("bench") },
		"tcp":  func() (*nats.Conn, error) { return Connect(cfg, "bench", quiet) },
		"user": func() (*nats.Conn, error) { return ConnectClient(cfg) },
	}
	payload := make([]byte, 280)
	for _, pair := range [][2]string{{"pipe", "pipe"}, {"tcp", "tcp"}, {"tcp", "pipe"}, {"user", "pipe"}} {
		caller, role := opened(b)(connect[pair[0]]()), opened(b)(connect[pair[1]]())
		_, err := TakeRequests(role, cfg.Name, func(m *nats.Msg) { _ = m.Respond(payload[:80]) })
		require.NoError(b, err)
		require.NoError(b, role.Flush())
		request := func(b *testing.B) {
			if _, err := caller.Request(cfg.Name.Submit(), payload, patience); err != nil {
				b.Error(err)
			}
		}
		name := pair[0] + "-to-" + pair[1]
		b.Run(name+"/one-request", func(b *testing.B) {
			for b.Loop() {
				request(b)
			}
		})
		b.Run(name+"/many-requests", func(b *testing.B) {
			b.ReportAllocs()
			b.SetParallelism(128)
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					request(b)
				}
			})
		})
		b.Run(name+"/publish", func(b *testing.B) {
			for b.Loop() {
				_ = role.Publish(cfg.Name.Outcome("x"), payload[:80])
			}
			require.NoError(b, role.Flush())
		})
		role.Close()
	}
}

func TestAServerThatHangsUpIsOnlyAway(t *testing.T) {
	nowhere, err := port.Reserve()
	require.NoError(t, err)
	defer nowhere.Release()
	link, err := proxy.Start(nowhere.Addr())
	require.NoError(t, err)
	defer link.Close()
	cfg := embeddedConfig(t)
	cfg.NATS.Listen = link.Addr()
	_, err = Connect(cfg, "test", quiet)
	require.ErrorIs(t, err, ErrUnreachable)
	cfg.NATS.URL = "nats://" + link.Addr()
	_, err = Connect(cfg, "test", quiet)
	require.ErrorIs(t, err, ErrUnreachable)
}

func TestARestartInPlaceKeepsThePortAndNeverHidesAStream(t *testing.T) {
	cfg := embeddedConfig(t)
	s := serve(t, cfg)
	js, err := jetstream.New(opened(t)(s.Connect("test")))
	require.NoError(t, err)
	_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "kept"})
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	ended := make(chan error, 1)
	go func() { ended <- s.Run(ctx) }()

	// This is what a server does when its disk is full.
	first := s.nats.Load()
	require.NoError(t, first.ShutdownJetStream())
	for back := false; !back; {
		require.NoError(t, ctx.Err())
		asking, done := context.WithTimeout(ctx, 100*time.Millisecond)
		_, err := js.Stream(asking, "kept")
		done()
		require.NotErrorIs(t, err, jetstream.ErrStreamNotFound)
		back = err == nil
	}
	require.NotSame(t, first, s.nats.Load())
	require.True(t, s.Writable())
	require.Equal(t, cfg.NATS.Listen, s.Addr())
	cancel()
	require.NoError(t, <-ended)
}
