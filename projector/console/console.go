// Package console serves the operators' web console.
package console

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"embed"
	"net/http"
	"path"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/internal/jsonout"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/projector/monitor"
	"github.com/lockstep/lockstep/projector/readable"
	"github.com/lockstep/lockstep/projector/status"
)

//go:embed assets
var assets embed.FS

const (
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)

type console struct {
	monitor *monitor.Monitor
	log     *eventlog.Log
	users   map[string]config.User
}

// user is who made a request. Only admins see values, and only they can repair.
type user struct {
	Name  string `json:"name"`
	Admin bool   `json:"admin"`
}

type handler func(http.ResponseWriter, *http.Request, user)

// New gives the console's handler.
func New(m *monitor.Monitor, log *eventlog.Log, users map[string]config.User) http.Handler {
	c := &console{m, log, users}
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", c.guard(asset))
	mux.Handle("GET /assets/{file}", c.guard(asset))
	mux.Handle("GET /api/overview", c.guard(c.overview))
	mux.Handle("GET /api/transactions/{id}", c.guard(c.transaction))
	mux.Handle("POST /api/repairs", c.guard(c.repair))
	return http.NewCrossOriginProtection().Handler(mux)
}

func (c *console) guard(next handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		// A link from elsewhere, as in an alert, may open the page; nothing else may come from there.
		site := r.Header.Get("Sec-Fetch-Site")
		foreign := (site == "cross-site" || site == "same-site") && r.URL.Path != "/"
		switch who, ok := c.signIn(r); {
		case foreign:
			http.Error(w, "requests from other sites are refused", http.StatusForbidden)
		case len(c.users) == 0:
			http.Error(w, "the console needs a password: add `users` to the config", http.StatusForbidden)
		case !ok:
			header.Set("WWW-Authenticate", `Basic realm="Lockstep", charset="UTF-8"`)
			http.Error(w, "sign in as one of the config's users", http.StatusUnauthorized)
		default:
			ctx, cancel := context.WithTimeout(r.Context(), timing.Request)
			defer cancel()
			next(w, r.WithContext(ctx), who)
		}
	}
}

func (c *console) signIn(r *http.Request) (user, bool) {
	name, password, _ := r.BasicAuth()
	known, ok := c.users[name]
	given, want := sha256.Sum256([]byte(password)), sha256.Sum256([]byte(known.Password))
	return user{name, known.Admin}, subtle.ConstantTimeCompare(given[:], want[:]) == 1 && ok
}

func asset(w http.ResponseWriter, r *http.Request, _ user) {
	http.ServeFileFS(w, r, assets, path.Join("assets", r.PathValue("file")))
}

func (c *console) overview(w http.ResponseWriter, r *http.Request, who user) {
	minAge, err := time.ParseDuration(cmp.Or(r.FormValue("older_than"), "1s"))
	if err != nil {
		http.Error(w, "older_than must be a duration, such as 10s", http.StatusBadRequest)
		return
	}
	reply(w, struct {
		User user `json:"user"`
		*status.Report
		Series []monitor.Point `json:"series"`
	}{who, c.monitor.Report(r.Context(), minAge, readable.Values(who.Admin)), c.monitor.Series(time.Now())})
}

func (c *console) transaction(w http.ResponseWriter, r *http.Request, who user) {
	id := r.PathValue("id")
	txn, err := c.monitor.Transaction(r.Context(), id, readable.Values(who.Admin))
	switch {
	case err == nil:
		reply(w, txn)
	case !events.ValidID(id):
		http.Error(w, err.Error(), http.StatusBadRequest)
	default:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	}
}

func reply[T any](w http.ResponseWriter, body T) {
	w.Header().Set("Content-Type", "application/json")
	_ = jsonout.Write(w, body) // it fails only if the browser has gone
}
