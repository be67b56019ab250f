// Package metrics has a node's Prometheus registry, and counts what the log does not show.
package metrics

import (
	"net/http"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Seconds has the bounds of every histogram of times.
var Seconds = []float64{.0005, .001, .002, .005, .01, .02, .05, .1, .25, .5, 1, 2.5, 5, 10, 30}

// Registry holds one node's metrics. It puts lockstep_ before each name.
type Registry struct {
	prometheus.Registerer
	gatherer prometheus.Gatherer
	// roles is what ForRoles gave last.
	roles atomic.Pointer[Registry]
}

// New makes a registry with the metrics of the process.
func New() *Registry {
	r := empty()
	r.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return r
}

func empty() *Registry {
	all := prometheus.NewRegistry()
	return &Registry{Registerer: prometheus.WrapRegistererWithPrefix("lockstep_", all), gatherer: all}
}

// ForRoles gives a registry that is served with this one, in place of the last that it gave.
func (r *Registry) ForRoles() *Registry {
	roles := empty()
	r.roles.Store(roles)
	return roles
}

// Handler serves the metrics.
func (r *Registry) Handler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		all := prometheus.Gatherers{r.gatherer}
		if roles := r.roles.Load(); roles != nil {
			all = append(all, roles.gatherer)
		}
		promhttp.HandlerFor(all, promhttp.HandlerOpts{}).ServeHTTP(w, request)
	})
}

func (r *Registry) counter(name, help string, labels prometheus.Labels) prometheus.Counter {
	return promauto.With(r).NewCounter(prometheus.CounterOpts{Name: name, Help: help, ConstLabels: labels})
}

// Coordinator is what a coordinator counts.
type Coordinator struct {
	Deadlocks          prometheus.Counter
	LogFull, LogPurged Flag
}

// Flag is a gauge that is 0 or 1.
type Flag struct{ gauge prometheus.Gauge }

// Set raises or lowers the flag.
func (f Flag) Set(up bool) { f.gauge.Set(Bit(up)) }

// Bit is 1 for true.
func Bit(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// Coordinator registers a coordinator's metrics.
func (r *Registry) Coordinator() *Coordinator {
	flag := func(name, help string) Flag {
		return Flag{promauto.With(r).NewGauge(prometheus.GaugeOpts{Name: name, Help: help})}
	}
	return &Coordinator{
		Deadlocks: r.counter("deadlock_victims_total", "Transactions that this coordinator ended to break a deadlock across shards.", nil),
		LogFull:   flag("log_full", "1 while the log is too full to admit intents."),
		LogPurged: flag("log_purged", "1 while the log lacks messages that a shard would need after a crash."),
	}
}

// Tries counts attempts by how they ended.
type Tries struct{ ok, retryable, fatal prometheus.Counter }

// Count notes an attempt. Fatal says that its error, if it had one, needs an operator.
func (t Tries) Count(err error, fatal bool) {
	switch {
	case err == nil:
		t.ok.Inc()
	case fatal:
		t.fatal.Inc()
	default:
		t.retryable.Inc()
	}
}

// Participant is what a shard's participant counts.
type Participant struct {
	Commits, Rollbacks, DirectCommits, Replays, Undos Tries
	DirectTime                                        prometheus.Observer
}

// Participant registers the metrics of a shard's participant.
func (r *Registry) Participant(shard string) *Participant {
	tries := func(name, what string) Tries {
		result := func(result string) prometheus.Counter {
			return r.counter(name, what+", by result: ok, retryable or fatal.", prometheus.Labels{"shard": shard, "result": result})
		}
		return Tries{result("ok"), result("retryable"), result("fatal")}
	}
	return &Participant{
		Commits:       tries("prepared_commits_total", "Commits of prepared groups"),
		Rollbacks:     tries("prepared_rollbacks_total", "Rollbacks of prepared groups"),
		DirectCommits: tries("direct_commits_total", "Commits that wrote to one shard without the log"),
		Replays:       tries("replays_total", "Replays of committed groups"),
		Undos:         tries("undos_total", "Undos of one-phase commits"),
		DirectTime: promauto.With(r).NewHistogram(prometheus.HistogramOpts{
			Name: "direct_commit_seconds", Help: "Time of a direct commit.", Buckets: Seconds, ConstLabels: prometheus.Labels{"shard": shard},
		}),
	}
}
