package stress

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func deal(t *testing.T, opts Options, faults int) (waves [][]fault) {
	p, err := newPlan(opts)
	require.NoError(t, err)
	for faults > 0 {
		wave := p.wave()
		waves, faults = append(waves, wave), faults-len(wave)
	}
	return waves
}

func TestTheSeedDecidesTheFaults(t *testing.T) {
	dealt := func(seed uint64) (faults []string) {
		for i, wave := range deal(t, Options{Topology: Roles, Seed: seed}, 100) {
			for _, f := range wave {
				faults = append(faults, fmt.Sprint(i, f.String(), f.seed))
			}
		}
		return faults
	}
	assert.Equal(t, dealt(1), dealt(1))
	assert.NotEqual(t, dealt(1), dealt(2))
}

func TestALongRunHasEveryKindAndNoClash(t *testing.T) {
	for _, topology := range []Topology{Serve, Roles} {
		dealt := map[string]bool{}
		for _, wave := range deal(t, Options{Topology: topology, Disks: true}, 1000) {
			for i, f := range wave {
				dealt[f.name] = true
				others := slices.Concat(wave[:i], wave[i+1:])
				free := freeShards(others, f.kind)
				require.True(t, slices.Contains(free, f.shard) || f.scope == coordinators && len(free) > 0, "%v", wave)
				require.NotEmpty(t, undisturbed(others), "%v", wave)
			}
		}
		assert.ElementsMatch(t, append(names(kindsWith(true), topology), Loads()...), slices.Collect(maps.Keys(dealt)))
	}
}

func TestOnly(t *testing.T) {
	for _, wave := range deal(t, Options{Topology: Serve, Only: []string{"backup-restored"}}, 20) {
		for _, f := range wave {
			assert.Equal(t, "backup-restored", f.name)
			assert.True(t, soleWriters[f.shard])
		}
	}
}

func TestBadOptions(t *testing.T) {
	for want, opts := range map[string]Options{
		`no topology "mesh"`:                      {Topology: "mesh"},
		`topology serve has no fault "nats-all-k`: {Topology: Serve, Only: []string{"nats-all-killed"}},
		"power-cut needs --disks":                 {Only: []string{"power-cut"}},
		"log-purged can only end a run":           {Only: []string{"log-purged"}},
		"a load does not count":                   {Only: []string{"hot-row"}, Faults: 1},
		"negative":                                {Faults: -1},
		"at least 7 clients":                      {Clients: 2},
	} {
		_, err := Run(t.Context(), opts)
		assert.ErrorContains(t, err, want)
	}
}
