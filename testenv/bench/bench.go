// Package bench measures Lockstep beside bare XA, direct connections, a bare
// TCP relay and Vitess, in turn, with every commit synced.
package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/testenv/child"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

// Options say what to measure.
type Options struct {
	Workloads []Workload
	// Only names the contestants to run. The default is all but Vitess.
	Only []string
	// Duration is the length of one run, and Pairs how often each contestant takes its turn.
	Duration time.Duration
	Pairs    int
	// Program is the binary for workloads whose roles are processes.
	Program child.Program
	// Progress gets a line for each run.
	Progress io.Writer
	// Logger is Lockstep's. The default discards.
	Logger *slog.Logger
	// AfterRun, if set, is called after each measured run, with the cluster still up.
	AfterRun func(contestant string) error
}

// Run starts the servers, measures, and leaves nothing behind.
func Run(ctx context.Context, opts Options) (_ *Report, err error) {
	if err := opts.complete(); err != nil {
		return nil, err
	}
	widest := slices.MaxFunc(opts.Workloads, func(a, b Workload) int { return a.Shards - b.Shards })
	servers := make([]*mysqld.Server, widest.Shards)
	defer func() {
		for _, server := range servers {
			if server != nil {
				err = errors.Join(err, server.Close())
			}
		}
	}()
	report := new(Report)
	for _, w := range opts.Workloads {
		if err := startMissing(ctx, servers[:w.Shards], opts.Progress); err != nil {
			return nil, err
		}
		m := &match{Options: &opts, workload: &w, sites: map[route]*site{}}
		if err := errors.Join(m.play(ctx, servers), m.close()); err != nil {
			return nil, fmt.Errorf("workload %s: %w", w.Name, err)
		}
		report.add(m.result())
	}
	return report, report.describeMachine(ctx, servers[0])
}

func (o *Options) complete() error {
	o.Progress = cmp.Or(o.Progress, io.Discard)
	if o.Duration <= 0 || o.Pairs <= 0 || len(o.Workloads) == 0 {
		return errors.New("there must be a workload, and the duration and the pairs must be above zero")
	}
	for _, name := range o.Only {
		if !slices.Contains(Contestants(), name) {
			return fmt.Errorf("there is no contestant %q: choose from %s", name, strings.Join(Contestants(), ", "))
		}
	}
	o.Workloads = slices.Clone(o.Workloads)
	for i, w := range o.Workloads {
		o.Workloads[i] = w.withDefaults()
		if err := o.Workloads[i].validate(); err != nil {
			return err
		}
		if len(w.contestants(o)) == 0 {
			return fmt.Errorf("workload %s has none of the contestants %s", w.Name, strings.Join(o.Only, ", "))
		}
	}
	return nil
}

func startMissing(ctx context.Context, servers []*mysqld.Server, progress io.Writer) error {
	var starting errgroup.Group
	for i := range servers {
		if servers[i] == nil {
			starting.Go(func() (err error) {
				servers[i], err = mysqld.Start(ctx, mysqld.Options{Flags: mysqld.Tuned(), Progress: progress})
				return err
			})
		}
	}
	return starting.Wait()
}
