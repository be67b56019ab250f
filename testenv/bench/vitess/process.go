package vitess

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/lockstep/lockstep/testenv/child"
	"github.com/lockstep/lockstep/testenv/child/guard"
	"github.com/lockstep/lockstep/testenv/port"
)

const (
	loopback = "127.0.0.1"
	// nobody runs the servers when we are root, as Vitess wants an unprivileged user.
	nobody = 65534
)

func isRoot() bool { return os.Getuid() == 0 }

// handOver gives a file to the user that runs the servers.
func handOver(path string) error {
	if !isRoot() {
		return nil
	}
	return os.Chown(path, nobody, nobody)
}

func (c *Cluster) path(name string) string { return filepath.Join(c.dir, name) }

func (c *Cluster) writeJSON(name string, value any) (path string, _ error) {
	text, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	if err := os.WriteFile(c.path(name), text, 0o600); err != nil {
		return "", err
	}
	return c.path(name), handOver(c.path(name))
}

func (c *Cluster) reservePorts(count int) (numbers []string, _ error) {
	for range count {
		p, err := port.Reserve()
		if err != nil {
			return nil, err
		}
		c.ports, numbers = append(c.ports, p), append(numbers, strconv.Itoa(p.Number))
	}
	return numbers, nil
}

// command gives the words that start one of Vitess's servers.
func (c *Cluster) command(program string) ([]string, error) {
	installed, environment := filepath.Join(c.programs, program), []string{"env", "VTDATAROOT=" + c.dir}
	if !isRoot() {
		return append(environment, installed), nil
	}
	// Root's cache folder is closed to other users.
	if !exists(c.path(program)) {
		if output, err := exec.Command("install", installed, c.path(program)).CombinedOutput(); err != nil {
			return nil, fmt.Errorf("copy %s: %w\n%s", program, err, output)
		}
	}
	id := strconv.Itoa(nobody)
	return append(environment, "setpriv", "--reuid", id, "--regid", id, "--clear-groups", c.path(program)), nil
}

// startServer starts a vttablet or a vtgate, with the flags that both take.
func (c *Cluster) startServer(name, program string, flags ...string) error {
	command, err := c.command(program)
	if err != nil {
		return err
	}
	ports, err := c.reservePorts(2)
	if err != nil {
		return err
	}
	listen := []string{"--bind-address", loopback, "--port", ports[0], "--grpc-bind-address", loopback, "--grpc-port", ports[1]}
	return c.spawn(name, slices.Concat(command, c.topologyFlags(), listen, flags)...)
}

func (c *Cluster) spawn(name string, command ...string) error {
	log, err := os.Create(c.path(name + ".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	process, err := guard.Start(log, command[0], command[1:]...)
	if err != nil {
		return fmt.Errorf("start %s: %w", name, err)
	}
	c.processes[name] = process
	return nil
}

// control repeats a command of vtctldclient until it succeeds. It needs no vtctld.
func (c *Cluster) control(ctx context.Context, args ...string) error {
	return c.await(ctx, args[0]+" succeeds", func() error {
		all := slices.Concat([]string{"--server", "internal"}, c.topologyFlags(), args)
		output, err := exec.CommandContext(ctx, filepath.Join(c.programs, "vtctldclient"), all...).CombinedOutput()
		if err != nil {
			return fmt.Errorf("%w\n%s", err, output)
		}
		return nil
	})
}

// await repeats try until it succeeds. It fails at once if a process has ended.
func (c *Cluster) await(ctx context.Context, what string, try func() error) error {
	var last error
	err := child.Until(ctx, what, func() (bool, error) {
		for name, process := range c.processes {
			if process.Exited() {
				return false, fmt.Errorf("%s exited:\n%s", name, process.Output())
			}
		}
		last = try()
		return last == nil, nil
	})
	if err != nil && last != nil {
		return fmt.Errorf("%w; the last try gave: %w", err, last)
	}
	return err
}
