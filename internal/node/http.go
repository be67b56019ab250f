package node

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"

	"github.com/lockstep/lockstep/internal/timing"
)

func (n *Node) serveHTTP() (stop func(), err error) {
	settings := n.config.HTTP
	if settings.Listen == "" {
		return func() {}, nil
	}
	var secure *tls.Config
	if settings.TLS.Enabled() {
		if secure, err = settings.TLS.Load(); err != nil {
			return nil, err
		}
	}
	listener, err := net.Listen("tcp", settings.Listen)
	if err != nil {
		return nil, fmt.Errorf("http.listen: %w; give each process an address of its own, in its config or with --http", err)
	}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", n.health)
	mux.Handle("GET /metrics", n.metrics.Handler())
	mux.HandleFunc("/", n.serveConsole)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: timing.Handshake, ErrorLog: slog.NewLogLogger(n.logger.Handler(), slog.LevelDebug)}
	go func() { _ = server.Serve(listener) }() // it ends only with Close
	return func() { server.Close() }, nil
}

// unready gives the words for a node that is not ready, with what it cannot read.
func (n *Node) unready() string {
	return strings.Join(append([]string{"not serving"}, n.troubles.Standing()...), "\n")
}

func (n *Node) health(w http.ResponseWriter, _ *http.Request) {
	if !n.Ready() {
		http.Error(w, n.unready(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
