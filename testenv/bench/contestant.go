package bench

import (
	"context"
	"errors"
	"slices"

	"github.com/lockstep/lockstep/events"
)

// The contestants.
const (
	Lockstep = "lockstep"
	OnePhase = "onephase"
	XA       = "xa"
	Plain    = "plain"
)

// contestant is one way to commit a transaction.
type contestant struct {
	name string
	// baseline runs beside Lockstep in schemas of its own, at its best number of clients.
	baseline bool
	connect  func(context.Context, *site) (client, error)
}

var contestants = []contestant{
	{name: Lockstep, connect: connectLockstep(events.ModeTwoPhase)},
	{name: OnePhase, connect: connectLockstep(events.ModeOnePhase)},
	{name: XA, baseline: true, connect: connectDirect((*direct).commitXA)},
	{name: Plain, baseline: true, connect: connectDirect((*direct).commitEach)},
}

// client runs one transaction at a time.
type client interface {
	// commit gives errGuard if a statement did not find its row.
	commit(context.Context, *transaction) error
	close()
}

var errGuard = errors.New("a guard failed")

// Contestants lists the contestants' names.
func Contestants() (names []string) {
	for _, c := range contestants {
		names = append(names, c.name)
	}
	return names
}

// contestants gives those of only, or of all, that the workload has a meaning for.
func (w *Workload) contestants(only []string) []contestant {
	return slices.DeleteFunc(slices.Clone(contestants), func(c contestant) bool {
		return len(only) > 0 && !slices.Contains(only, c.name) ||
			c.name == OnePhase && !w.BothModes || c.name == XA && w.rival() != XA || c.baseline && w.Deadlock
	})
}
