package examples

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/internal/leak"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

func TestMain(m *testing.M) { mysqld.Main(leak.Check(m)) }

const (
	patience  = time.Minute
	committed = `{"id": "order-1042", "state": "committed", "results": [{"rows_affected": 1}, {"rows_affected": 1}]}`
)

func bank(t *testing.T) []testenv.Shard {
	const script = "CREATE TABLE account (id INT PRIMARY KEY, balance BIGINT NOT NULL); INSERT INTO account VALUES (1, 100), (2, 100)"
	return []testenv.Shard{{Name: "a", Script: script, Server: mysqld.Shared(t)}, {Name: "b", Script: script, Server: mysqld.Shared(t)}}
}

func requireOneTransfer(t *testing.T, cluster *testenv.Cluster) {
	t.Helper()
	for shard, want := range map[string]int{"a": 170, "b": 230} {
		var sum int
		require.NoError(t, cluster.DB(shard).QueryRow("SELECT SUM(balance) FROM account").Scan(&sum))
		require.Equal(t, want, sum)
	}
}

func TestTransfer(t *testing.T) {
	t.Parallel()
	cluster := testenv.New(t, testenv.Options{Shards: bank(t)})
	for range 2 {
		require.Equal(t, "moved 30\n", output(t, shell(t, ".", "go run ./transfer", cluster.Env()...)))
	}
	requireOneTransfer(t, cluster)
}

// startNATS runs a server from a config file that includes accounts.conf.
func startNATS(t *testing.T, file string, change func(*server.Options)) *server.Server {
	t.Setenv("LOCKSTEP_NATS_PASSWORD", "one")
	t.Setenv("APP_PASSWORD", "two")
	opts, err := server.ProcessConfigFile(file)
	require.NoError(t, err)
	opts.StoreDir, opts.NoSigs, opts.NoLog = t.TempDir(), true, true
	change(opts)
	own, err := server.NewServer(opts)
	require.NoError(t, err)
	own.Start()
	t.Cleanup(func() { own.Shutdown(); own.WaitForShutdown() })
	require.True(t, own.ReadyForConnections(patience))
	return own
}

// loading replaces a test cluster's config with a file that takes its DSNs from the environment.
func loading(t *testing.T, file string) func(*testenv.Config) {
	return func(cfg *testenv.Config) {
		t.Setenv("A_DSN", cfg.Shards["a"].DSN)
		t.Setenv("B_DSN", cfg.Shards["b"].DSN)
		loaded, err := config.Load(file)
		require.NoError(t, err)
		*cfg = *loaded
	}
}

// onOwnNATS runs the files of own-nats, on free ports.
func onOwnNATS(t *testing.T) *testenv.Cluster {
	own := startNATS(t, "own-nats/nats.conf", func(opts *server.Options) { opts.Port, opts.HTTPPort = server.RANDOM_PORT, server.RANDOM_PORT })
	return testenv.New(t, testenv.Options{Shards: bank(t), Configure: func(cfg *testenv.Config) {
		loading(t, "own-nats/lockstep.yaml")(cfg)
		cfg.NATS.URL, cfg.NATS.Monitor = own.ClientURL(), []string{"http://" + own.MonitorAddr().String()}
	}})
}

func TestOwnNATS(t *testing.T) {
	cluster := onOwnNATS(t)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	refusals := make(chan error, 10)
	nc, err := nats.Connect(cluster.Config.NATS.URL, nats.UserInfo("app", "two"),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { refusals <- err }))
	require.NoError(t, err)
	defer nc.Close()

	intent, err := os.ReadFile("transfer.json")
	require.NoError(t, err)
	reply, err := nc.RequestWithContext(ctx, "lockstep.submit", intent)
	require.NoError(t, err)
	require.JSONEq(t, committed, string(reply.Data))
	requireOneTransfer(t, cluster)

	client := lockstep.New(nc)
	status, err := client.Status(ctx, "order-1042")
	require.NoError(t, err)
	require.Equal(t, lockstep.Committed, status.State)

	outcomes, err := nc.SubscribeSync("lockstep.outcome.queued")
	require.NoError(t, err)
	_, err = client.Enqueue(ctx, lockstep.NewIntent("queued", lockstep.SQL("a", "DELETE FROM account")))
	require.NoError(t, err)
	published, err := outcomes.NextMsgWithContext(ctx)
	require.NoError(t, err)
	require.Contains(t, string(published.Data), "committed")

	require.Empty(t, refusals)
	_, err = nc.SubscribeSync("lockstep.log.>")
	require.NoError(t, err)
	require.NoError(t, nc.Publish("lockstep.log.decision", nil))
	require.NoError(t, nc.Publish("$JS.API.STREAM.INFO.lockstep_log", nil))
	for range 3 {
		select {
		case err := <-refusals:
			require.ErrorIs(t, err, nats.ErrPermissionViolation)
		case <-ctx.Done():
			t.Fatal("an application reached the log")
		}
	}
}

func TestTheDocsShowTheTestedFiles(t *testing.T) {
	for _, name := range []string{"own-nats/accounts.conf", "own-nats/lockstep.yaml", "cluster/Procfile"} {
		require.Contains(t, read(t, "../docs/deployment.md"), read(t, name), name)
	}
}
