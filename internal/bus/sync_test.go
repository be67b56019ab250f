package bus

import (
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/internal/config"
)

const synced = "jetstream {sync_interval: always}\n"

// ownServer runs a server as a user would, from a NATS config.
func ownServer(t *testing.T, settings string) *server.Server {
	opts := &server.Options{NoSigs: true, NoLog: true}
	require.NoError(t, opts.ProcessConfigString("listen: \"127.0.0.1:-1\"\nhttp: \"127.0.0.1:-1\"\n"+settings))
	opts.StoreDir = t.TempDir()
	s, err := server.NewServer(opts)
	require.NoError(t, err)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	require.True(t, s.ReadyForConnections(patience))
	return s
}

func ownConfig(s *server.Server, monitored ...*server.Server) *config.Config {
	cfg := config.Default()
	cfg.NATS.URL = s.ClientURL()
	for _, m := range monitored {
		cfg.NATS.Monitor = append(cfg.NATS.Monitor, "http://"+m.MonitorAddr().String())
	}
	return cfg
}

func checkSync(t *testing.T, cfg *config.Config) error {
	return CheckSync(t.Context(), cfg, opened(t)(Connect(cfg, "test", quiet)))
}

func TestCheckSync(t *testing.T) {
	good, lazy := ownServer(t, synced), ownServer(t, "server_name: lazy\njetstream {}")
	small, plain := ownServer(t, synced+"max_payload: 64KB"), ownServer(t, "")
	require.NoError(t, checkSync(t, ownConfig(good, good)))
	for want, cfg := range map[string]*config.Config{
		"nats.monitor is not":                       ownConfig(good),
		"sync_interval is 2m0s, and must be always": ownConfig(lazy, lazy),
		"NATS server lazy":                          ownConfig(good, good, lazy),
		"does not cover NATS server lazy":           ownConfig(lazy, good),
		"max_payload is 65536":                      ownConfig(small, small),
		"JetStream is off":                          ownConfig(plain, plain, good),
	} {
		require.ErrorContains(t, checkSync(t, cfg), want)
	}
	cfg := ownConfig(good, good, plain)
	plain.Shutdown()
	require.ErrorIs(t, checkSync(t, cfg), ErrMonitorUnreachable)
}

func TestCheckSyncNeedsTheWholeCluster(t *testing.T) {
	const member = synced + "server_name: %s\ncluster {name: c, listen: %q, routes: [\"nats://%s\"]}"
	spare, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	seed := spare.Addr().String()
	require.NoError(t, spare.Close())
	a := ownServer(t, fmt.Sprintf(member, "a", seed, seed))
	b := ownServer(t, fmt.Sprintf(member, "b", "127.0.0.1:-1", seed))
	require.Eventually(t, func() bool { return a.JetStreamIsLeader() || b.JetStreamIsLeader() }, patience, 20*time.Millisecond)

	require.NoError(t, checkSync(t, ownConfig(a, a, b)))
	require.ErrorContains(t, checkSync(t, ownConfig(a, a, a)), "covers 1 of the cluster's 2")
}

func TestCredentialsForOwnServer(t *testing.T) {
	s := ownServer(t, "authorization {user: me, password: right}")
	cfg := ownConfig(s)
	_, err := Connect(cfg, "test", quiet)
	require.ErrorIs(t, err, nats.ErrAuthorization)

	t.Setenv("NATS_USER", "me")
	t.Setenv("NATS_PASSWORD", "right")
	opened(t)(Connect(cfg, "from the environment", quiet))

	t.Setenv("NATS_PASSWORD", "wrong")
	cfg.NATS.User, cfg.NATS.Password = "me", "right"
	opened(t)(Connect(cfg, "from the config", quiet))

	cfg.NATS = config.NATS{URL: "nats://me:right@" + s.Addr().String()}
	opened(t)(Connect(cfg, "from the URL", quiet))

	cfg = ownConfig(ownServer(t, "authorization {token: right}"))
	cfg.NATS.Token = "right"
	opened(t)(Connect(cfg, "with a token", quiet))
}

// mutable drops what is written to it once muted.
type mutable struct {
	io.Writer
	muted *atomic.Bool
}

func (m mutable) Write(p []byte) (int, error) {
	if m.muted.Load() {
		return len(p), nil
	}
	return m.Writer.Write(p)
}

func TestConnectLeavesASilentServer(t *testing.T) {
	s := ownServer(t, "")
	front, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	back, err := net.Dial("tcp", s.Addr().String())
	require.NoError(t, err)
	var muted atomic.Bool
	go func() {
		client, err := front.Accept()
		if _ = front.Close(); err == nil {
			go func() { _, _ = io.Copy(back, client) }()
			_, _ = io.Copy(mutable{client, &muted}, back)
		}
	}()
	cfg := ownConfig(s)
	cfg.NATS.URL = front.Addr().String()
	nc := opened(t)(Connect(cfg, "test", quiet))
	lost := make(chan error, 2)
	nc.SetDisconnectErrHandler(func(_ *nats.Conn, err error) { lost <- err })
	muted.Store(true)
	require.ErrorIs(t, <-lost, nats.ErrStaleConnection)
}
