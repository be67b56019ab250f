package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/bus"
	"github.com/lockstep/lockstep/internal/config"
)

// scriptedCluster is a real NATS server on which answer plays the coordinator.
// It returns the config file.
func scriptedCluster(t *testing.T, answer func(events.Intent) events.State) string {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	cfg := config.Default()
	cfg.NATS.Listen, cfg.NATS.Store = "127.0.0.1:0", t.TempDir()
	cfg.Users["app"], cfg.Shards["a"] = config.User{Password: "p"}, config.Shard{DSN: "/bank"}
	server, err := bus.StartServer(cfg, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(server.Close)
	nc, err := server.Connect("script")
	require.NoError(t, err)
	t.Cleanup(nc.Close)
	_, err = bus.TakeRequests(nc, cfg.Name, func(m *nats.Msg) {
		in, _ := events.DecodeIntent(m.Data)
		_ = m.Respond(events.EncodeOutcome(&events.Outcome{ID: in.ID, State: answer(in)}))
	})
	require.NoError(t, err)
	require.NoError(t, nc.Flush())

	cfg.NATS.Listen = server.Addr()
	text, err := cfg.Marshal()
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "lockstep.yaml")
	require.NoError(t, os.WriteFile(path, text, 0o600))
	return path
}

// stateInSQL answers with the state that the intent has for its SQL.
func stateInSQL(in events.Intent) events.State { return events.State(in.Statements[0].SQL) }

func scriptedIntent(id string, state events.State) string {
	return fmt.Sprintf(`{"id":%q,"statements":[{"shard":"a","sql":%q,"args":["}]\"\\"]}]}`, id, state)
}

// submitText returns each outcome as its id, or for a rejection as id@line.
func submitText(t *testing.T, configPath, input string, flags ...string) (outcomes string, status int, stderr string) {
	var out, errOut bytes.Buffer
	status = execute(t.Context(), append([]string{"submit", "--config", configPath}, flags...), strings.NewReader(input), &out, &errOut)
	var short []string
	for line := range bytes.Lines(out.Bytes()) {
		outcome, err := events.DecodeOutcome(line)
		require.NoError(t, err)
		if outcome.State == events.StateRejected {
			outcome.ID += "@" + strings.Split(outcome.Error.Message, ":")[1]
		}
		short = append(short, outcome.ID)
	}
	return strings.Join(short, " "), status, errOut.String()
}

func TestSubmitInput(t *testing.T) {
	path := scriptedCluster(t, stateInSQL)
	a, b := scriptedIntent("a", events.StateCommitted), scriptedIntent("b", events.StateCommitted)
	pretty := strings.NewReplacer(`{"`, "{\n  \"", `,"`, ",\n  \"").Replace
	for name, c := range map[string]struct {
		input, outcomes string
		status          int
		stderr          string
	}{
		"empty":             {"", "", exitOK, "stdin has no intents"},
		"empty array":       {"[ ]", "", exitOK, ""},
		"lines":             {"\ufeff" + a + "\r\n\r\n" + b, "a b", exitOK, ""},
		"one line":          {a + " " + b, "a b", exitOK, ""},
		"pretty":            {pretty(a) + "\n" + pretty(b), "a b", exitOK, ""},
		"not indented":      {strings.Replace(a, "[{", "[\n{", 1) + "\n" + b, "a b", exitOK, ""},
		"array":             {"[\n" + pretty(a) + ",\n" + b + "\n]\n", "a b", exitOK, ""},
		"much indentation":  {"{" + strings.Repeat(" ", events.MaxIntentBytes) + a[1:], "a", exitOK, ""},
		"aborted":           {scriptedIntent("x", events.StateAborted) + b, "x b", exitNo, ""},
		"failed":            {scriptedIntent("x", events.StateFailed) + "{}", "x @1", exitUnknown, ""},
		"unknown field":     {a + "\n\n" + `{"id":"x","oops":1}` + "\n" + b, "a x@3 b", exitNo, ""},
		"not JSON":          {"one\ntwo\n" + b, "@1 @2 b", exitNo, ""},
		"cut in a string":   {`{"id":"x","stat` + "\n" + a + "\n" + b, "x@1 a b", exitNo, ""},
		"cut at a bracket":  {`{"id":"x","statements":[` + "\n" + a + "\n" + b, "x@1 a b", exitNo, ""},
		"cut at the end":    {a + "\n" + b[:20], "a b@2", exitNo, ""},
		"a brace too many":  {a + `,"mode":"twopc"}` + "\n" + b, "a@1 b", exitNo, ""},
		"huge":              {`{"id":"x","y":"` + strings.Repeat("y", maxPieceBytes) + "\"}\n" + b, "x@1 b", exitNo, ""},
		"deep":              {`{"id":"x","y":` + strings.Repeat("[", 100_000) + "\n" + a + "\n" + b, "x@1 a b", exitNo, ""},
		"bad elements":      {"[7,\n{\"id\":\"x\",},\n" + b + "]", "@1 x@2 b", exitNo, ""},
		"no comma":          {"[" + a + "\n" + b + "]", "a", exitUnknown, "stdin:2: expected a comma"},
		"array cut":         {"[" + a + ",\n" + b[:20], "a", exitUnknown, "stdin:2: this intent's brackets"},
		"array never ended": {"[" + a, "a", exitUnknown, "no closing ]"},
	} {
		outcomes, status, stderr := submitText(t, path, c.input)
		require.Equal(t, c.outcomes, outcomes, name)
		require.Equal(t, c.status, status, name)
		require.Contains(t, stderr, c.stderr, name)
	}
}

func TestSubmitReportsATimeoutAsPendingWithItsNewID(t *testing.T) {
	outcomes, status, _ := submitText(t, scriptedCluster(t, stateInSQL), `{"statements":[{"shard":"a","sql":"pending"}]}`, "--timeout=50ms")
	require.Equal(t, exitUnknown, status)
	require.Regexp(t, `^[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f-]{21}$`, outcomes)
}

func TestSubmitKeepsOrderThroughAnOutage(t *testing.T) {
	const total, window = 100, 8
	ran := make(chan string, 2*total)
	requests := 0
	path := scriptedCluster(t, func(in events.Intent) events.State {
		if requests++; requests <= window {
			return events.StatePending
		}
		ran <- in.ID
		return events.StateCommitted
	})
	var ids []string
	var input strings.Builder
	for i := range total {
		ids = append(ids, fmt.Sprint(i))
		input.WriteString(scriptedIntent(ids[i], events.StateCommitted) + "\n")
	}
	outcomes, status, _ := submitText(t, path, input.String(), fmt.Sprint("--in-flight=", window))
	require.Equal(t, exitOK, status)
	require.Equal(t, strings.Join(ids, " "), outcomes)
	for _, id := range ids {
		require.Equal(t, id, <-ran)
	}
}

func TestSubmitAnswersASlowPipeAndStopsOnASignal(t *testing.T) {
	seen := make(chan string, 100)
	path := scriptedCluster(t, func(in events.Intent) events.State {
		seen <- in.ID
		return stateInSQL(in)
	})
	stdin, feed := io.Pipe()
	defer feed.Close() // nothing else ends the read of a quiet pipe
	printed, stdout := io.Pipe()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	status := make(chan int)
	go func() { status <- execute(ctx, []string{"submit", "--config", path}, stdin, stdout, io.Discard) }()
	lines := bufio.NewScanner(printed)

	_, err := fmt.Fprintln(feed, scriptedIntent("a", events.StateCommitted))
	require.NoError(t, err)
	require.True(t, lines.Scan())
	require.JSONEq(t, `{"id":"a","state":"committed"}`, lines.Text())

	_, err = fmt.Fprintln(feed, scriptedIntent("b", events.StatePending))
	require.NoError(t, err)
	require.Equal(t, "ab", <-seen+<-seen)
	interrupt()
	require.True(t, lines.Scan())
	require.Contains(t, lines.Text(), `{"id":"b","state":"pending"`)
	require.Equal(t, exitUnknown, <-status)
}
