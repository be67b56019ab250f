package console_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/internal/metrics"
	"github.com/lockstep/lockstep/projector/console"
	"github.com/lockstep/lockstep/projector/internal/logtest"
	"github.com/lockstep/lockstep/projector/monitor"
	"github.com/lockstep/lockstep/projector/repair"
)

func newConsole(t *testing.T, l *logtest.Log) http.Handler {
	feed, err := l.NewFeed(t.Context())
	require.NoError(t, err)
	m := monitor.New(l.Conn, feed, logtest.Shards, metrics.New())
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	for _, run := range []func(context.Context) error{feed.Run, m.Run} {
		running.Go(func() { _ = run(t.Context()) })
	}
	require.Eventually(t, m.Ready, time.Minute, time.Millisecond)
	return console.New(m, l.Log, map[string]config.User{"app": {Password: "pw-app"}, "ops": {Password: "pw-ops", Admin: true}})
}

func send(handler http.Handler, login, request, body string, header ...string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(request, " ")
	r, w := httptest.NewRequest(method, target, strings.NewReader(body)), httptest.NewRecorder()
	if name, password, ok := strings.Cut(login, ":"); ok {
		r.SetBasicAuth(name, password)
	}
	if len(header) > 0 {
		r.Header.Set(header[0], header[1])
	}
	handler.ServeHTTP(w, r)
	return w
}

const app, ops, post = "app:pw-app", "ops:pw-ops", "POST /api/repairs"

func TestWhoMaySeeAndWhoMayRepair(t *testing.T) {
	l := logtest.New(t)
	g := l.Open(1, "DELETE FROM t WHERE a = 'secret' AND b = ?", events.Value{Kind: events.KindString, Text: "secret"})
	handler := newConsole(t, l)
	abort := fmt.Sprintf(`{"action": "abort", "gtid": "%s", "reason": "stuck"}`, g.GTID())

	for _, request := range []string{"GET /", "GET /assets/console.js", "GET /api/overview", "GET /api/transactions/t1", post} {
		for _, login := range []string{"", ":", "nobody:", "ops:", "ops:pw-app"} {
			require.Equal(t, http.StatusUnauthorized, send(handler, login, request, abort).Code, "%s as %q", request, login)
		}
	}
	for i, c := range []struct {
		got  *httptest.ResponseRecorder
		want int
	}{
		{send(handler, app, post, abort), http.StatusForbidden},
		{send(handler, ops, "GET /api/repairs", abort), http.StatusMethodNotAllowed},
		{send(handler, ops, post, abort, "Sec-Fetch-Site", "cross-site"), http.StatusForbidden},
		{send(handler, ops, post, abort, "Origin", "http://other.example"), http.StatusForbidden},
		{send(handler, ops, "GET /api/overview", "", "Sec-Fetch-Site", "same-site"), http.StatusForbidden},
		{send(handler, ops, post, strings.Replace(abort, "stuck", " ", 1)), http.StatusConflict},
		{send(handler, ops, post, strings.Replace(abort, "abort", "commit", 1)), http.StatusConflict},
		{send(handler, ops, post, "{"), http.StatusBadRequest},
		{send(handler, ops, "GET /api/overview?older_than=x", ""), http.StatusBadRequest},
		{send(handler, ops, "GET /api/transactions/a.b", ""), http.StatusBadRequest},
		{send(handler, app, "GET /", "", "Sec-Fetch-Site", "cross-site"), http.StatusOK},
		{send(console.New(nil, nil, nil), ":", "GET /", ""), http.StatusForbidden},
	} {
		require.Equal(t, c.want, c.got.Code, "case %d: %s", i, c.got.Body)
	}
	require.Contains(t, send(handler, app, "GET /", "").Header().Get("Content-Security-Policy"), "default-src 'none'")
	require.Equal(t, 2, strings.Count(send(handler, ops, "GET /api/transactions/t1", "").Body.String(), `'secret'`))
	shown := send(handler, app, "GET /api/transactions/t1", "").Body.String()
	require.Contains(t, shown, "DELETE FROM t WHERE a = ? AND b = ?")
	require.NotContains(t, shown, "secret")
	extent, err := l.Extent(t.Context())
	require.NoError(t, err)
	require.Equal(t, l.State.Seq, extent.Last, "something was logged")
}

func TestRepairsAreLoggedAndReverseNoDecision(t *testing.T) {
	l := logtest.New(t)
	decided, undecided := l.Open(1, "DELETE FROM t"), l.Open(1, "DELETE FROM t")
	l.Commit(decided)
	l.Add(&events.Failed{Shard: "b", Epoch: l.State.Shard("b").Epoch, GTID: decided.GTID(), Code: events.CodeReplayMismatch})
	hold := l.Add(&events.Barrier{Shard: "a", Mode: events.Hold})
	handler := newConsole(t, l)
	for order, want := range map[string]int{
		fmt.Sprintf(`"action": "abort", "gtid": "%s"`, decided.GTID()):                                           http.StatusConflict,
		fmt.Sprintf(`"action": "abort", "gtid": "%s"`, undecided.GTID()):                                         http.StatusNoContent,
		fmt.Sprintf(`"action": "allow", "shard": "a", "barrier": "%s"`, hold):                                    http.StatusNoContent,
		fmt.Sprintf(`"action": "accept", "shard": "b", "gtid": "%s", "code": "replay_mismatch"`, decided.GTID()): http.StatusNoContent,
		`"action": "retry", "shard": "b"`:                                                                        http.StatusNoContent,
		`"action": "retry", "shard": "z"`:                                                                        http.StatusConflict,
	} {
		got := send(handler, ops, post, `{"reason": "checked", `+order+"}")
		require.Equal(t, want, got.Code, "%s: %s", order, got.Body)
	}
	state, err := repair.Current(t.Context(), l.Log)
	require.NoError(t, err)
	require.True(t, state.Group(decided.GTID()).Committed())
	require.Nil(t, state.Group(undecided.GTID()))
	require.Empty(t, state.Shard("a").Barriers)
	require.Equal(t, events.Note{By: "ops", Reason: "checked"}, state.Shard("b").Accepted[0].Note)
}
