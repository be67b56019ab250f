package bench

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/testenv/child"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

// forgetful acknowledges what it never ran.
type forgetful struct{}

func (forgetful) commit(context.Context, *transaction) error { return nil }
func (forgetful) close()                                     {}

func TestEveryWorkloadRunsAndIsVerified(t *testing.T) {
	servers := make([]*mysqld.Server, 3)
	require.NoError(t, startMissing(t.Context(), servers, t.Output()))
	for _, server := range servers {
		t.Cleanup(func() { require.NoError(t, server.Close()) })
	}
	program, err := child.Build(t.Context(), t.TempDir())
	require.NoError(t, err)
	open := func(t *testing.T, w Workload, baseline bool) *site {
		w = w.withDefaults()
		w.Shards, w.Accounts, w.Statements, w.Failing = min(w.Shards, len(servers)), min(w.Accounts, 100), min(w.Statements, 51), 10*w.Failing
		s, err := openSite(t.Context(), &w, servers, baseline, &Options{Program: program})
		t.Cleanup(func() { require.NoError(t, s.close()) })
		require.NoError(t, err)
		return s
	}
	for _, w := range workloads {
		t.Run(w.Name, func(t *testing.T) {
			t.Parallel()
			sites := map[bool]*site{false: open(t, w, false), true: open(t, w, true)}
			for _, c := range w.contestants(nil) {
				var commits, aborts int
				for commits == 0 || w.Failing > 0 && aborts == 0 {
					sample, err := sites[c.baseline].measure(t.Context(), c, min(4, slices.Max(w.Clients)), time.Millisecond)
					require.NoError(t, err, c.name)
					commits, aborts = commits+sample.Commits, aborts+sample.Aborts
				}
				require.Equal(t, w.Failing > 0, aborts > 0)
			}
		})
	}
	t.Run("a lost commit", func(t *testing.T) {
		liar := contestant{connect: func(context.Context, *site) (client, error) { return forgetful{}, nil }}
		_, err := open(t, Workload{}, true).measure(t.Context(), liar, 1, 0)
		require.ErrorIs(t, err, ErrWrong)
	})
}

func TestRatiosPairRunsOfTheSameTurn(t *testing.T) {
	runs := func(name string, clients int, figures ...float64) *entry {
		e := &entry{contestant: contestant{name: name}, clients: clients}
		for _, figure := range figures {
			e.samples = append(e.samples, Sample{Rate: figure, P50: 1000 / figure})
		}
		return e
	}
	m := match{workload: &Workload{Name: "w"}, entries: []*entry{
		runs(Lockstep, 1, 50, 100, 25), runs(Lockstep, 256, 4000, 3000, 9000), runs(XA, 1, 100, 100, 100), runs(XA, 32, 1000, 500, 1000),
	}}
	result := m.result()
	require.Equal(t, &Spread{Median: 2, Min: 1, Max: 4}, result.Rows[0].P50ToXA)
	require.Equal(t, &Spread{Median: 6, Min: 4, Max: 9}, result.Rows[1].RateToXA)
	var text strings.Builder
	require.NoError(t, (&Report{Results: []Result{result}}).WriteText(&text))
	require.Regexp(t, `lockstep +256 +4000 .* rate 6.00x \(4.00 to 9.00\)`, text.String())
}

func TestQuantiles(t *testing.T) {
	var h histogram
	for i := range 1000 {
		h.add(time.Duration(i+1) * time.Millisecond)
	}
	require.InEpsilon(t, 500, h.quantile(0.5), 0.006)
	require.InEpsilon(t, 990, h.quantile(0.99), 0.006)
}
