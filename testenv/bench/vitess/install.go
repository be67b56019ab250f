package vitess

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/lockstep/lockstep/testenv/mysqld"
)

const (
	module  = "vitess.io/vitess"
	version = "v0.24.4"
)

// install builds Vitess into the user's cache folder unless it is there already, and gives the programs' folder.
func install(ctx context.Context, progress io.Writer) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "lockstep", "vitess-"+version)
	if exists(dir) {
		return dir, nil
	}
	fmt.Fprintf(progress, "Building Vitess %s into %s (first time only; some minutes)\n", version, dir)
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", err
	}
	staging, err := os.MkdirTemp(filepath.Dir(dir), "vitess-building-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(staging) //nolint:errcheck // what stays is only in a cache
	if err := build(ctx, staging); err != nil {
		return "", fmt.Errorf("build Vitess: %w", err)
	}
	if err := os.Rename(staging, dir); err != nil && !exists(dir) {
		return "", err
	}
	return dir, nil
}

// build works inside the downloaded module, whose go.mod has a directive that `go install` refuses.
func build(ctx context.Context, into string) error {
	description, err := goCommand(ctx, into, "mod", "download", "-json", module+"@"+version)
	if err != nil {
		return err
	}
	var source struct{ Dir string }
	if err := json.Unmarshal(description, &source); err != nil {
		return err
	}
	_, err = goCommand(ctx, source.Dir, "build", "-buildvcs=false", "-ldflags=-s", "-o", into,
		"./go/cmd/vtctldclient", "./go/cmd/vttablet", "./go/cmd/vtgate")
	return err
}

func goCommand(ctx context.Context, dir string, args ...string) ([]byte, error) {
	var complaints strings.Builder
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), "GOWORK=off", "CGO_ENABLED=0"), &complaints
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w\n%s%s", args[0], err, output, &complaints)
	}
	return output, nil
}

// findEtcd takes the program from PATH, or else from conda-forge.
func findEtcd(ctx context.Context) (string, error) {
	program, missing := exec.LookPath("etcd")
	if missing == nil {
		return program, nil
	}
	dir, err := mysqld.InstallConda(ctx, "etcd", "etcd")
	if err != nil {
		return "", errors.Join(missing, err)
	}
	return filepath.Join(dir, "bin", "etcd"), nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
