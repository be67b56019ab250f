// Package child runs Lockstep's roles and NATS servers as processes of their
// own, to be killed, paused and restarted. None outlives its parent.
package child

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/lockstep/lockstep/testenv/child/guard"
	"github.com/lockstep/lockstep/testenv/port"
)

// Child is a server that can be started again and again, and that has a
// /healthz. Its methods are safe for concurrent use.
type Child struct {
	Name string

	program Program
	args    []string
	log     string
	http    *port.Port

	mu      sync.Mutex
	process *guard.Process // nil once it has been stopped on purpose
}

func newChild(program Program, dir, name string) (*Child, error) {
	listen, err := port.Reserve()
	return &Child{Name: name, program: program, log: filepath.Join(dir, name+".log"), http: listen}, err
}

// Start starts the process, and does not wait for it. Its output is added to its log.
func (c *Child) Start() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.process != nil {
		return fmt.Errorf("%s has been started already", c.Name)
	}
	out, err := os.OpenFile(c.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer out.Close()
	c.process, err = guard.Start(out, string(c.program), c.args...)
	return err
}

// Kill sends SIGKILL, and waits until the process is gone. It fails if that was so already.
func (c *Child) Kill() error {
	return c.with(func(p *guard.Process) error {
		p.Kill()
		c.process = nil
		return nil
	})
}

// exitTime is how long Lockstep may take to exit after SIGTERM.
const exitTime = 10 * time.Second

// Terminate sends SIGTERM, and fails unless the process exits with status 0 in time.
func (c *Child) Terminate() error {
	ctx, cancel := context.WithTimeout(context.Background(), exitTime)
	defer cancel()
	return c.with(func(p *guard.Process) error {
		defer p.Kill()
		c.process = nil
		if err := p.Signal(syscall.SIGTERM); err != nil {
			return err
		}
		status, err := p.Wait(ctx)
		if err != nil {
			return fmt.Errorf("%s did not exit within %s of SIGTERM", c.Name, exitTime)
		}
		if status != 0 {
			return fmt.Errorf("%s exited with status %d after SIGTERM:\n%s", c.Name, status, p.Output())
		}
		return nil
	})
}

// Pause sends SIGSTOP, and waits until the process is frozen.
func (c *Child) Pause() error { return c.with((*guard.Process).Pause) }

// Resume undoes Pause.
func (c *Child) Resume() error { return c.with((*guard.Process).Resume) }

// ExitError says that a process ended by itself.
type ExitError struct {
	Name   string
	Status int
	// Output is the end of its log.
	Output string
}

func (e *ExitError) Error() string {
	return fmt.Sprintf("%s exited unasked, with status %d:\n%s", e.Name, e.Status, e.Output)
}

// Check fails unless the process runs: with an *ExitError if it ended by itself.
func (c *Child) Check() error { return c.with(func(*guard.Process) error { return nil }) }

// AwaitExit waits until the process has ended by itself. It may then be started again.
func (c *Child) AwaitExit(ctx context.Context) (exit *ExitError, err error) {
	err = Until(ctx, c.Name+" exits", func() (exited bool, _ error) {
		exit, exited = errors.AsType[*ExitError](c.Check())
		return exited, nil
	})
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.process.Kill()
		c.process = nil
	}
	return exit, err
}

func (c *Child) with(do func(*guard.Process) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.process == nil:
		return fmt.Errorf("%s: %w", c.Name, guard.ErrNotRunning)
	case c.process.Exited():
		status, err := c.process.Wait(context.Background())
		return errors.Join(&ExitError{Name: c.Name, Status: status, Output: c.process.Output()}, err)
	}
	return do(c.process)
}

// Logged counts a text in all that the process has printed, over all its starts.
func (c *Child) Logged(text string) (int, error) {
	output, err := os.ReadFile(c.log)
	return strings.Count(string(output), text), err
}

// URL is where the process serves HTTP.
func (c *Child) URL() string { return "http://" + c.http.Addr() }

// web keeps no connections, as their servers come and go.
var web = &http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

func (c *Child) get(ctx context.Context, path string) (status int, body []byte) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.URL()+path, nil)
	if err != nil {
		return 0, nil
	}
	response, err := web.Do(request)
	if err != nil {
		return 0, nil
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil {
		return 0, nil
	}
	return response.StatusCode, body
}

// Health is the status that /healthz gives, or 0 if there is no answer.
func (c *Child) Health(ctx context.Context) int {
	status, _ := c.get(ctx, "/healthz")
	return status
}

// WaitHealthy waits until /healthz gives 200. It fails at once if the process has ended.
func (c *Child) WaitHealthy(ctx context.Context) error {
	return Until(ctx, c.Name+" is healthy", func() (bool, error) { return c.Health(ctx) == http.StatusOK, c.Check() })
}

// Close kills the process if it runs, and gives up its port. The log stays.
func (c *Child) Close() {
	_ = c.Kill() // It fails only if nothing runs.
	c.http.Release()
}

// Until calls holds until it reports true or fails, or ctx ends.
func Until(ctx context.Context, what string, holds func() (bool, error)) error {
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		if ok, err := holds(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting until %s: %w", what, context.Cause(ctx))
		case <-time.After(pause):
		}
	}
}
