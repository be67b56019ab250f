package main

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/lockstep/lockstep/testenv"
)

// stampDevFile adds a checksum, so that a file that someone has since edited counts as theirs.
func stampDevFile(body []byte) []byte {
	return fmt.Appendf(nil, "# Written by `lockstep dev`, which removes it when it stops (%08x).\n%s", crc32.ChecksumIEEE(body), body)
}

func isDevFile(path string) bool {
	text, err := os.ReadFile(path)
	_, body, _ := bytes.Cut(text, []byte("\n"))
	return err == nil && bytes.Equal(text, stampDevFile(body))
}

// checkDevFile allows a path that is free, or has what a dev that was killed left behind.
func checkDevFile(path string) error {
	const fix = "name another file with --config"
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		_, err = os.Stat(filepath.Dir(path))
		return err
	case err != nil:
		return err
	case !info.Mode().IsRegular() || !isDevFile(path):
		return fmt.Errorf("%s exists, and dev only replaces a file that it wrote: %s", path, fix)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if !tryLock(file) {
		return fmt.Errorf("%s belongs to a dev that is still running: stop it, or %s", path, fix)
	}
	return nil
}

// checkDevFiles checks the paths of the config and of the option files beside it.
func checkDevFiles(configPath string, shards []testenv.Shard) error {
	if err := checkDevFile(configPath); err != nil {
		return err
	}
	for _, shard := range shards {
		if err := checkDevFile(optionFilePath(configPath, shard.Name)); err != nil {
			return err
		}
	}
	return nil
}

func writeDevConfig(path string, cluster *testenv.Cluster) (remove func(), err error) {
	body, err := cluster.Config.Marshal()
	if err != nil {
		return nil, err
	}
	if cluster.ConfigFile, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	return writeDevFile(path, body)
}

// writeDevFile makes the file appear whole, so that a script may wait for it.
func writeDevFile(path string, body []byte) (remove func(), err error) {
	if err := checkDevFile(path); err != nil {
		return nil, err
	}
	file, err := createLocked(path, stampDevFile(body))
	if err != nil {
		return nil, fmt.Errorf("write %s: %w", path, err)
	}
	return func() {
		if isDevFile(path) {
			_ = os.Remove(path) // the next dev replaces one that stays
		}
		file.Close()
	}, nil
}

// tryLock takes a lock that lasts until the file is closed, or the process ends.
func tryLock(file *os.File) bool {
	return syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil
}

// createLocked makes a private file that has its content and its lock before it has its name.
func createLocked(path string, content []byte) (*os.File, error) {
	file, err := os.CreateTemp(filepath.Dir(path), ".lockstep-")
	if err != nil {
		return nil, err
	}
	if _, err = file.Write(content); err == nil && !tryLock(file) {
		err = errors.New("its folder does not support file locks")
	}
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	return file, nil
}
