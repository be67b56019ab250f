package sim

import (
	"flag"
	"os"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const usualSeeds = 10_000

var (
	firstSeed = flag.Uint64("first", 1, "the first seed")
	seeds     = flag.Uint64("seeds", usualSeeds, "how many seeds to run")
	only      = flag.String("only", "", "look for violations of this invariant alone")
	traced    = flag.Bool("story", false, "print the trace of each seed, failing or not")
)

func TestMain(m *testing.M) {
	// A run keeps next to nothing, so the collector would otherwise never rest.
	debug.SetGCPercent(1600)
	os.Exit(m.Run())
}

func trace(seed uint64) string {
	var story strings.Builder
	_ = Run(seed, NewCoverage(), &story) // the story ends with it
	return story.String()
}

func TestSeeds(t *testing.T) {
	coverage := NewCoverage()
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		if violation := Run(seed, coverage, nil); violation != nil && (*only == "" || Invariant(*only) == violation.Invariant) {
			t.Fatalf("\n%s\nto see it again: go test ./testenv/sim -run TestSeeds -first %d -seeds 1 -story -v", trace(seed), seed)
		}
		if *traced {
			t.Logf("seed %d\n%s", seed, trace(seed))
		}
	}
	t.Logf("\n%s", coverage)
	if *seeds >= usualSeeds {
		assert.Empty(t, coverage.Missed())
	}
}

func TestSameSeedSameRun(t *testing.T) {
	for seed := range uint64(100) {
		require.Equal(t, trace(seed), trace(seed), "seed %d", seed)

		silent, told := NewCoverage(), NewCoverage()
		require.Equal(t, Run(seed, silent, nil), Run(seed, told, new(strings.Builder)))
		require.Equal(t, silent, told, "tracing changes seed %d", seed)
	}
	assert.NotEqual(t, trace(1), trace(2))
}
