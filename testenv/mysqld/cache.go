package mysqld

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// completeFile marks a cache entry as whole. Entries are built in place, since
// a conda environment cannot be moved.
const completeFile = ".complete"

var errLocked = errors.New("in use by another server")

func cachePath(name string) (string, error) {
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find the cache folder: %w", err)
	}
	return filepath.Join(dir, "lockstep", name), nil
}

// ensureCached has fill create dir unless it is complete already. One process
// fills at a time, and the remains of an interrupted one are cleared first.
// fill may write to the file log, which lies outside dir.
func ensureCached(ctx context.Context, dir string, fill func(log string) error) error {
	if isComplete(dir) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return fmt.Errorf("%w; set XDG_CACHE_HOME to a folder that you can write", err)
	}
	lock, err := awaitLock(ctx, dir+".lock")
	if err != nil {
		return err
	}
	defer lock.Close()
	if isComplete(dir) {
		return nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := fill(dir + ".log"); err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	return os.WriteFile(filepath.Join(dir, completeFile), nil, 0o644)
}

func isComplete(dir string) bool { return exists(filepath.Join(dir, completeFile)) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func awaitLock(ctx context.Context, path string) (lock *os.File, err error) {
	err = poll(ctx, func() (bool, error) {
		lock, err = tryLock(path, os.O_CREATE)
		if errors.Is(err, errLocked) {
			return false, nil
		}
		return true, err
	})
	return lock, err
}

// tryLock locks a file or folder until the result is closed or we die.
func tryLock(path string, flags int) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|flags, 0o644)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		file.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			err = errLocked
		}
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return file, nil
}
