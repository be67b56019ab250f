package main

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/projector/repair"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

// watched is a cluster of one shard, as its operator sees it.
type watched struct {
	*testenv.Cluster
	t     *testing.T
	admin *nats.Conn
}

func newWatched(t *testing.T) *watched {
	shard := testenv.Shard{Name: "a", Script: "CREATE TABLE note (id INT PRIMARY KEY)", Server: mysqld.Shared(t)}
	w := &watched{Cluster: testenv.New(t, testenv.Options{HTTP: true, Shards: []testenv.Shard{shard}}), t: t}
	var err error
	w.admin, err = w.ConnectAdmin()
	require.NoError(t, err)
	return w
}

func (w *watched) run(want int, args ...string) string {
	w.t.Helper()
	var out bytes.Buffer
	status := execute(w.t.Context(), append(args, "--config", w.ConfigFile), nil, &out, &out)
	require.Equal(w.t, want, status, out.String())
	return out.String()
}

// serves waits until a page of the process has a text.
func (w *watched) serves(path, text string) {
	w.t.Helper()
	require.EventuallyWithT(w.t, func(t *assert.CollectT) {
		response, err := http.Get("http://" + w.Config.HTTP.Listen + path)
		require.NoError(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		require.Contains(t, response.Status+" "+string(body), text)
	}, 30*time.Second, 20*time.Millisecond)
}

func (w *watched) commit(id int) {
	client, err := w.Client()
	require.NoError(w.t, err)
	insert := lockstep.SQL("a", "INSERT INTO note VALUES (?)", lockstep.Int(id))
	_, err = client.Submit(w.t.Context(), lockstep.NewIntent(fmt.Sprint("note-", id), insert))
	require.NoError(w.t, err)
}

func (w *watched) rows() (n int) {
	require.NoError(w.t, w.DB("a").QueryRow("SELECT COUNT(*) FROM note").Scan(&n))
	return n
}

// store puts bytes into the log's stream, and gives their sequence.
func (w *watched) store(topic string, data []byte) string {
	js, err := jetstream.New(w.admin)
	require.NoError(w.t, err)
	ack, err := js.Publish(w.t.Context(), w.Config.Name.Log(topic), data)
	require.NoError(w.t, err)
	return fmt.Sprint(ack.Sequence)
}

func TestADamagedMessageStopsEveryReaderUntilItIsSkipped(t *testing.T) {
	w := newWatched(t)
	w.commit(1)
	log, err := eventlog.Open(t.Context(), w.admin, w.Config.Name)
	require.NoError(t, err)
	whole, _ := events.EncodeMessage(log.ID, 1, 1, []events.Event{&events.Release{}})

	stray := w.store("group", []byte("hello"))
	w.serves("/metrics", "\nlockstep_log_strays_total 1\n")
	require.Regexp(t, `(?m)^`+stray+`\.0 .* stray `, w.run(exitOK, "log"))
	w.run(exitOK, "status")

	const envelope = 10
	seq := w.store("decision", append(whole[:envelope:envelope], 1, 7, 1, 99))
	where := "stream lockstep_log, message " + seq + ", cannot be read: it is damaged: its event 0 has the tag 99"
	w.serves("/healthz", "503 Service Unavailable not serving\n"+where)
	w.serves("/metrics", "\nlockstep_log_unreadable 1\n")
	require.Equal(t, 1, strings.Count(w.run(exitNo, "status"), "PROBLEM: "+where))
	for _, reader := range [][]string{{"status", "note-1"}, {"log"}, {"binlogcheck"}, {"resolve", "--shard", "a"}} {
		require.Contains(t, w.run(exitUnknown, reader...), where)
	}
	require.Contains(t, w.run(exitOK, "skip", seq), "lockstep skip "+seq+" --accept")
	require.Contains(t, w.run(exitNo, "skip", seq, "--accept"), "needs a reason")
	require.NoError(t, w.admin.Publish(w.Config.Name.Submit(),
		[]byte(`{"id": "early", "statements": [{"shard": "a", "sql": "INSERT INTO note VALUES (9)"}]}`)))
	w.run(exitNo, "status")
	require.Equal(t, 1, w.rows())
	require.Contains(t, w.run(exitOK, "skip", seq, "--accept", "--reason", "ticket 78"), "skipped by")
	w.serves("/healthz", "200 OK")
	w.commit(2)
	require.Equal(t, 3, w.rows(), "the intent that waited has run")

	// Roles that start at a damaged checkpoint wait too, and the command needs none of them.
	seq = w.store(events.TopicCheckpoint, whole[:len(whole)-1])
	require.NoError(t, w.Stop())
	stuck := w.Run(testenv.Roles{Server: true, Coordinator: true, Shards: []string{"a"}})
	w.serves("/healthz", "message "+seq+", cannot be read")
	require.NoError(t, stuck.Stop())
	w.run(exitOK, "skip", seq, "--accept", "--reason", "ticket 79")
	require.NoError(t, w.Serve(t.Context()))
	w.commit(3)
	w.run(exitOK, "status")
	require.Regexp(t, `(?s) skipped .*tag 99.* skip +message=.*ticket 78`, w.run(exitOK, "log"))
	require.Regexp(t, `(?s)ticket 78.*not this log's`, w.run(exitOK, "binlogcheck"))
}

func TestARecoveryWaitsAtAMessageThatTheFirstReleasePassed(t *testing.T) {
	w := newWatched(t)
	w.commit(1)
	require.NoError(t, w.Stop())
	server := w.Run(testenv.Roles{Server: true})
	require.NoError(t, server.WaitReady(t.Context()))
	var err error
	w.admin, err = w.ConnectAdmin()
	require.NoError(t, err)
	log, err := eventlog.Open(t.Context(), w.admin, w.Config.Name)
	require.NoError(t, err)
	seq := w.store("group", []byte("LS"))
	passed, err := repair.Current(t.Context(), log.Survey())
	require.NoError(t, err)
	_, err = passed.Append(t.Context(), passed.Snapshot())
	require.NoError(t, err)
	require.NoError(t, server.Stop())

	// The roles start behind the message, and only the shard's floor lies before it.
	w.Run(testenv.Roles{Server: true, Coordinator: true, Shards: []string{"a"}})
	w.serves("/healthz", "message "+seq+", cannot be read")
	require.Contains(t, w.run(exitNo, "status"), "PROBLEM: shard a is recovering")
	w.run(exitOK, "skip", seq, "--accept", "--reason", "ticket 80")
	w.serves("/healthz", "200 OK")
	w.commit(2)
	require.Equal(t, 2, strings.Count(w.run(exitOK, "log"), " takeover "))
}

// garble relays connections to a server, and changes the first text that is sent to it.
func garble(t *testing.T, server, text string) (addr string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	var done atomic.Bool
	relay := func(to, from net.Conn, changes bool) {
		defer to.Close()
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			if at := bytes.Index(buffer[:n], []byte(text)); changes && at >= 0 && !done.Swap(true) {
				buffer[at] ^= 1
			}
			if _, failed := to.Write(buffer[:n]); err != nil || failed != nil {
				return
			}
		}
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			upstream, err := net.Dial("tcp", server)
			if err != nil {
				client.Close()
				continue
			}
			go relay(upstream, client, true)
			go relay(client, upstream, false)
		}
	}()
	return listener.Addr().String()
}

func TestRolesGoOnWithoutAMessageOfTheirOwn(t *testing.T) {
	w := newWatched(t)
	require.NoError(t, w.Stop())
	direct := *w.Config
	w.Config.HTTP.Listen = ""
	require.NoError(t, w.Run(testenv.Roles{Server: true}).WaitReady(t.Context()))
	client, err := w.Client()
	require.NoError(t, err)
	w.Config = &direct
	w.Config.NATS.Listen = garble(t, direct.NATS.Listen, "INSERT INTO note")
	roles := testenv.Roles{Coordinator: true, Projector: true, Shards: []string{"a"}}
	require.NoError(t, w.Run(roles).WaitReady(t.Context()))

	outcome := make(chan error)
	go func() {
		_, err := client.Submit(t.Context(), lockstep.NewIntent("", lockstep.SQL("a", "INSERT INTO note VALUES (1)")))
		outcome <- err
	}()
	w.serves("/healthz", "its checksum is wrong")
	seq := regexp.MustCompile(`skip (\d+) --accept`).FindStringSubmatch(w.run(exitOK, "skip"))[1]
	w.run(exitOK, "skip", seq, "--accept", "--reason", "ticket 81")
	require.NoError(t, <-outcome)
	require.Equal(t, 1, w.rows())
	w.serves("/metrics", `lockstep_shard_up{shard="a"} 1`)
}

func TestAnOwnerOfAnotherVersionIsNotDeposed(t *testing.T) {
	w := newWatched(t)
	require.NoError(t, w.Stop())
	require.NoError(t, w.Run(testenv.Roles{Server: true, Coordinator: true}).WaitReady(t.Context()))
	const unversionedBeat = "\x01a\x80\x80\x04\x07serving\x00\x00\x00\x00"
	owner, err := w.ConnectAdmin()
	require.NoError(t, err)
	go func() {
		for owner.Publish(w.Config.Name.Beat("a"), []byte(unversionedBeat)) == nil {
			time.Sleep(timing.Beat / 2)
		}
	}()
	w.serves("/metrics", `lockstep_internal_errors_total{level="warning"} 1`)
	takeovers := func() int { return strings.Count(w.run(exitOK, "log"), " takeover ") }
	before := takeovers()
	spareConfig := *w.Config
	spareConfig.HTTP.Listen = ""
	w.Config = &spareConfig
	require.NoError(t, w.Run(testenv.Roles{Shards: []string{"a"}}).WaitReady(t.Context()))
	time.Sleep(timing.Silence * 3 / 2)
	require.Equal(t, before, takeovers())
	require.Regexp(t, `(?s)Beat cannot be read.*wire version 1.*shard a is other_version`, w.run(exitNo, "status"))

	owner.Close()
	w.commit(1)
	require.Equal(t, before+1, takeovers())

	// A request that cannot be read is answered, and the role that heard it tells status.
	asker, err := w.ConnectAdmin()
	require.NoError(t, err)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		answer, err := asker.Request(w.Config.Name.Leases(), []byte{0}, time.Minute)
		require.NoError(c, err)
		require.ErrorIs(c, events.Decode(answer.Data, new(events.Answer)), events.ErrRefusal)
		var out bytes.Buffer
		execute(t.Context(), []string{"status", "--config", w.ConfigFile}, nil, &out, &out)
		require.Contains(c, out.String(), "PROBLEM: a role's Lease cannot be read")
	}, 30*time.Second, 20*time.Millisecond)
}
