package stress

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/binlogcheck"
)

// Report is the result of a run.
type Report struct {
	// Verdict is pass, fail or inconclusive. A run fails if Binlogcheck could not check everything.
	Verdict  binlogcheck.Verdict `json:"verdict"`
	Seed     uint64              `json:"seed,string"`
	Topology Topology            `json:"topology"`
	Seconds  float64             `json:"seconds"`

	Faults      []FaultCount `json:"faults"`
	FaultsFired int          `json:"faults_fired"`
	Loads       []LoadCount  `json:"loads"`
	// Transactions and Outcomes count those of the workloads: no probes, no loads, and no overload.
	Transactions int                    `json:"transactions"`
	Outcomes     map[lockstep.State]int `json:"outcomes"`
	// Requests counts the ways in which clients asked.
	Requests      map[string]int `json:"requests"`
	SlowestAnswer float64        `json:"slowest_answer_seconds"`

	// Violations are those of the run's own checks.
	Violations []string `json:"violations"`
	// Binlogcheck is nil if the cluster got stuck.
	Binlogcheck *binlogcheck.Report `json:"binlogcheck,omitzero"`
	// Kept is the folder with the logs and the history, if they were kept.
	Kept string `json:"kept,omitempty"`
}

// FaultCount sums up one kind of fault.
type FaultCount struct {
	Kind  string `json:"kind"`
	Fired int    `json:"fired"`
	// WorstHealing is the most seconds from the needed servers being reachable until a probe committed.
	WorstHealing float64 `json:"worst_healing_seconds"`
}

// LoadCount sums up one kind of load.
type LoadCount struct {
	Kind string `json:"kind"`
	Ran  int    `json:"ran"`
	// Seconds is the time that it took in all.
	Seconds float64 `json:"seconds"`
}

func (r *run) report(took time.Duration, checked *binlogcheck.Report) *Report {
	t := r.tally
	report := &Report{Verdict: binlogcheck.Pass, Seed: r.Seed, Topology: r.Topology, Seconds: took.Seconds(), Binlogcheck: checked}
	report.Transactions, report.FaultsFired, _ = t.progress()
	t.locked(func() {
		report.Faults = slices.SortedFunc(maps.Values(t.faults), func(a, b FaultCount) int { return cmp.Compare(a.Kind, b.Kind) })
		report.Loads = slices.SortedFunc(maps.Values(t.loads), func(a, b LoadCount) int { return cmp.Compare(a.Kind, b.Kind) })
		report.Outcomes, report.Requests = maps.Clone(t.outcomes), maps.Clone(t.routes)
		report.SlowestAnswer, report.Violations = t.slowest.Seconds(), slices.Clone(t.violations)
	})
	if len(report.Violations) > 0 {
		report.Verdict = binlogcheck.Fail
	} else {
		report.Verdict = checked.Verdict
	}
	return report
}

// WriteText writes the report for people. The last line is the verdict.
func (r *Report) WriteText(w io.Writer) error {
	var b strings.Builder
	if r.Binlogcheck != nil {
		if err := r.Binlogcheck.WriteText(&b); err != nil {
			return err
		}
	}
	table := tabwriter.NewWriter(&b, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\nfault\tfired\tworst healing")
	for _, f := range r.Faults {
		fmt.Fprintf(table, "%s\t%d\t%.2f s\n", f.Kind, f.Fired, f.WorstHealing)
	}
	if len(r.Loads) > 0 {
		fmt.Fprintln(table, "\nload\tran\ttime in all")
	}
	for _, load := range r.Loads {
		fmt.Fprintf(table, "%s\t%d\t%.1f s\n", load.Kind, load.Ran, load.Seconds)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	fmt.Fprintf(&b, "\noutcomes: %s\nrequests: %s\nslowest answer: %.1f s\n\n", counts(r.Outcomes), counts(r.Requests), r.SlowestAnswer)
	for _, violation := range r.Violations {
		fmt.Fprintln(&b, "violation:", violation)
	}
	if r.Kept != "" {
		fmt.Fprintln(&b, "the logs and the history are kept in", r.Kept)
	}
	_, err := fmt.Fprintf(w, "%s%s: %d transactions and %d faults in %.0f s (--seed %d --topology %s)\n",
		&b, strings.ToUpper(string(r.Verdict)), r.Transactions, r.FaultsFired, r.Seconds, r.Seed, r.Topology)
	return err
}

func counts[K ~string](of map[K]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(of)) {
		parts = append(parts, fmt.Sprint(of[name], " ", name))
	}
	return strings.Join(parts, ", ")
}
