//go:build !linux

package disk

import (
	"errors"
	"os"
)

func (*Disk) shutDown() error { return errors.ErrUnsupported }

func growUntilFull(*os.File) error { return errors.ErrUnsupported }
