package leak_test

import (
	"flag"
	"os"
	"os/exec"
	"runtime"
	"runtime/pprof"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/internal/leak"
)

var plant = flag.String("plant", "", "run no tests, but leave a goroutine that is `forgotten` or `reachable`")

var reachable = make(chan struct{})

func TestMain(m *testing.M) {
	flag.Parse()
	switch *plant {
	case "forgotten":
		os.Exit(leak.Check(waiter(func() { <-make(chan struct{}) })).Run())
	case "reachable":
		os.Exit(leak.Check(waiter(func() { <-reachable })).Run())
	}
	m.Run()
}

// waiter is a suite that passes, and leaves itself blocked in a goroutine.
type waiter func()

func (w waiter) Run() int {
	go w()
	for {
		var stacks strings.Builder
		_ = pprof.Lookup("goroutine").WriteTo(&stacks, 2) // a Builder takes every write
		if strings.Contains(stacks.String(), "[chan receive") {
			return 0
		}
		runtime.Gosched()
	}
}

func TestALeakFailsASuiteThatPassed(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), os.Args[0], "-plant=forgotten").CombinedOutput()
	require.EqualError(t, err, "exit status 1")
	require.Contains(t, string(output), "nothing can wake this goroutine")
	require.Contains(t, string(output), "leak_test.waiter.Run")
}

func TestAGoroutineThatCanStillWakeIsNoLeak(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), os.Args[0], "-plant=reachable").CombinedOutput()
	require.NoError(t, err, string(output))
}

type failing struct{}

func (failing) Run() int { return 3 }

func TestASuiteKeepsItsFailure(t *testing.T) {
	require.Equal(t, 3, leak.Check(failing{}).Run())
}
