package mysqld

import (
	"context"
	"errors"
	"fmt"
)

// InstallConda is UnpackDebian for packages of conda-forge.
func InstallConda(ctx context.Context, name string, packages ...string) (dir string, err error) {
	return ensureTool(ctx, name, func(dir, log string) error {
		conda := condaProgram()
		if conda == "" {
			return errors.New("none of micromamba, mamba and conda is on PATH")
		}
		return run(ctx, log, conda, append([]string{"create", "--yes", "--prefix", dir, "--override-channels", "--channel", "conda-forge"}, packages...)...)
	})
}

// InstallNode is UnpackDebian for packages of npm, whose scripts are not run.
func InstallNode(ctx context.Context, name string, packages ...string) (dir string, err error) {
	return ensureTool(ctx, name, func(dir, log string) error {
		return run(ctx, log, "npm", append([]string{"install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix", dir}, packages...)...)
	})
}

func ensureTool(ctx context.Context, name string, fill func(dir, log string) error) (string, error) {
	dir, err := cachePath(name)
	if err == nil {
		err = ensureCached(ctx, dir, func(log string) error { return fill(dir, log) })
	}
	if err != nil {
		return "", fmt.Errorf("install %s: %w", name, err)
	}
	return dir, nil
}
