package mysqld

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// UnpackDebian puts a Debian package, and those it needs that the system lacks,
// into the user's cache folder unless they are there already. It needs no root.
func UnpackDebian(ctx context.Context, name string) (root string, err error) {
	if root, err = cachePath("debian-" + name); err != nil {
		return "", err
	}
	if err := ensureCached(ctx, root, func(log string) error { return unpack(ctx, root, log, name) }); err != nil {
		return "", fmt.Errorf("unpack %s: %w", name, err)
	}
	return root, nil
}

func unpack(ctx context.Context, dir, log string, names ...string) error {
	work := filepath.Join(dir, "apt")
	packages, err := download(ctx, work, log, names)
	if err != nil {
		return err
	}
	for _, deb := range packages {
		if err := run(ctx, log, "dpkg-deb", "--extract", deb, dir); err != nil {
			return err
		}
	}
	return os.RemoveAll(work)
}
