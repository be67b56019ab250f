// Package guard runs programs that cannot outlive the process that started them.
package guard

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// guardScript kills its process group when its input closes, which the kernel
// does however we die. Unlike Pdeathsig this is not tied to a thread, covers
// grandchildren, and works on macOS. A group that is orphaned while paused is
// sent SIGHUP, which the guard must survive.
const guardScript = `trap '' HUP INT TERM; read _; kill -s KILL 0`

// ErrNotRunning means that the process has ended.
var ErrNotRunning = errors.New("the process is not running")

// Process is a child. Pause, Resume and Kill must not be called concurrently.
type Process struct {
	child   *os.Process
	log     string
	paused  bool
	stopped chan struct{}
	done    chan struct{}
	status  syscall.WaitStatus // set before done closes
}

// Start starts a program that writes its output to out, which the caller may then close.
func Start(out *os.File, program string, args ...string) (*Process, error) {
	group, endGroup, err := startGuard()
	if err != nil {
		return nil, fmt.Errorf("start a guard for %s: %w", program, err)
	}
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr = out, out
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	if err := cmd.Start(); err != nil {
		endGroup()
		return nil, err
	}
	p := &Process{child: cmd.Process, log: out.Name(), stopped: make(chan struct{}, 1), done: make(chan struct{})}
	go func() {
		p.watch()
		endGroup()
		close(p.done)
	}()
	return p, nil
}

func startGuard() (group int, endGroup func(), err error) {
	guard := exec.Command("/bin/sh", "-c", guardScript)
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := guard.StdinPipe()
	if err != nil {
		return 0, nil, err
	}
	if err := guard.Start(); err != nil {
		return 0, nil, err
	}
	return guard.Process.Pid, func() {
		lifeline.Close()
		_ = guard.Wait() // It always ends by its own SIGKILL.
	}, nil
}

// watch waits for the child to end. Unlike os.Process.Wait it also sees stops.
func (p *Process) watch() {
	for {
		_, err := syscall.Wait4(p.child.Pid, &p.status, syscall.WUNTRACED, nil)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if err != nil || p.status.Exited() || p.status.Signaled() {
			return
		}
		select {
		case p.stopped <- struct{}{}:
		default:
		}
	}
}

// Exited reports whether the child has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Signal sends a signal.
func (p *Process) Signal(sig syscall.Signal) error {
	if p.Exited() {
		return ErrNotRunning
	}
	return p.child.Signal(sig)
}

// Kill sends SIGKILL, and waits until the child is gone.
func (p *Process) Kill() {
	_ = p.Signal(syscall.SIGKILL) // It fails only if the child is already gone.
	<-p.done
	_ = p.child.Release()
	p.paused = false
}

// Pause sends SIGSTOP, and waits until the child is frozen.
func (p *Process) Pause() error {
	if p.paused {
		return nil
	}
	if err := p.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	select {
	case <-p.stopped:
		p.paused = true
		return nil
	case <-p.done:
		return ErrNotRunning
	}
}

// Resume undoes Pause.
func (p *Process) Resume() error {
	p.paused = false
	return p.Signal(syscall.SIGCONT)
}

// Output returns the last lines that the child printed.
func (p *Process) Output() string {
	const keep = 15
	text, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return strings.Join(lines[max(0, len(lines)-keep):], "\n")
}

// Paused reports whether Pause is in force.
func (p *Process) Paused() bool { return p.paused }

// Wait waits for the child to end, and gives its exit status, or -1 if a signal ended it.
func (p *Process) Wait(ctx context.Context) (int, error) {
	select {
	case <-ctx.Done():
		return 0, ctx.Err()
	case <-p.done:
		return p.status.ExitStatus(), nil
	}
}
