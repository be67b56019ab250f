package node

import (
	"net/http"

	"github.com/lockstep/lockstep/internal/metrics"
	"github.com/lockstep/lockstep/projector/console"
	"github.com/lockstep/lockstep/projector/monitor"
)

// newProjector makes the projector role, and opens its console.
func (n *Node) newProjector(link *link, registry *metrics.Registry) role {
	m := monitor.New(link.conn, link.feed, n.config.ShardNames(), registry)
	n.console.Store(new(console.New(m, link.feed.Log, n.config.Users)))
	return m
}

func (n *Node) serveConsole(w http.ResponseWriter, r *http.Request) {
	switch handler := n.console.Load(); {
	case !n.roles.Projector:
		http.Error(w, "this process has only /healthz and /metrics; `lockstep projector` and `lockstep serve` have the console", http.StatusNotFound)
	case handler == nil:
		http.Error(w, "waiting for the log: "+n.unready(), http.StatusServiceUnavailable)
	default:
		(*handler).ServeHTTP(w, r)
	}
}
