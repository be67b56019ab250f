package deploy

import (
	"bytes"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/bus"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

func TestSQLAsPeopleWriteIt(t *testing.T) {
	t.Parallel()
	cluster := testenv.New(t, testenv.Options{Shards: bank(mysqld.Shared(t))})
	commit(t, cluster, lockstep.NewIntent("",
		lockstep.SQL("a", "-- who's paying?\r\nUPDATE account /* ; */ SET balance = balance - ?\r\nWHERE id = 1; # done?", lockstep.Int(5)),
		lockstep.SQL("b", "\n\tUPDATE account SET balance = balance + ? WHERE id = 1 ;\n\n", lockstep.Int(5))))
	requireMoved(t, cluster, 5)

	for sql, want := range map[string][]string{
		"SELECT ?":                                       {"?"},
		"SELECT DISTINCT ? AS named, 7, ? + 1;":          {"named", "7", "? + 1"},
		"SELECT ? UNION SELECT ?":                        {"?"},
		"SELECT ?, t.*, CONCAT(?, 'x') FROM account t":   {"?", "id", "balance", "CONCAT(?, 'x')"},
		"SELECT balance, 7 FROM account WHERE id = 1":    {"balance", "7"},
		"SELECT balance, ? FROM account WHERE id = ?":    {"balance", "?"},
		"SELECT balance + 7 FROM account WHERE id = 1  ": {"balance + 7"},
	} {
		args := slices.Repeat([]lockstep.Value{lockstep.Int(1)}, strings.Count(sql, "?"))
		assert.Equal(t, want, commit(t, cluster, lockstep.NewIntent("", lockstep.SQL("a", sql, args...))).Results[0].Columns, sql)
	}
}

func TestOversizedAndNestedInputIsRefused(t *testing.T) {
	t.Parallel()
	cluster := testenv.New(t, testenv.Options{Shards: bank(mysqld.Shared(t))})
	nc, err := cluster.Connect()
	require.NoError(t, err)
	const start, depth = `{"id": "x", "statements": [{"shard": "a", "sql": "SELECT 1`, 300_000
	nested := strings.Repeat("[", depth) + strings.Repeat("]", depth)
	for _, c := range []struct{ body, says string }{
		{nested, "must be a JSON object"},
		{start + `", "args": ` + nested + `}]}`, "a value must be"},
		{start + `"}], "publish": [{"subject": "s", "data": ` + nested + `}]}`, "exceeded max depth"},
		{start + `"}], "publish": [{"subject": "s", "data": "` + strings.Repeat("x", events.MaxIntentBytes) + `"}]}`, "larger than 768 KiB"},
		{start + "+" + strings.Repeat("(", depth) + `"}]}`, "parentheses nest"},
		{start + strings.Repeat(",a", depth) + `"}]}`, "words, values and symbols"},
	} {
		reply, err := nc.RequestWithContext(patiently(t), "lockstep.submit", []byte(c.body))
		require.NoError(t, err)
		assert.Contains(t, string(reply.Data), `"state":"rejected"`)
		assert.Contains(t, string(reply.Data), c.says)
		assert.Less(t, len(reply.Data), 1024)
	}
	commit(t, cluster, transfer("x", 1))
}

// subjectsOf lists every subject that events.Name can make, so that a new one is tested too.
func subjectsOf(name events.Name, shard string, epoch events.Position) (subjects []string) {
	samples := map[reflect.Type]reflect.Value{reflect.TypeOf(shard): reflect.ValueOf(shard), reflect.TypeOf(epoch): reflect.ValueOf(epoch)}
	for _, method := range reflect.ValueOf(name).Methods() {
		var args []reflect.Value
		for in := range method.Type().Ins() {
			args = append(args, samples[in])
		}
		if subject := method.Call(args)[0].String(); strings.Contains(subject, ".") {
			subjects = append(subjects, subject)
		}
	}
	return subjects
}

// overhear gives a real message for each subject that two transfers and some heartbeats use, replies included.
func overhear(t *testing.T, cluster *testenv.Cluster, nc *nats.Conn) (samples map[string][]byte, epoch events.Position) {
	everything, err := nc.SubscribeSync(">")
	require.NoError(t, err)
	beats, err := nc.SubscribeSync(events.DefaultName.Beat("a"))
	require.NoError(t, err)
	require.NoError(t, nc.Flush())
	require.NoError(t, cluster.Run(testenv.Roles{Coordinator: true, Gateway: true, Projector: true, Shards: []string{"a", "b"}}).WaitReady(patiently(t)))
	commit(t, cluster, transfer("before", 1))
	require.NoError(t, transferBySQL(t, cluster.Config.Gateway.Listen, cluster.Config.Users[testenv.AppUser].Password, nil))
	samples = map[string][]byte{}
	for _, m := range drain(t, everything) {
		samples[m.Subject] = m.Data
		if _, known := samples[m.Reply]; !known {
			samples[m.Reply] = nil
		}
	}
	maps.DeleteFunc(samples, func(subject string, _ []byte) bool { return !strings.HasPrefix(subject, "lockstep.") })
	heard := drain(t, beats)
	var beat events.Beat
	require.NoError(t, events.Decode(heard[len(heard)-1].Data, &beat))
	return samples, beat.Epoch
}

func malformed(random *rand.ChaCha8, sample []byte) [][]byte {
	bodies := [][]byte{nil, []byte("{"), []byte("null"), []byte("{}"), sample[:len(sample)/2], sample[:max(len(sample)-1, 0)], bytes.Repeat([]byte{0xff}, 64)}
	for size := 1; size <= 24; size++ {
		noise := make([]byte, size)
		_, _ = random.Read(noise)
		bodies = append(bodies, noise, make([]byte, size))
	}
	return bodies
}

func TestAMalformedMessageStopsNoRole(t *testing.T) {
	t.Parallel()
	cluster := testenv.New(t, testenv.Options{Shards: bank(mysqld.Shared(t)), Idle: true, Gateway: true, HTTP: true})
	embedded, err := bus.StartServer(cluster.Config, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	defer embedded.Close()
	defer func() { assert.NoError(t, cluster.Close(), "a role has ended") }()
	nc, err := cluster.ConnectAdmin()
	require.NoError(t, err)
	samples, epoch := overhear(t, cluster, nc)
	subjects := slices.Concat(slices.Sorted(maps.Keys(samples)), subjectsOf(events.DefaultName, "a", epoch))
	require.Subset(t, subjects, []string{"lockstep.log.group", "lockstep.log.decision", "lockstep.presence", "lockstep.shard.a.lookup"})

	log, err := eventlog.Open(t.Context(), nc, events.DefaultName)
	require.NoError(t, err)
	random := rand.NewChaCha8([32]byte{})
	for _, subject := range subjects {
		for i, body := range malformed(random, samples[subject]) {
			if _, err := events.DecodeMessage(log.ID, body); err != nil && strings.HasPrefix(subject, "lockstep.log.") {
				continue // a damaged message of the log stops its readers
			}
			require.NoError(t, nc.PublishMsg(&nats.Msg{Subject: subject, Data: body, Reply: []string{"", "_INBOX.x"}[i%3%2]}))
		}
	}
	require.NoError(t, nc.Flush())
	require.NoError(t, transferBySQL(t, cluster.Config.Gateway.Listen, cluster.Config.Users[testenv.AppUser].Password, nil))
	for i := range 3 {
		commit(t, cluster, transfer(fmt.Sprint("after-", i), 1))
	}
	client, err := cluster.Client()
	require.NoError(t, err)
	outcomes, err := nc.SubscribeSync(events.DefaultName.Outcome("queued"))
	require.NoError(t, err)
	require.NoError(t, nc.Flush())
	_, err = client.Enqueue(patiently(t), transfer("queued", 1))
	require.NoError(t, err)
	_, err = outcomes.NextMsgWithContext(patiently(t))
	require.NoError(t, err)
	requireMoved(t, cluster, 7)
}
