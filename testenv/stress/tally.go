package stress

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/lockstep/lockstep"
)

// maxViolations bounds the list: the first ones explain the rest.
const maxViolations = 20

// tally counts what a run sees. It is safe for concurrent use.
type tally struct {
	mu         sync.Mutex
	outcomes   map[lockstep.State]int
	routes     map[string]int
	slowest    time.Duration
	faults     map[string]FaultCount
	fired      int
	loads      map[string]LoadCount
	violations []string
}

func newTally() *tally {
	return &tally{
		outcomes: map[lockstep.State]int{}, routes: map[string]int{},
		faults: map[string]FaultCount{}, loads: map[string]LoadCount{}, violations: []string{},
	}
}

func (t *tally) locked(do func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	do()
}

func (t *tally) violate(format string, args ...any) {
	t.locked(func() {
		if text := fmt.Sprintf(format, args...); len(t.violations) < maxViolations && !slices.Contains(t.violations, text) {
			t.violations = append(t.violations, text)
		}
	})
}

// ended counts a workload's transaction.
func (t *tally) ended(state lockstep.State, took time.Duration) {
	t.locked(func() {
		t.outcomes[state]++
		t.slowest = max(t.slowest, took)
	})
}

// used counts one way of asking.
func (t *tally) used(route string) { t.locked(func() { t.routes[route]++ }) }

func (t *tally) healed(kind string, took time.Duration) {
	t.locked(func() {
		count := t.faults[kind]
		t.faults[kind] = FaultCount{Kind: kind, Fired: count.Fired + 1, WorstHealing: max(count.WorstHealing, took.Seconds())}
		t.fired++
	})
}

func (t *tally) borne(kind string, took time.Duration) {
	t.locked(func() {
		count := t.loads[kind]
		t.loads[kind] = LoadCount{Kind: kind, Ran: count.Ran + 1, Seconds: count.Seconds + took.Seconds()}
	})
}

func (t *tally) hasBorne(kind string) (has bool) {
	t.locked(func() { _, has = t.loads[kind] })
	return has
}

func (t *tally) progress() (transactions, faults, violations int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.outcomes[lockstep.Committed] + t.outcomes[lockstep.Aborted], t.fired, len(t.violations)
}
