package disk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// These are EXT4_IOC_SHUTDOWN and its flag that writes neither data nor journal.
const (
	iocShutdown = 0x8004587d
	noLogFlush  = 2
)

const blockSize = 4096

// shutDown stops the file system from writing to its device.
func (d *Disk) shutDown() error {
	root, err := os.Open(d.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	var own, parent unix.Stat_t
	if err := errors.Join(unix.Fstat(int(root.Fd()), &own), unix.Stat(filepath.Dir(d.Dir), &parent)); err != nil {
		return err
	}
	// Otherwise the machine's own file system would stop.
	if own.Dev == parent.Dev {
		return fmt.Errorf("%s is not mounted", d.Dir)
	}
	return unix.IoctlSetPointerInt(int(root.Fd()), iocShutdown, noLogFlush)
}

// growUntilFull reserves blocks without writing them, so the image stays sparse.
func growUntilFull(file *os.File) error {
	for step := int64(1 << 30); step >= blockSize; {
		info, err := file.Stat()
		if err != nil {
			return err
		}
		if err := unix.Fallocate(int(file.Fd()), 0, info.Size(), step); errors.Is(err, unix.ENOSPC) {
			step /= 2
		} else if err != nil {
			return err
		}
	}
	return nil
}
