package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lockstep/lockstep/testenv/mysqld"
)

// searchedClients are all tried for a baseline, so that one stall cannot hide its best.
var searchedClients = []int{4, 16, 32, 64, 128, 256}

const (
	maxWarmUp = time.Second
	maxTrial  = 3 * time.Second
	// queueingMillis is a median so long that more clients would only wait.
	queueingMillis = 1000
)

// match is the runs of one workload.
type match struct {
	*Options
	workload *Workload
	sites    map[route]*site
	entries  []*entry
}

// entry is a contestant with a number of clients.
type entry struct {
	contestant
	clients int
	samples []Sample
}

func (m *match) play(ctx context.Context, servers []*mysqld.Server) error {
	for _, c := range m.workload.contestants(m.Options) {
		if m.sites[c.route] == nil {
			s, err := openSite(ctx, m.workload, servers, c.route, m.Options)
			if m.sites[c.route] = s; err != nil {
				return err
			}
		}
		if err := m.enter(ctx, c); err != nil {
			return err
		}
	}
	for pair := range m.Pairs {
		for _, e := range m.entries {
			sample, err := m.run(ctx, fmt.Sprintf("run %d of %d", pair+1, m.Pairs), e.contestant, e.clients, m.Duration)
			if err == nil && m.AfterRun != nil {
				err = m.AfterRun(e.name)
			}
			if err != nil {
				return err
			}
			e.samples = append(e.samples, sample)
		}
	}
	return nil
}

// enter warms a contestant up, and settles its numbers of clients.
func (m *match) enter(ctx context.Context, c contestant) error {
	counts := m.workload.Clients
	if c.baseline {
		counts = nil
		if slices.Contains(m.workload.Clients, 1) {
			counts = []int{1}
		}
		if slices.Max(m.workload.Clients) > 1 {
			best, err := m.bestClients(ctx, c)
			if err != nil {
				return err
			}
			counts = append(counts, best)
		}
	}
	for _, clients := range counts {
		m.entries = append(m.entries, &entry{contestant: c, clients: clients})
	}
	_, err := m.run(ctx, "warm-up", c, slices.Max(counts), min(m.Duration/4, maxWarmUp))
	return err
}

func (m *match) bestClients(ctx context.Context, c contestant) (best int, _ error) {
	var bestRate float64
	for _, clients := range searchedClients {
		sample, err := m.run(ctx, "trial", c, clients, min(m.Duration/3, maxTrial))
		if err != nil {
			return 0, err
		}
		if sample.Rate >= bestRate {
			best, bestRate = clients, sample.Rate
		}
		if sample.P50 > queueingMillis {
			break
		}
	}
	return best, nil
}

func (m *match) run(ctx context.Context, stage string, c contestant, clients int, duration time.Duration) (Sample, error) {
	sample, err := m.sites[c.route].measure(ctx, c, clients, duration)
	if err == nil {
		fmt.Fprintf(m.Progress, "%-17s  %-10s  %-8s %5d clients %7.0f commits/s  p50 %.2f ms\n",
			m.workload.Name, stage, c.name, clients, sample.Rate, sample.P50)
	}
	return sample, err
}

func (m *match) close() (err error) {
	for _, s := range m.sites {
		err = errors.Join(err, s.close())
	}
	return err
}

func (m *match) result() Result {
	result := Result{Workload: *m.workload}
	for _, e := range m.entries {
		row := Row{Contestant: e.name, Clients: e.clients, Runs: e.samples}
		row.summarize()
		if rival := m.rivalOf(e); rival != nil {
			row.compare(rival)
		}
		result.Rows = append(result.Rows, row)
	}
	return result
}

// rivalOf compares equal numbers of clients, but any number above one with a baseline's best.
func (m *match) rivalOf(e *entry) *entry {
	for _, other := range m.entries {
		alike := other.clients == e.clients || other.baseline && other.clients > 1 && e.clients > 1
		if alike && other.name == m.workload.rival() && other.name != e.name {
			return other
		}
	}
	return nil
}
