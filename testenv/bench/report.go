package bench

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime"
	"text/tabwriter"

	"github.com/lockstep/lockstep/testenv/mysqld"
)

// Report is what Run measured. Every run in it was verified.
type Report struct {
	Server string `json:"server"`
	CPUs   int    `json:"cpus"`
	// PeakRSS is that of this process: Lockstep, NATS and the clients. It is known on Linux only.
	PeakRSS uint64   `json:"peak_rss_bytes,omitzero"`
	Results []Result `json:"results"`
}

// Result is one workload's figures.
type Result struct {
	Workload Workload `json:"workload"`
	Rows     []Row    `json:"rows"`
}

// Row is one contestant's figures with one number of clients: the medians of its Runs.
type Row struct {
	Contestant string  `json:"contestant"`
	Clients    int     `json:"clients"`
	Rate       float64 `json:"commits_per_second"`
	P50        float64 `json:"p50_ms"`
	P99        float64 `json:"p99_ms"`
	CPU        float64 `json:"cpu_us_per_commit"`
	ServerCPU  float64 `json:"server_cpu_us_per_commit"`
	// PeakRSS is the most of its Runs.
	PeakRSS uint64 `json:"peak_rss_bytes,omitzero"`
	// RateToXA and, for one client, P50ToXA divide each run by XA's of the same turn.
	RateToXA *Spread `json:"rate_to_xa,omitzero"`
	P50ToXA  *Spread `json:"p50_to_xa,omitzero"`
	// RateToPlain and P50ToPlain take their place where there is nothing for XA to do.
	RateToPlain *Spread `json:"rate_to_plain,omitzero"`
	P50ToPlain  *Spread `json:"p50_to_plain,omitzero"`
	// RateToDirect and P50ToDirect take it for sysbench.
	RateToDirect *Spread  `json:"rate_to_direct,omitzero"`
	P50ToDirect  *Spread  `json:"p50_to_direct,omitzero"`
	Runs         []Sample `json:"runs"`
}

func (r *Row) summarize() {
	n := len(r.Runs)
	r.Rate = spreadOf(n, func(i int) float64 { return r.Runs[i].Rate }).Median
	r.P50 = spreadOf(n, func(i int) float64 { return r.Runs[i].P50 }).Median
	r.P99 = spreadOf(n, func(i int) float64 { return r.Runs[i].P99 }).Median
	r.CPU = spreadOf(n, func(i int) float64 { return r.Runs[i].CPU }).Median
	r.ServerCPU = spreadOf(n, func(i int) float64 { return r.Runs[i].ServerCPU }).Median
	for _, run := range r.Runs {
		r.PeakRSS = max(r.PeakRSS, run.PeakRSS)
	}
}

func (r *Row) compare(rival *entry) {
	rate, p50, theirs := &r.RateToXA, &r.P50ToXA, rival.samples
	switch rival.name {
	case Plain:
		rate, p50 = &r.RateToPlain, &r.P50ToPlain
	case Direct:
		rate, p50 = &r.RateToDirect, &r.P50ToDirect
	}
	*rate = new(spreadOf(len(theirs), func(i int) float64 { return r.Runs[i].Rate / theirs[i].Rate }))
	if r.Clients == 1 {
		*p50 = new(spreadOf(len(theirs), func(i int) float64 { return r.Runs[i].P50 / theirs[i].P50 }))
	}
}

func (r *Report) add(result Result) {
	r.Results = append(r.Results, result)
	r.PeakRSS = max(r.PeakRSS, peakRSS())
	for _, row := range result.Rows {
		r.PeakRSS = max(r.PeakRSS, row.PeakRSS)
	}
}

func (r *Report) describeMachine(ctx context.Context, server *mysqld.Server) error {
	r.CPUs = runtime.GOMAXPROCS(0)
	return server.Admin().QueryRowContext(ctx, "SELECT VERSION()").Scan(&r.Server)
}

// WriteText prints the report as a table.
func (r *Report) WriteText(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "workload\tcontestant\tclients\tcommits/s\tp50 ms\tp99 ms\tCPU µs\tmysqld µs\tpeak MB\tratio (least to most)")
	for _, result := range r.Results {
		for _, row := range result.Rows {
			fmt.Fprintf(table, "%s\t%s\t%7d\t%9s\t%6.2f\t%6.1f\t%6.0f\t%9.0f\t%7s\t%s\n",
				result.Workload.Name, row.Contestant, row.Clients, row.rate(), row.P50, row.P99, row.CPU, row.ServerCPU,
				row.memory(), row.ratio(result.Workload.rival()))
		}
	}
	fmt.Fprintf(table, "\nServer %s, %d CPUs, every commit synced. After each run the shards held exactly what was acknowledged.\n", r.Server, r.CPUs)
	fmt.Fprint(table, "CPU is this process's for one commit: with the clients, but without sysbench, separate roles and Vitess.")
	if r.PeakRSS > 0 {
		fmt.Fprintf(table, " Its peak memory was %d MB.", r.PeakRSS/1e6)
	}
	fmt.Fprintln(table)
	return table.Flush()
}

func (r *Row) rate() string {
	if r.Rate < 10 {
		return fmt.Sprintf("%.2f", r.Rate)
	}
	return fmt.Sprintf("%.0f", r.Rate)
}

func (r *Row) memory() string {
	if r.PeakRSS == 0 {
		return "-"
	}
	return fmt.Sprint(r.PeakRSS / 1e6)
}

func (r *Row) ratio(rival string) string {
	what, ratio := "rate", cmp.Or(r.RateToXA, r.RateToPlain, r.RateToDirect)
	if p50 := cmp.Or(r.P50ToXA, r.P50ToPlain, r.P50ToDirect); p50 != nil {
		what, ratio = "p50", p50
	}
	if ratio == nil {
		return "-"
	}
	return fmt.Sprintf("%s %.2fx %s (%.2f to %.2f)", what, ratio.Median, rival, ratio.Min, ratio.Max)
}
