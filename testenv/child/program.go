package child

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/lockstep/lockstep/internal/config"
)

// Program is the path of a lockstep binary.
type Program string

// Build compiles the binary into a folder, for tests.
func Build(ctx context.Context, dir string) (Program, error) {
	path := filepath.Join(dir, "lockstep")
	// Without debug information it links in half the time.
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-ldflags=-s", "-o", path, "github.com/lockstep/lockstep/cmd/lockstep")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build lockstep: %w\n%s", err, output)
	}
	return Program(path), nil
}

// Role prepares a process for a command such as `participant --shard a`. Its
// config and its log are name.yaml and name.log in dir.
func (p Program) Role(dir, name string, cfg *config.Config, command ...string) (*Child, error) {
	text, err := cfg.Marshal()
	if err != nil {
		return nil, err
	}
	file := filepath.Join(dir, name+".yaml")
	if err := os.WriteFile(file, text, 0o600); err != nil {
		return nil, err
	}
	c, err := newChild(p, dir, name)
	if err != nil {
		return nil, err
	}
	c.args = slices.Concat(command, []string{"--config", file, "--http", c.http.Addr()})
	return c, nil
}
