// Package disk makes real file systems that can fill up and lose power: ext4 in
// a sparse file, on a loop device. It needs Linux, root and mkfs.ext4.
package disk

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

// size leaves room for the binlogs of a long soak. Only what is written takes space.
const size = "32G"

// Disk is a mounted file system.
type Disk struct {
	Dir   string
	image string
}

// Mount makes an empty file system on the new folder dir. Its image is dir.img.
func Mount(dir string) (*Disk, error) {
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		return nil, errors.New("disks need Linux and root, to mount loop devices")
	}
	d := &Disk{Dir: dir, image: dir + ".img"}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	// No blocks are reserved, as root could write on in those.
	if err := run("mkfs.ext4", "-q", "-m", "0", "-T", "largefile", "-E", "lazy_itable_init,lazy_journal_init", d.image, size); err != nil {
		return nil, err
	}
	if err := d.mount(); err != nil {
		return nil, err
	}
	return d, nil
}

func (d *Disk) mount() error { return run("mount", "-o", "loop,noinit_itable", d.image, d.Dir) }

// Unmount leaves only the image. It waits for the last files to be closed: a
// child that is being started holds copies of its parent's for a moment.
func (d *Disk) Unmount() error {
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		if err := syscall.Unmount(d.Dir, 0); !errors.Is(err, syscall.EBUSY) || time.Now().After(deadline) {
			return os.NewSyscallError("unmount "+d.Dir, err)
		}
	}
}

// Sync makes all that has been written safe from a power cut.
func (d *Disk) Sync() error { return run("sync", "--file-system", d.Dir) }

func run(command string, args ...string) error {
	if output, err := exec.Command(command, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", command, err, bytes.TrimSpace(output))
	}
	return nil
}

// CutPower loses what has not been synced, and mounts what is left. No file may
// be open. It fails unless an unsynced write of its own is lost.
func (d *Disk) CutPower() error {
	canary, text := filepath.Join(d.Dir, "unsynced-"+rand.Text()), []byte("lost with the power")
	if err := os.WriteFile(canary, text, 0o600); err != nil {
		return err
	}
	for _, step := range []func() error{d.shutDown, d.Unmount, d.mount} {
		if err := step(); err != nil {
			return err
		}
	}
	if left, _ := os.ReadFile(canary); bytes.Equal(left, text) {
		return fmt.Errorf("an unsynced write to %s outlasted the power cut", d.Dir)
	}
	return os.RemoveAll(canary)
}

func (d *Disk) ballast() string { return filepath.Join(d.Dir, "ballast") }

// Fill takes every free block. Called again, it takes what was freed meanwhile.
func (d *Disk) Fill() error {
	file, err := os.OpenFile(d.ballast(), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(growUntilFull(file), file.Close())
}

// Free undoes Fill.
func (d *Disk) Free() error { return os.Remove(d.ballast()) }
