package testenv

import (
	"context"
	"errors"
	"time"

	"github.com/lockstep/lockstep/internal/node"
)

// Roles says what a Process runs.
type Roles = node.Roles

// Process is some of Lockstep's roles, running in this process as they would in their own.
type Process struct {
	node  *node.Node
	stop  context.CancelFunc
	ended chan struct{}
	err   error
}

// Run starts roles, which Close stops. It does not wait for them.
func (c *Cluster) Run(roles Roles) *Process {
	ctx, stop := context.WithCancel(context.Background())
	p := &Process{node: node.New(c.Config, roles, c.logger), stop: stop, ended: make(chan struct{})}
	go func() {
		defer close(p.ended)
		p.err = p.node.Run(ctx)
	}()
	c.cleanups = append(c.cleanups, p.Stop)
	return p
}

// Serve starts every role, and waits until they serve.
func (c *Cluster) Serve(ctx context.Context) error {
	c.serving = c.Run(node.Everything(c.Config))
	return c.serving.WaitReady(ctx)
}

// Stop stops what Serve started, as SIGTERM would. The shards and the log stay.
func (c *Cluster) Stop() error { return c.serving.Stop() }

// Serving is what Serve last started.
func (c *Cluster) Serving() *Process { return c.serving }

// WaitReady waits until the roles serve or stand by. It fails if they have stopped.
func (p *Process) WaitReady(ctx context.Context) error {
	for !p.node.Ready() {
		select {
		case <-p.ended:
			return errors.Join(errors.New("lockstep has stopped"), p.Stop())
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(5 * time.Millisecond):
		}
	}
	return nil
}

// Ended is closed once the roles have stopped, unasked or not.
func (p *Process) Ended() <-chan struct{} { return p.ended }

// Stop drains the roles. Its first call gives the error that ended them, if one did.
func (p *Process) Stop() (err error) {
	p.stop()
	<-p.ended
	err, p.err = p.err, nil
	return err
}
