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
	open := func(t *testing.T, w Workload, via route) *site {
		w = w.withDefaults()
		w.Shards, w.Accounts, w.Statements, w.Failing = min(w.Shards, len(servers)), min(w.Accounts, 100), min(w.Statements, 51), 10*w.Failing
		s, err := openSite(t.Context(), &w, servers, via, &Options{Program: program})
		t.Cleanup(func() { require.NoError(t, s.close()) })
		require.NoError(t, err)
		return s
	}
	for _, w := range workloads {
		t.Run(w.Name, func(t *testing.T) {
			t.Parallel()
			sites := map[route]*site{}
			for _, c := range w.contestants(new(Options)) {
				if sites[c.route] == nil {
					sites[c.route] = open(t, w, c.route)
				}
				var commits, aborts int
				for commits == 0 || w.Failing > 0 && aborts == 0 {
					sample, err := sites[c.route].measure(t.Context(), c, min(4, slices.Max(w.Clients)), time.Millisecond)
					require.NoError(t, err, c.name)
					commits, aborts = commits+sample.Commits, aborts+sample.Aborts
				}
				require.True(t, w.Failing > 0 == (aborts > 0) || w.Sysbench != "", "%s had %d aborts", c.name, aborts)
			}
		})
	}
	t.Run("a lost commit", func(t *testing.T) {
		liar := contestant{connect: func(context.Context, *site) (client, error) { return forgetful{}, nil }}
		_, err := open(t, Workload{}, viaNothing).measure(t.Context(), liar, 1, 0)
		require.ErrorIs(t, err, ErrWrong)
	})
}

func TestRatiosPairRunsOfTheSameTurn(t *testing.T) {
	runs := func(name string, clients int, figures ...float64) *entry {
		e := &entry{contestant: contestant{name: name, baseline: name == XA}, clients: clients}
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
	require.Regexp(t, `lockstep +256 +4000 .* rate 6.00x xa \(4.00 to 9.00\)`, text.String())
}

func TestContestantsOfAWorkload(t *testing.T) {
	names := func(workload string, only ...string) (names []string) {
		found, err := Find(workload)
		require.NoError(t, err)
		for _, c := range found[0].contestants(&Options{Only: only}) {
			names = append(names, c.name)
		}
		return names
	}
	require.Equal(t, []string{Lockstep, Direct, Relay}, names("sysbench"))
	require.Equal(t, []string{Lockstep, Plain, Relay}, names("scan"))
	require.Equal(t, []string{Lockstep, XA, Plain}, names("transfer"))
	require.Equal(t, []string{Lockstep}, names("deadlock"))
	require.Equal(t, []string{XA, Vitess}, names("transfer-shared", Direct, XA, Vitess))
	require.Empty(t, names("spread", Vitess))
}

func TestReadSysbench(t *testing.T) {
	var l load
	require.NoError(t, l.readSysbench(`
       value  ------------- distribution ------------- count
       0.500 |**************************************** 980
      20.000 |                                         20

    transactions:                        1000   (499.50 per sec.)
    queries:                             20060  (10019.97 per sec.)
    ignored errors:                      3      (1.50 per sec.)
`))
	require.Equal(t, Sample{Commits: 1000, Rate: 499.5, Aborts: 3}, l.sample)
	require.InEpsilon(t, 0.5, l.latencies.quantile(0.5), 0.006)
	require.InEpsilon(t, 20, l.latencies.quantile(0.99), 0.006)
	require.ErrorContains(t, l.readSysbench("FATAL: no such table"), "no such table")
}

func TestQuantiles(t *testing.T) {
	var h histogram
	for i := range 1000 {
		h.add(time.Duration(i+1) * time.Millisecond)
	}
	require.InEpsilon(t, 500, h.quantile(0.5), 0.006)
	require.InEpsilon(t, 990, h.quantile(0.99), 0.006)
}
