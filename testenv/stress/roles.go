package stress

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/testenv/child"
)

// process is one of Lockstep's. It has a door unless NATS is embedded.
type process struct {
	*child.Child
	door *child.Door
}

// crew is the processes of one role.
type crew struct {
	// regular is empty in the Serve topology.
	regular []*process
	// twin runs only during a fault.
	twin *process
}

func (c *cluster) startRoles(ctx context.Context, opts Options) error {
	var err error
	if c.regular, err = c.prepareRoles(opts); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errStuck)
	defer cancel()
	if c.nats != nil {
		if err := c.nats.WaitHealthy(ctx); err != nil {
			return err
		}
	}
	for _, p := range c.regular {
		if err := p.Start(); err != nil {
			return err
		}
	}
	for _, p := range c.regular {
		if err := p.WaitHealthy(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) prepareRoles(opts Options) (regular []*process, err error) {
	size := 2
	if opts.Topology == Serve {
		if c.serve, err = c.newProcess(opts.Program, "serve", "serve"); err != nil {
			return nil, err
		}
		size, regular = 0, []*process{c.serve}
	}
	if err := c.prepareGateways(opts.Program, size); err != nil {
		return nil, err
	}
	if c.coordinators, err = c.newCrew(opts.Program, size, "coordinator", "coordinator"); err != nil {
		return nil, err
	}
	for _, s := range c.shards {
		if s.participants, err = c.newCrew(opts.Program, size, "participant-"+s.name, "participant", "--shard", s.name); err != nil {
			return nil, err
		}
		regular = append(regular, s.participants.regular...)
	}
	return slices.Concat(regular, c.coordinators.regular, c.gateways), nil
}

// prepareGateways gives each an address of its own. With none, serve has the gateway.
func (c *cluster) prepareGateways(program child.Program, count int) (err error) {
	listener := &c.env.Config.Gateway
	if count == 0 {
		return c.openGateway(listener.Listen)
	}
	c.gateways = make([]*process, count)
	for i := range c.gateways {
		if listener.Listen, err = c.env.ReserveAddr(); err != nil {
			return err
		}
		if c.gateways[i], err = c.newProcess(program, fmt.Sprint("gateway-", i+1), "gateway"); err != nil {
			return err
		}
		if err := c.openGateway(listener.Listen); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) newCrew(program child.Program, size int, name string, command ...string) (_ crew, err error) {
	all := make([]*process, size+1)
	for i := range all {
		if all[i], err = c.newProcess(program, fmt.Sprint(name, "-", i+1), command...); err != nil {
			return crew{}, err
		}
	}
	return crew{regular: all[:size], twin: all[size]}, nil
}

func (c *cluster) newProcess(program child.Program, name string, command ...string) (_ *process, err error) {
	p, cfg := new(process), *c.env.Config
	if c.nats != nil {
		if p.door, err = c.nats.NewDoor(); err != nil {
			return nil, err
		}
		cfg.NATS = p.door.Settings
	}
	if p.Child, err = program.Role(c.dir, name, &cfg, command...); err != nil {
		return nil, err
	}
	c.processes = append(c.processes, p)
	return p, nil
}

// checkProcesses fails if one has exited unasked.
func (c *cluster) checkProcesses() error {
	for _, p := range c.processes {
		if exit, ok := errors.AsType[*child.ExitError](p.Check()); ok {
			return exit
		}
	}
	return nil
}
