package metrics

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
)

func scrape(r *Registry) string {
	w := httptest.NewRecorder()
	r.Handler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return w.Body.String()
}

func TestEachNodeCountsItsOwn(t *testing.T) {
	busy, idle := New(), New()
	replays, logger := busy.Participant("a").Replays, busy.CountErrors(slog.New(slog.DiscardHandler)).With("shard", "a")
	idle.Participant("a")
	replays.Count(io.EOF, true)
	replays.Count(io.EOF, false)
	replays.Count(io.EOF, false)
	logger.Info("fine")
	logger.Error("broken")
	for _, line := range []string{
		`replays_total{result="ok",shard="a"} 0`, `replays_total{result="fatal",shard="a"} 1`, `replays_total{result="retryable",shard="a"} 2`,
		`internal_errors_total{level="error"} 1`, `internal_errors_total{level="warning"} 0`,
	} {
		require.Contains(t, scrape(busy), "\nlockstep_"+line+"\n")
	}
	require.Contains(t, scrape(idle), `lockstep_replays_total{result="fatal",shard="a"} 0`)
}
