package monitor

import (
	"context"
	"maps"
	"math"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/metrics"
	"github.com/lockstep/lockstep/projector/status"
)

// collector does its work when it is scraped, so that commits pay for none of it.
type collector struct{ monitor *Monitor }

// Describe sends nothing, as shards come and go.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	// A fold that is catching up would show the past as the present.
	if !c.monitor.Ready() {
		return
	}
	report, s := c.monitor.Report(context.Background(), math.MaxInt64, false), sink{out: out}
	s.cluster(report)
	c.monitor.mu.Lock()
	defer c.monitor.mu.Unlock()
	s.tally(c.monitor.tally)
	for _, shard := range report.Shards {
		s.with("shard", shard.Name).shard(shard, c.monitor.tally.shard(shard.Name))
	}
}

type sink struct {
	out    chan<- prometheus.Metric
	labels prometheus.Labels
}

func (s sink) with(label, value string) sink {
	labels := prometheus.Labels{label: value}
	maps.Copy(labels, s.labels)
	return sink{s.out, labels}
}

func (s sink) gauge(name, help string, value float64) {
	s.out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, s.labels), prometheus.GaugeValue, value)
}

func (s sink) counter(name, help string, value int) {
	s.out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, s.labels), prometheus.CounterValue, float64(value))
}

func (s sink) histogram(name, help string, h *histogram) {
	buckets, total := map[float64]uint64{}, uint64(0)
	for i, bound := range h.bounds {
		total += h.hits[i]
		buckets[bound] = total
	}
	s.out <- prometheus.MustNewConstHistogram(prometheus.NewDesc(name, help, nil, s.labels), total+h.hits[len(h.bounds)], h.sum, buckets)
}

func (s sink) cluster(r *status.Report) {
	s.gauge("unresolved_transactions", "Transactions whose group has not ended.", float64(r.Unresolved.Count))
	s.gauge("unresolved_oldest_seconds", "Age of the oldest group that has not ended.", float64(r.Unresolved.Oldest))
	s.gauge("failed_transactions", "Transactions that need an operator.", float64(r.Unresolved.Failed))
	s.gauge("coordinator_up", "1 if a coordinator answers.", metrics.Bit(r.Coordinator))
	s.gauge("lock_waits", "Waits for a lock that participants report.", float64(len(r.Waits)))
	if s.gauge("log_up", "1 if the log's stream answers.", metrics.Bit(r.Log.Error == "")); r.Log.Error != "" {
		return
	}
	s.gauge("log_bytes", "Size of the log.", float64(r.Log.Bytes))
	s.gauge("log_messages", "Messages in the log.", float64(r.Log.Last+1-r.Log.First))
	s.gauge("log_lag_messages", "Messages that this projector has yet to read.", float64(r.Log.Unread))
	if r.Log.Limit > 0 {
		s.gauge("log_limit_bytes", "The most that the log can hold.", float64(r.Log.Limit))
	}
}

func (s sink) tally(t *tally) {
	for mode, name := range modeNames {
		s.with("mode", name).histogram("commit_seconds", "Time from a transaction's group to the decision to commit.", t.commitTime[mode])
	}
	const ended = "Transactions that ended through the log."
	s.with("state", string(events.StateCommitted)).counter("transactions_total", ended, t.committed)
	s.with("state", string(events.StateAborted)).counter("transactions_total", ended, t.aborted)
	s.counter("groups_aborted_total", "Groups that ended with no effect; their intents join others.", t.groupsAborted)
	s.histogram("transaction_participants", "Shards per committed transaction.", t.participants)
	s.histogram("group_size", "Transactions per group.", t.groupSize)
	s.histogram("group_rounds", "Rounds per group.", t.rounds)
}

func (s sink) shard(shard status.Shard, t *shardTally) {
	s.gauge("shard_up", "1 if the shard is serving.", metrics.Bit(shard.Health == events.Serving))
	s.gauge("shard_failed", "1 if the shard needs an operator.", metrics.Bit(shard.Health == events.Broken))
	s.gauge("shard_lag_seconds", "Age of the oldest committed group that the shard has yet to apply.", float64(shard.Lag))
	oldest := map[events.BarrierMode]status.Seconds{events.Hold: 0, events.Deny: 0}
	for _, b := range shard.Barriers {
		oldest[b.Kind] = max(oldest[b.Kind], b.Age)
	}
	for kind, age := range oldest {
		s.with("kind", string(kind)).gauge("barrier_oldest_seconds", "Age of the shard's oldest barrier, or 0.", float64(age))
	}
	s.histogram("prepare_seconds", "Time from the start of a round until the log shows the shard prepared.", t.prepareTime)
	s.histogram("prepare_statements", "Statements that the shard ran per committed group.", t.statements)
	s.counter("takeovers_total", "Times that a participant claimed the shard.", t.takeovers)
	s.counter("shard_failures_total", "Times that the log said that the shard needs an operator.", t.failures)
	s.counter("onephase_fallbacks_total", "One-phase groups that the shard made commit in two phases.", t.fallbacks)
}
