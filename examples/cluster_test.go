package examples

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/cert"
	"github.com/lockstep/lockstep/testenv/child"
	"github.com/lockstep/lockstep/testenv/port"
)

// enterCluster moves into a copy of the folder cluster that has certificates.
func enterCluster(t *testing.T) {
	dir, files := t.TempDir(), cert.SelfSigned(t)
	for _, folder := range []string{"cluster", "own-nats"} {
		require.NoError(t, os.CopyFS(filepath.Join(dir, folder), os.DirFS(folder)))
	}
	t.Chdir(filepath.Join(dir, "cluster"))
	require.NoError(t, os.Mkdir("tls", 0o700))
	for name, file := range map[string]string{"cert": files.Cert, "key": files.Key, "ca": files.Cert} {
		require.NoError(t, os.Symlink(file, "tls/"+name+".pem"))
	}
}

func freeAddr(t *testing.T) string {
	reserved, err := port.Reserve()
	require.NoError(t, err)
	t.Cleanup(reserved.Release)
	return reserved.Addr()
}

// startThree runs nats.conf three times on loopback, and puts those addresses into lockstep.yaml.
func startThree(t *testing.T) {
	peers, text := []string{freeAddr(t), freeAddr(t), freeAddr(t)}, read(t, "lockstep.yaml")
	t.Setenv("ROUTES", `["nats://`+strings.Join(peers, `", "nats://`)+`"]`)
	for i, peer := range peers {
		name, clients, monitor := fmt.Sprint("n", i+1), freeAddr(t), freeAddr(t)
		for variable, value := range map[string]string{"NODE": name, "CLIENTS": clients, "MONITOR": monitor, "PEERS": peer} {
			t.Setenv(variable, value)
		}
		startNATS(t, "nats.conf", func(*server.Options) {})
		text = strings.NewReplacer(name+":4222", clients, name+":8222", monitor).Replace(text)
	}
	require.NoError(t, os.WriteFile("lockstep.yaml", []byte(text), 0o600))
}

func startProcfile(ctx context.Context, t *testing.T, binary child.Program, cfg *testenv.Config) map[string]*child.Child {
	roles, dir := map[string]*child.Child{}, t.TempDir()
	for line := range strings.Lines(read(t, "Procfile")) {
		name, command, _ := strings.Cut(line, ": lockstep ")
		role, err := binary.Role(dir, name, cfg, strings.Fields(command)...)
		require.NoError(t, err)
		t.Cleanup(role.Close)
		require.NoError(t, role.Start())
		roles[name] = role
	}
	for _, role := range roles {
		require.NoError(t, role.WaitHealthy(ctx))
	}
	return roles
}

func makeConsumer(ctx context.Context, t *testing.T, cluster *testenv.Cluster) {
	admin, err := cluster.ConnectAdmin()
	require.NoError(t, err)
	js, err := jetstream.New(admin)
	require.NoError(t, err)
	require.NoError(t, eventlog.Persist(ctx, slog.Default(), func(ctx context.Context) error {
		_, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "orders", Subjects: []string{"orders.>"}, Replicas: 3})
		if err == nil {
			_, err = js.CreateConsumer(ctx, "orders", jetstream.ConsumerConfig{Durable: "app"})
		}
		return err
	}))
}

func TestSeparateRolesOnThreeNATSServers(t *testing.T) {
	binary := program(t)
	enterCluster(t)
	startThree(t)
	t.Setenv("GATEWAY", freeAddr(t))
	cluster := testenv.New(t, testenv.Options{Shards: bank(t), Idle: true, Configure: loading(t, "lockstep.yaml")})
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	roles := startProcfile(ctx, t, binary, cluster.Config)
	makeConsumer(ctx, t, cluster)

	nc, err := nats.Connect(cluster.Config.NATS.URL, nats.UserInfo("app", "two"), nats.RootCAs("tls/ca.pem"))
	require.NoError(t, err)
	defer nc.Close()
	passing, err := nc.SubscribeSync("orders.>")
	require.NoError(t, err)

	require.NoError(t, roles["coordinator-1"].Kill())
	require.NoError(t, roles["participant-a"].Kill())
	intent := lockstep.NewIntent("order-1",
		lockstep.SQL("a", "UPDATE account SET balance = balance - 30 WHERE id = 1"),
		lockstep.SQL("b", "UPDATE account SET balance = balance + 30 WHERE id = 2"))
	intent.Publish = []lockstep.Message{{Subject: "orders.paid", Data: `{"order": 1}`}}
	_, err = lockstep.New(nc).Submit(ctx, intent)
	require.NoError(t, err)
	requireOneTransfer(t, cluster)

	heard, err := passing.NextMsgWithContext(ctx)
	require.NoError(t, err)
	require.Equal(t, `{"order": 1}`, string(heard.Data))

	js, err := jetstream.NewWithAPIPrefix(nc, "outbox")
	require.NoError(t, err)
	consumer, err := js.Consumer(ctx, "orders", "app")
	require.NoError(t, err)
	stored, err := consumer.Next()
	require.NoError(t, err)
	require.Equal(t, `{"order": 1}`, string(stored.Data()))
	require.NoError(t, stored.DoubleAck(ctx))
}
