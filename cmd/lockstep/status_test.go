package main

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv"
)

func TestSeeingACluster(t *testing.T) {
	const script = "CREATE TABLE note (id INT PRIMARY KEY, body VARCHAR(40) UNIQUE); CREATE TABLE keyless (n INT)"
	cluster := testenv.New(t, testenv.Options{HTTP: true, Shards: []testenv.Shard{
		{Name: "a", Script: script, SoleWriter: true}, {Name: "b", Script: script}, {Name: "c", Script: script, SoleWriter: true},
	}})
	client, err := cluster.Client()
	require.NoError(t, err)
	insert := func(shard string, id int) lockstep.Statement {
		return lockstep.SQL(shard, "INSERT INTO note VALUES (?, 'secret\u009b')", lockstep.Int(id))
	}
	_, err = client.Submit(t.Context(), lockstep.NewIntent("both", insert("a", 1), insert("b", 1)))
	require.NoError(t, err)
	_, err = client.Submit(t.Context(), lockstep.NewIntent("twice", insert("a", 2)))
	require.ErrorContains(t, err, "Duplicate entry 'secret")
	run := func(want int, args ...string) string {
		t.Helper()
		var out bytes.Buffer
		require.Equal(t, want, execute(t.Context(), append(args, "--config", cluster.ConfigFile), strings.NewReader(""), &out, &out), &out)
		require.NotContains(t, out.String(), "\u009b")
		return out.String()
	}

	require.Regexp(t, `is healthy\s+SHARD.*\s+a +127\.0\.0\.1:\d+ +\d+\.\d+ +serving`, run(exitOK, "status"))
	require.Regexp(t, `(?s)both +committed.*INSERT INTO note.*prepared +b.*decision +round 0: commit`, run(exitOK, "status", "both"))
	require.True(t, jsontext.Value(run(exitOK, "status", "both", "--json")).IsValid())
	require.Contains(t, run(exitNo, "status", "twice"), "Duplicate entry")
	require.Contains(t, run(exitUnknown, "status", "never"), "unknown")
	require.Contains(t, run(exitUnknown, "status", "no.id"), "is no id")

	require.NotContains(t, run(exitOK, "log"), "secret")
	require.Contains(t, run(exitOK, "log", "--values"), "Duplicate entry 'secret")
	require.Regexp(t, `^\{"position":"3\.0"`, run(exitOK, "log", "--json", "--from", "3"))
	require.Contains(t, run(exitUnknown, "log", "--from", "9999.0"), "the log has messages 1 to")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	out := stopOnWrite{phrase: "twice", stop: stop}
	require.Equal(t, exitOK, execute(ctx, []string{"log", "--follow", "--config", cluster.ConfigFile}, nil, &out, io.Discard))

	requireMetrics(t, cluster.Config.HTTP.Listen)

	early := lockstep.NewIntent("early", lockstep.SQL("a", "DELETE FROM note"), lockstep.SQL("c", "INSERT INTO keyless VALUES (1)"))
	early.Mode = events.ModeOnePhase
	_, err = client.Submit(t.Context(), early)
	require.NoError(t, err)
	require.Regexp(t, `FELL BACK TO TWO PHASES.*\n.* c +.*keyless`, run(exitOK, "status"))

	// Neither a projector nor a coordinator is needed.
	require.NoError(t, cluster.Stop())
	cluster.Config.HTTP.Listen = ""
	require.NoError(t, cluster.Run(testenv.Roles{Server: true, Shards: []string{"a", "c"}}).WaitReady(t.Context()))
	require.Contains(t, run(exitNo, "status"), "PROBLEM: shard b is silent: no participant is heard\nPROBLEM: no coordinator answers")
	require.Contains(t, run(exitNo, "status", "twice"), "a:aborted")
	require.Contains(t, run(exitUnknown, "status", "never"), "no coordinator answers")
}

func requireMetrics(t *testing.T, addr string) {
	var page string
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		response, err := http.Get("http://" + addr + "/metrics")
		require.NoError(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		page = string(body)
		for _, line := range []string{
			`commit_seconds_count{mode="twopc"} 1`, `transactions_total{state="aborted"} 1`, `transaction_participants_sum 2`,
			`prepared_commits_total{result="ok",shard="b"} 1`, `unresolved_transactions 0`, `shard_up{shard="a"} 1`,
		} {
			require.Contains(t, page, "\nlockstep_"+line+"\n")
		}
	}, 30*time.Second, 50*time.Millisecond)
	require.NotRegexp(t, `(?m)^[^#l]`, page)

	manual, err := os.ReadFile("../../docs/monitoring.md")
	require.NoError(t, err)
	for _, name := range regexp.MustCompile(`# TYPE lockstep_(\w+)`).FindAllStringSubmatch(page, -1) {
		if !strings.HasPrefix(name[1], "go_") && !strings.HasPrefix(name[1], "process_") {
			assert.True(t, bytes.Contains(manual, []byte("`"+name[1]+"`")), "the manual lacks %s", name[1])
		}
	}
	rules, err := os.ReadFile("../../examples/alerts/rules.yml")
	require.NoError(t, err)
	for _, name := range regexp.MustCompile(`lockstep_\w+`).FindAllString(string(rules), -1) {
		assert.True(t, strings.Contains(page, "# TYPE "+name+" "), "an alert uses %s, which is no metric", name)
	}
}
