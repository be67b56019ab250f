// Package stress runs workloads on a cluster of real processes while it injects
// faults, and then checks the answers, the rows and the binlogs.
//
// A new workload is a type, and a line in newWorkloads. A new fault is a
// function, and a line in kinds. A new load is the same, in loads.
package stress

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/binlogcheck"
)

// patience is how long anything may take before it counts as stuck.
const patience = 90 * time.Second

const historyFile = "history.jsonl"

var errStuck = fmt.Errorf("gave up after %s", patience)

// run is one stress run.
type run struct {
	Options
	*cluster
	workloads []workload
	tally     *tally
	excuses   excuses
	// crowd is locked while the clients that do not mingle stand aside.
	crowd   sync.RWMutex
	history *binlogcheck.HistoryWriter
	// journal has each fault with its time, to be read beside the processes' logs.
	journal *slog.Logger
	began   time.Time
	files   []*os.File
}

// Run runs a stress test. An error means that it could not tell. If there is
// one, or the verdict is not a pass, the logs and the history are kept.
func Run(ctx context.Context, opts Options) (*Report, error) {
	if err := opts.validate(); err != nil {
		return nil, err
	}
	plan, err := newPlan(opts)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "lockstep-stress-")
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(opts.Progress, "seed %d, topology %s: starting the cluster in %s\n", opts.Seed, opts.Topology, dir)
	report, err := runIn(ctx, dir, opts, plan)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w\nthe logs are kept in %s", err, dir)
	case report.Verdict == binlogcheck.Pass && !opts.Keep:
		return report, os.RemoveAll(dir)
	}
	report.Kept = dir
	return report, nil
}

func runIn(ctx context.Context, dir string, opts Options, plan *plan) (_ *Report, err error) {
	r := newRun(dir, opts)
	defer func() { err = errors.Join(err, r.close()) }()
	if err := r.start(ctx); err != nil {
		return nil, err
	}
	stuck := r.exercise(ctx, plan)
	if stuck == nil {
		stuck = r.checkTakeovers(ctx)
	} else {
		briefly, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		_ = r.checkTakeovers(briefly) // they may be the cause, but the log may be out of reach
	}
	return r.conclude(ctx, plan, stuck)
}

func newRun(dir string, opts Options) *run {
	t := newTally()
	return &run{Options: opts, cluster: &cluster{dir: dir}, workloads: newWorkloads(t), tally: t}
}

func (r *run) start(ctx context.Context) error {
	for _, name := range []string{historyFile, "faults.log"} {
		file, err := os.Create(filepath.Join(r.dir, name))
		if err != nil {
			return err
		}
		r.files = append(r.files, file)
	}
	r.history, r.journal = binlogcheck.NewHistoryWriter(r.files[0]), slog.New(slog.NewTextHandler(r.files[1], nil))
	script := probeScript + receiptScript + loadScript()
	for _, w := range r.workloads {
		script += w.script()
	}
	if err := r.cluster.start(ctx, r.Options, script); err != nil {
		return err
	}
	return r.listen(r.tally)
}

func (r *run) close() error {
	err := r.cluster.close()
	for _, file := range r.files {
		err = errors.Join(err, file.Close())
	}
	return err
}

// exercise runs clients and faults, and then waits for every answer. An error
// is a violation that leaves the cluster in no state to be checked.
func (r *run) exercise(ctx context.Context, plan *plan) error {
	r.began = time.Now()
	tasks, ctx := errgroup.WithContext(ctx)
	enough, answered := make(chan struct{}), make(chan struct{})
	tasks.Go(func() error { defer close(enough); return r.injectFaults(ctx, plan) })
	tasks.Go(func() error { defer close(answered); return r.runClients(ctx, enough) })
	tasks.Go(func() error { return r.supervise(answered) })
	return tasks.Wait()
}

func (r *run) enough() bool {
	transactions, faults, violations := r.tally.progress()
	owed := slices.ContainsFunc(r.Only, func(name string) bool { return isLoad(name) && !r.tally.hasBorne(name) })
	return violations > 0 || time.Since(r.began) >= r.Duration && faults >= r.Faults && transactions >= r.Transactions && !owed
}

// supervise shows progress, and fails if a process exits unasked.
func (r *run) supervise(done <-chan struct{}) error {
	look, show := time.Tick(200*time.Millisecond), time.Tick(10*time.Second)
	for {
		select {
		case <-done:
			return nil
		case <-look:
			if err := r.checkProcesses(); err != nil {
				return err
			}
		case <-show:
			transactions, faults, _ := r.tally.progress()
			fmt.Fprintf(r.Progress, "%s: %d transactions, %d faults\n", time.Since(r.began).Round(time.Second), transactions, faults)
		}
	}
}
