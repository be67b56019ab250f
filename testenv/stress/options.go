package stress

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/lockstep/lockstep/testenv/child"
)

// Topology is how a cluster's roles are spread over processes.
type Topology string

// The topologies.
const (
	// Serve is one process with the embedded NATS server.
	Serve Topology = "serve"
	// Roles is two coordinators, two gateways, two participants for each shard, and three NATS servers.
	Roles Topology = "roles"
)

// DefaultClients makes large groups, but no queue so long that it would pass for slow healing.
const DefaultClients = 256

// Options describe a run. It ends once it has reached all of Duration, Faults
// and Transactions, or after a minute if none is set.
type Options struct {
	Program  child.Program
	Topology Topology
	// Seed decides the faults, their order and their targets.
	Seed uint64

	Duration     time.Duration
	Faults       int
	Transactions int

	// Disks puts each server on a disk of its own, and adds the faults that need one. See package disk.
	Disks bool
	// Only names the kinds of fault and load, and the run then has each of those loads. The default is all that the topology has.
	Only    []string
	Clients int
	// HealWithin, if set, makes any slower healing a violation.
	HealWithin time.Duration
	// Keep keeps the logs and the history of a run that passes too.
	Keep bool
	// Progress is told what happens. The default discards.
	Progress io.Writer
}

func (o *Options) validate() error {
	o.Topology, o.Clients = cmp.Or(o.Topology, Roles), cmp.Or(o.Clients, DefaultClients)
	if o.Progress == nil {
		o.Progress = io.Discard
	}
	switch {
	case o.Topology != Serve && o.Topology != Roles:
		return fmt.Errorf("there is no topology %.40q; choose %s or %s", o.Topology, Serve, Roles)
	case o.Duration < 0 || o.Faults < 0 || o.Transactions < 0 || o.HealWithin < 0:
		return errors.New("a duration or a count is negative")
	case o.Clients < len(routes):
		return fmt.Errorf("it takes at least %d clients, one for each set of shards", len(routes))
	case o.Duration == 0 && o.Faults == 0 && o.Transactions == 0:
		o.Duration = time.Minute
	}
	return nil
}
