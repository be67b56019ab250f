package mysqld

import (
	"context"
	"fmt"
	"os"

	"github.com/lockstep/lockstep/testenv/child/guard"
)

// spawn starts a program, with its output replacing the file log.
func spawn(log, program string, args ...string) (*guard.Process, error) {
	out, err := os.Create(log)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	return guard.Start(out, program, args...)
}

// run runs a program to its end, and on failure quotes its output.
func run(ctx context.Context, log, program string, args ...string) error {
	p, err := spawn(log, program, args...)
	if err != nil {
		return err
	}
	defer p.Kill()
	status, err := p.Wait(ctx)
	if err == nil && status != 0 {
		return fmt.Errorf("%s failed:\n%s", program, p.Output())
	}
	return err
}
