package deploy

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

// sharedNATS has one account, so that only names keep its clusters apart.
func sharedNATS(t *testing.T) config.NATS {
	s, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, HTTPHost: "127.0.0.1", HTTPPort: server.RANDOM_PORT,
		JetStream: true, StoreDir: t.TempDir(), SyncAlways: true, NoSigs: true,
	})
	require.NoError(t, err)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	require.True(t, s.ReadyForConnections(nats.DefaultDrainTimeout))
	return config.NATS{URL: s.ClientURL(), Monitor: []string{"http://" + s.MonitorAddr().String()}}
}

func named(t *testing.T, name events.Name, on config.NATS) *testenv.Cluster {
	return testenv.New(t, testenv.Options{Shards: bank(mysqld.Shared(t)), Idle: true, Configure: func(c *testenv.Config) { c.Name, c.NATS = name, on }})
}

func TestTwoClustersShareNATSAndMySQL(t *testing.T) {
	t.Parallel()
	ctx, shared := patiently(t), sharedNATS(t)
	// The second is named after the first's stream.
	one, two := named(t, "bank", shared), named(t, "bank_log", shared)
	nc, err := one.ConnectAdmin()
	require.NoError(t, err)
	everything, err := nc.SubscribeSync(">")
	require.NoError(t, err)
	require.NoError(t, nc.Flush())
	require.NoError(t, one.Serve(ctx))
	require.NoError(t, two.Serve(ctx))

	for i := range 3 {
		commit(t, one, transfer(fmt.Sprint("same-", i), 1))
		commit(t, two, transfer(fmt.Sprint("same-", i), 100))
	}
	require.NoError(t, one.Stop())
	commit(t, two, transfer("only-two", 100))
	require.NoError(t, one.Serve(ctx))
	client, err := one.Client()
	require.NoError(t, err)
	status, err := client.Status(ctx, "only-two")
	require.NoError(t, err)
	assert.Equal(t, lockstep.Unknown, status.State)

	for _, subject := range []string{"bank_log.submit", "bank_log.intents", "bank_log.log.decision", "bank_log.outcome.x"} {
		in := transfer("stray", 1)
		in.Publish = []lockstep.Message{{Subject: subject, Data: "{}"}}
		outcome, _ := submit(t, one, in)
		assert.Equal(t, lockstep.Rejected, outcome.State, subject)
	}
	requireMoved(t, one, 3)
	requireMoved(t, two, 400)

	heard := drain(t, everything)
	require.NotEmpty(t, heard)
	for _, m := range heard {
		first, _, _ := strings.Cut(m.Subject, ".")
		assert.Contains(t, []string{"bank", "bank_log", "$JS", "$SYS", "_INBOX"}, first, m.Subject)
	}

	require.NoError(t, two.Stop())
	two.Config.Shards = one.Config.Shards
	require.ErrorContains(t, two.Serve(ctx), `belongs to cluster "bank"`)
	commit(t, one, transfer("after", 1))
}

// drain ends a subscription, and gives what it had heard.
func drain(t *testing.T, sub *nats.Subscription) (heard []*nats.Msg) {
	count, _, err := sub.Pending()
	require.NoError(t, err)
	for range count {
		m, err := sub.NextMsgWithContext(patiently(t))
		require.NoError(t, err)
		heard = append(heard, m)
	}
	require.NoError(t, sub.Unsubscribe())
	return heard
}

func TestAnotherProgramsStreamIsLeftAlone(t *testing.T) {
	t.Parallel()
	ctx, cluster := patiently(t), named(t, "audit", sharedNATS(t))
	nc, err := cluster.ConnectAdmin()
	require.NoError(t, err)
	js, err := jetstream.New(nc)
	require.NoError(t, err)
	for _, name := range []string{"audit_log", "audit_intents"} {
		_, err = js.CreateStream(ctx, jetstream.StreamConfig{Name: name, Subjects: []string{"theirs"}})
		require.NoError(t, err)
		require.ErrorContains(t, cluster.Serve(ctx), name+" was not made by Lockstep")
		require.NoError(t, js.DeleteStream(ctx, name))
	}
}

func TestNamesCannotCollide(t *testing.T) {
	owners := map[string]events.Name{}
	for _, name := range []events.Name{"a", "a_log", "a_intents", "a_log_log", "a-log", "log", "a.log", "a.shard", "*", ">", "$JS", "_INBOX"} {
		cfg := &config.Config{Name: name, NATS: config.NATS{URL: "127.0.0.1"}}
		if strings.ContainsAny(string(name), ".*>$") || name[0] == '_' {
			assert.ErrorContains(t, cfg.Validate(), "a name is")
			continue
		}
		require.NoError(t, cfg.Validate())
		for _, used := range slices.Concat(subjectsOf(name, "log", 1), []string{name.LogStream(), name.IntentStream()}) {
			assert.NotContains(t, owners, used, "%s collides", name)
			owners[used] = name
		}
	}
}
