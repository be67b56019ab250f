// Package leak fails a package's tests if they leave a goroutine of Lockstep's blocked for ever.
package leak

import (
	"fmt"
	"os"
	"runtime/pprof"
	"strings"
)

const module = "github.com/lockstep/lockstep"

// Suite runs a package's tests and gives the exit status, as *testing.M does.
type Suite interface{ Run() int }

// Check returns the suite with a search for leaks at its end:
//
//	func TestMain(m *testing.M) { mysqld.Main(leak.Check(m)) }
func Check(tests Suite) Suite { return checked{tests} }

type checked struct{ tests Suite }

func (c checked) Run() int {
	status := c.tests.Run()
	if status != 0 {
		return status // a test that fails midway may well leave goroutines behind
	}
	stacks, err := leaked()
	if err != nil {
		fmt.Fprintln(os.Stderr, "FAIL: cannot look for leaked goroutines:", err)
		return 1
	}
	for _, stack := range stacks {
		fmt.Fprintf(os.Stderr, "FAIL: nothing can wake this goroutine any more:\n%s\n\n", stack)
	}
	return min(len(stacks), 1)
}

// leaked gives the stacks of the leaked goroutines that run our code or were started by it.
//
// The garbage collector calls a goroutine leaked if it waits for channels or locks that no goroutine which may still
// run can reach. That is a proof, so a goroutine that is merely slow to end is never reported and nothing has to wait
// for it. One that waits for a timer, a socket or a global variable is not reported either.
func leaked() ([]string, error) {
	const everyStack = 2 // the only form that names who started each goroutine
	var profile strings.Builder
	err := pprof.Lookup("goroutineleak").WriteTo(&profile, everyStack)
	if err != nil {
		return nil, err
	}
	var stacks []string
	for stack := range strings.SplitSeq(profile.String(), "\n\n") {
		state, calls, _ := strings.Cut(stack, "\n")
		if strings.Contains(state, "(leaked)") && strings.Contains(calls, module) {
			stacks = append(stacks, stack)
		}
	}
	return stacks, nil
}
