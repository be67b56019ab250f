package node

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// measureTroubles registers the metrics of what the process could not read.
func (n *Node) measureTroubles() {
	factory := promauto.With(n.metrics)
	factory.NewGaugeFunc(
		prometheus.GaugeOpts{Name: "log_unreadable", Help: "Log messages at which a reader here has stopped."},
		func() float64 { return float64(n.troubles.Counts().Stops) })
	factory.NewCounterFunc(
		prometheus.CounterOpts{Name: "log_strays_total", Help: "Messages in the stream that were not the log's."},
		func() float64 { return float64(n.troubles.Counts().Strays) })
	factory.NewCounterFunc(
		prometheus.CounterOpts{Name: "wire_unreadable_total", Help: "Messages from other roles that could not be read."},
		func() float64 { return float64(n.troubles.Counts().Misheard) })
}
