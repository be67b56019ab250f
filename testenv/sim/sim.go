// Package sim runs the protocol code that ships against a model of the log and
// of MySQL, on a virtual clock. A seed decides the cluster, the workload and
// every fault, so the same seed gives the same run.
//
// A run has a storm, in which faults fire, and then heals: everything must
// finish in time, and the shards must hold what a serial run would leave.
//
// The roles (coordinator.go, gateway.go, participant.go, session.go, round.go,
// recovery.go) stand in for the I/O around the machines, and must do as it does.
// A new feature adds its jobs there, its requests to workload.go, its faults to
// faults.go or blows.go, its rare paths to paths.go, and its promises to
// oracle.go, serial.go, isolation.go and direct.go.
package sim

import (
	"fmt"
	"io"
	"runtime/debug"
	"time"
)

// Invariant names a promise.
type Invariant string

// The promises that a run checks.
const (
	Atomic       Invariant = "atomic"
	LogDecides   Invariant = "the log decides"
	TrueAnswer   Invariant = "an answer is true"
	SameOutcome  Invariant = "same id, same outcome"
	Serializable Invariant = "serializable"
	NoFalseAlarm Invariant = "failed only with cause"
	LossIsSeen   Invariant = "a lost commit is noticed"
	Heals        Invariant = "heals in time"
	OneVictim    Invariant = "a conflict soon has one loser"
	NoPanic      Invariant = "no panic"
)

// Violation is a broken promise.
type Violation struct {
	Seed      uint64
	At        time.Duration
	Invariant Invariant
	Detail    string
}

func (v *Violation) Error() string {
	return fmt.Sprintf("seed %d breaks %q at %s: %s", v.Seed, v.Invariant, v.At, v.Detail)
}

// Run plays a seed, and gives its first violation or nil. It adds the paths that
// it took to coverage, and tells its story to trace unless that is nil.
func Run(seed uint64, coverage Coverage, trace io.Writer) (violation *Violation) {
	c := newCluster(newWorld(seed, coverage, trace))
	defer func() {
		if cause := recover(); cause != nil {
			c.violate(NoPanic, "%v\n%s", cause, debug.Stack())
		}
		c.stop()
		violation = c.violation
	}()
	c.start()
	c.run()
	return nil
}
