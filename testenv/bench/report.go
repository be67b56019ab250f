package bench

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime"
	"text/tabwriter"

	"github.com/prometheus/procfs"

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
	// RateToXA and, for one client, P50ToXA divide each run by XA's of the same turn.
	RateToXA *Spread `json:"rate_to_xa,omitzero"`
	P50ToXA  *Spread `json:"p50_to_xa,omitzero"`
	// RateToPlain and P50ToPlain take their place where there is nothing for XA to do.
	RateToPlain *Spread  `json:"rate_to_plain,omitzero"`
	P50ToPlain  *Spread  `json:"p50_to_plain,omitzero"`
	Runs        []Sample `json:"runs"`
}

func (r *Row) summarize() {
	n := len(r.Runs)
	r.Rate = spreadOf(n, func(i int) float64 { return r.Runs[i].Rate }).Median
	r.P50 = spreadOf(n, func(i int) float64 { return r.Runs[i].P50 }).Median
	r.P99 = spreadOf(n, func(i int) float64 { return r.Runs[i].P99 }).Median
	r.CPU = spreadOf(n, func(i int) float64 { return r.Runs[i].CPU }).Median
	r.ServerCPU = spreadOf(n, func(i int) float64 { return r.Runs[i].ServerCPU }).Median
}

func (r *Row) compare(rival *entry) {
	rate, p50, theirs := &r.RateToXA, &r.P50ToXA, rival.samples
	if rival.name == Plain {
		rate, p50 = &r.RateToPlain, &r.P50ToPlain
	}
	*rate = new(spreadOf(len(theirs), func(i int) float64 { return r.Runs[i].Rate / theirs[i].Rate }))
	if r.Clients == 1 {
		*p50 = new(spreadOf(len(theirs), func(i int) float64 { return r.Runs[i].P50 / theirs[i].P50 }))
	}
}

func (r *Report) describeMachine(ctx context.Context, server *mysqld.Server) error {
	r.CPUs = runtime.GOMAXPROCS(0)
	// getrusage would also count the peak of the program that started this one.
	if self, err := procfs.Self(); err == nil {
		status, _ := self.NewStatus()
		r.PeakRSS = status.VmHWM
	}
	return server.Admin().QueryRowContext(ctx, "SELECT VERSION()").Scan(&r.Server)
}

// WriteText prints the report as a table.
func (r *Report) WriteText(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "workload\tcontestant\tclients\tcommits/s\tp50 ms\tp99 ms\tCPU µs\tmysqld µs\tto xa, or else plain (least to most)")
	for _, result := range r.Results {
		for _, row := range result.Rows {
			fmt.Fprintf(table, "%s\t%s\t%7d\t%9.0f\t%6.2f\t%6.1f\t%6.0f\t%9.0f\t%s\n",
				result.Workload.Name, row.Contestant, row.Clients, row.Rate, row.P50, row.P99, row.CPU, row.ServerCPU, row.ratio())
		}
	}
	fmt.Fprintf(table, "\nServer %s, %d CPUs, every commit synced. After each run the shards held exactly what was acknowledged.\n", r.Server, r.CPUs)
	fmt.Fprint(table, "CPU is this process's for one commit, clients included.")
	if r.PeakRSS > 0 {
		fmt.Fprintf(table, " Its peak memory was %d MB.", r.PeakRSS/1e6)
	}
	fmt.Fprintln(table)
	return table.Flush()
}

func (r *Row) ratio() string {
	what, ratio := "rate", cmp.Or(r.RateToXA, r.RateToPlain)
	if p50 := cmp.Or(r.P50ToXA, r.P50ToPlain); p50 != nil {
		what, ratio = "p50", p50
	}
	if ratio == nil {
		return "-"
	}
	return fmt.Sprintf("%s %.2fx (%.2f to %.2f)", what, ratio.Median, ratio.Min, ratio.Max)
}
