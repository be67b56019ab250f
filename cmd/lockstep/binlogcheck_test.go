package main

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/binlogcheck"
	"github.com/lockstep/lockstep/testenv"
)

// stopOnWrite ends a command once it has written a phrase.
type stopOnWrite struct {
	text   bytes.Buffer
	phrase string
	stop   func()
}

func (w *stopOnWrite) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte(w.phrase)) {
		w.stop()
	}
	return w.text.Write(p)
}

func TestBinlogcheckCommand(t *testing.T) {
	cluster := testenv.New(t, testenv.Options{Shards: []testenv.Shard{{Name: "a", Script: "CREATE TABLE note (id INT PRIMARY KEY, body TEXT)"}}})
	junit := filepath.Join(t.TempDir(), "report.xml")
	check := func(want int, flags ...string) (stdout, stderr string) {
		t.Helper()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var out bytes.Buffer
		log := stopOnWrite{phrase: "unlogged_change", stop: cancel}
		args := append([]string{"binlogcheck", "--config", cluster.ConfigFile, "--junit", junit}, flags...)
		require.Equal(t, want, execute(ctx, args, strings.NewReader(""), &out, &log), "%s%s", &out, &log.text)
		return out.String(), log.text.String()
	}
	requireJUnit := func(failures, errors int) {
		t.Helper()
		var got struct {
			Failures []string `xml:"testsuite>testcase>failure"`
			Errors   []string `xml:"testsuite>testcase>error"`
		}
		data, err := os.ReadFile(junit)
		require.NoError(t, err)
		require.NoError(t, xml.Unmarshal(data, &got))
		require.Equal(t, []int{failures, errors}, []int{len(got.Failures), len(got.Errors)})
	}

	stdout, _ := check(exitUnknown)
	require.Contains(t, stdout, "INCONCLUSIVE")
	requireJUnit(0, 1)

	client, err := cluster.Client()
	require.NoError(t, err)
	_, err = client.Submit(t.Context(), lockstep.NewIntent("t1", lockstep.SQL("a", "INSERT INTO note VALUES (1, 'x')")))
	require.NoError(t, err)
	stdout, _ = check(exitOK)
	require.Contains(t, stdout, "PASS: the shards match the log (1 committed transaction)")
	requireJUnit(0, 0)

	_, stderr := check(exitUnknown, "--history", filepath.Join(t.TempDir(), "missing"))
	require.Contains(t, stderr, "no such file")
	requireJUnit(0, 1)

	_, err = cluster.DB("a").Exec("SET sql_log_bin = 0; UPDATE note SET body = CONCAT('</failure>', CHAR(0)); SET sql_log_bin = 1")
	require.NoError(t, err)
	_, stderr = check(exitNo, "--follow")
	require.Contains(t, stderr, "transactions: t1")

	require.NoError(t, cluster.Stop())
	stdout, _ = check(exitNo, "--json")
	var report binlogcheck.Report
	require.NoError(t, json.Unmarshal([]byte(stdout), &report))
	require.Equal(t, map[binlogcheck.Kind]int{binlogcheck.UnloggedChange: 1}, report.Counts)
	require.Equal(t, []string{"t1"}, report.Violations[0].Transactions)
	requireJUnit(1, 0)

	_, stderr = check(exitUnknown, "--follow")
	require.Contains(t, stderr, "no NATS server answers")
}
