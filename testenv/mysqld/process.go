package mysqld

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

var errNotRunning = errors.New("mysqld: the server is not running")

// process is a child that cannot outlive us.
type process struct {
	child   *os.Process
	log     string
	paused  bool
	stopped chan struct{}
	done    chan struct{}
	status  syscall.WaitStatus // set before done closes
}

// spawn starts a program, with its output replacing the file log.
func spawn(log, program string, args ...string) (*process, error) {
	out, err := os.Create(log)
	if err != nil {
		return nil, err
	}
	defer out.Close()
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
	p := &process{child: cmd.Process, log: log, stopped: make(chan struct{}, 1), done: make(chan struct{})}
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
func (p *process) watch() {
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

func (p *process) exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (p *process) signal(sig syscall.Signal) error {
	if p.exited() {
		return errNotRunning
	}
	return p.child.Signal(sig)
}

func (p *process) kill() {
	_ = p.signal(syscall.SIGKILL) // It fails only if the child is already gone.
	<-p.done
	_ = p.child.Release()
	p.paused = false
}

func (p *process) pause() error {
	if p.paused {
		return nil
	}
	if err := p.signal(syscall.SIGSTOP); err != nil {
		return err
	}
	select {
	case <-p.stopped:
		p.paused = true
		return nil
	case <-p.done:
		return errNotRunning
	}
}

func (p *process) resume() error {
	p.paused = false
	return p.signal(syscall.SIGCONT)
}

// output returns the last lines that the child printed.
func (p *process) output() string {
	const keep = 15
	text, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return strings.Join(lines[max(0, len(lines)-keep):], "\n")
}

// run runs a program to its end, and on failure quotes its output.
func run(ctx context.Context, log, program string, args ...string) error {
	p, err := spawn(log, program, args...)
	if err != nil {
		return err
	}
	defer p.kill()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-p.done:
	}
	if p.status.ExitStatus() != 0 {
		return fmt.Errorf("%s failed:\n%s", program, p.output())
	}
	return nil
}
