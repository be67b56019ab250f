package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// Sample is what one run measured.
type Sample struct {
	Commits int `json:"commits"`
	// Aborts counts the guards that failed, as they were meant to, or the errors after which sysbench tried again.
	Aborts int     `json:"aborts"`
	Rate   float64 `json:"commits_per_second"`
	P50    float64 `json:"p50_ms"`
	P99    float64 `json:"p99_ms"`
	// CPU is this process's, clients included, and ServerCPU that of the MySQL servers.
	CPU       float64 `json:"cpu_us_per_commit"`
	ServerCPU float64 `json:"server_cpu_us_per_commit"`
	// PeakRSS is this process's during a run of Lockstep, for a workload with Memory. It is known on Linux only.
	PeakRSS uint64 `json:"peak_rss_bytes,omitzero"`
}

// patience bounds the wait for the last answers of a run.
const patience = 2 * time.Minute

// load has each client send its next transaction as soon as the last is answered.
type load struct {
	site      *site
	latencies histogram

	mu     sync.Mutex
	sample Sample
	want   tallies
}

// measure makes one run, and then verifies the shards.
func (s *site) measure(ctx context.Context, c contestant, clients int, duration time.Duration) (_ Sample, err error) {
	l := &load{site: s}
	if l.want, err = s.tallies(ctx); err != nil {
		return Sample{}, err
	}
	if s.workload.Sysbench != "" {
		err = l.meter(ctx, func() error { return l.runSysbench(ctx, clients, duration) })
	} else {
		err = l.runClients(ctx, c, clients, duration)
	}
	if err != nil {
		return Sample{}, fmt.Errorf("%s with %d clients: %w", c.name, clients, cmp.Or(ctx.Err(), err))
	}
	if s.workload.Bulk {
		return l.sample, s.verifyOnceApplied(ctx, l.want)
	}
	return l.sample, s.verify(ctx, l.want)
}

// meter adds to the sample what a run cost.
func (l *load) meter(ctx context.Context, run func() error) error {
	watchMemory := l.site.watchesMemory() && resetPeakRSS()
	serverCPU, cpu := l.site.serverCPU(ctx), cpuTime()
	if err := run(); err != nil {
		return err
	}
	each := func(all time.Duration) float64 {
		return float64(all.Microseconds()) / float64(max(1, l.sample.Commits))
	}
	l.sample.CPU, l.sample.ServerCPU = each(cpuTime()-cpu), each(l.site.serverCPU(ctx)-serverCPU)
	l.sample.P50, l.sample.P99 = l.latencies.quantile(0.5), l.latencies.quantile(0.99)
	if watchMemory {
		l.sample.PeakRSS = peakRSS()
	}
	return nil
}

// runClients times from the first request to the last answer.
func (l *load) runClients(ctx context.Context, c contestant, clients int, duration time.Duration) (err error) {
	s := l.site
	connected := make([]client, clients)
	for i := range connected {
		if connected[i], err = c.connect(ctx, s); err != nil {
			return err
		}
		defer connected[i].close()
	}
	return l.meter(ctx, func() error {
		began := time.Now()
		err := l.run(ctx, connected, began.Add(duration), c.route != viaLockstep || s.workload.Gateway)
		if err == nil && s.workload.Checkout {
			err = s.awaitMessages(ctx, l.want[0].rows)
		}
		l.sample.Rate = float64(l.sample.Commits) / time.Since(began).Seconds()
		return err
	})
}

func (l *load) run(ctx context.Context, clients []client, end time.Time, mysql bool) error {
	ctx, cancel := context.WithDeadline(ctx, end.Add(patience))
	defer cancel()
	driving, ctx := errgroup.WithContext(ctx)
	for _, c := range clients {
		driving.Go(func() error {
			// A context for each client keeps them off one lock. The MySQL
			// driver gets none, as watching it costs two wake-ups a statement.
			own, cancel := context.WithCancel(ctx)
			defer cancel()
			request := own
			if mysql {
				request = context.Background()
			}
			return l.drive(own, end, func(t *transaction) error { return c.commit(request, t) })
		})
	}
	return driving.Wait()
}

func (l *load) drive(ctx context.Context, end time.Time, commit func(*transaction) error) error {
	var t transaction
	for ctx.Err() == nil {
		t.reset()
		if l.site.model.fill(&t); l.site.workload.Inline {
			t.inline()
		}
		began := time.Now()
		err := commit(&t)
		took := time.Since(began)
		if err != nil && !errors.Is(err, errGuard) {
			return err
		}
		if t.doomed != (err != nil) {
			return fmt.Errorf("%w: a guard gave the wrong answer", ErrWrong)
		}
		if l.record(&t, took); began.Add(took).After(end) {
			return nil
		}
	}
	return ctx.Err()
}

func (l *load) record(t *transaction, took time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.latencies.add(took)
	if t.doomed {
		l.sample.Aborts++
		return
	}
	l.sample.Commits++
	l.want.add(&t.effect)
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
