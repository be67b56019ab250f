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
	Direct   = "direct"
	Relay    = "relay"
	Vitess   = "vitess"
)

// route is what lies between the clients and the servers. Each has a site of its own.
type route int

const (
	viaLockstep route = iota
	viaNothing
	viaRelay
	viaVitess
)

// contestant is one way to commit a transaction.
type contestant struct {
	name  string
	route route
	// baseline runs at its best number of clients, and not at the workload's.
	baseline bool
	// connect is not used where sysbench is the client.
	connect func(context.Context, *site) (client, error)
}

var contestants = []contestant{
	{name: Lockstep, route: viaLockstep, connect: connectLockstep(events.ModeTwoPhase)},
	{name: OnePhase, route: viaLockstep, connect: connectLockstep(events.ModeOnePhase)},
	{name: XA, route: viaNothing, baseline: true, connect: connectDirect((*direct).commitXA)},
	{name: Plain, route: viaNothing, baseline: true, connect: connectDirect((*direct).commitEach)},
	{name: Direct, route: viaNothing},
	{name: Relay, route: viaRelay, connect: connectDirect((*direct).commitEach)},
	{name: Vitess, route: viaVitess, connect: connectVitess},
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

// contestants gives those that the options ask for, and that the workload has a meaning for.
func (w *Workload) contestants(opts *Options) []contestant {
	return slices.DeleteFunc(slices.Clone(contestants), func(c contestant) bool {
		return !opts.asksFor(c.name) || !w.admits(c.name)
	})
}

func (o *Options) asksFor(contestant string) bool {
	if len(o.Only) > 0 {
		return slices.Contains(o.Only, contestant)
	}
	return contestant != Vitess
}

func (w *Workload) admits(contestant string) bool {
	switch contestant {
	case Lockstep:
		return true
	case OnePhase:
		return w.BothModes
	case Plain:
		return !w.Deadlock && w.Sysbench == ""
	case Relay:
		return w.Gateway && w.rival() != XA
	case Vitess:
		return w.Gateway && !w.Deadlock && !w.Bulk && w.Delay == 0 && (w.Read == "" || w.Read == ReadPoint)
	}
	return contestant == w.rival() && !w.Deadlock
}
