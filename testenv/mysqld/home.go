package mysqld

import (
	"context"
	"crypto/rand"
	"encoding/json/v2"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

// The entries of a server's folder.
const (
	dataDir      = "data"
	tmpDir       = "tmp"
	logFile      = "mysqld.log"
	identityFile = "identity.json"
	accountsFile = "accounts.sql"
)

const tempPrefix = "lockstep-mysqld-"

// home is a server's folder, locked for as long as its owner lives.
type home struct {
	dir       string
	lock      *os.File
	temporary bool
}

func openHome(dir string) (*home, error) {
	if dir == "" {
		sweep()
		return newTempHome()
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := tryLock(dir, 0)
	if err != nil {
		return nil, err
	}
	return &home{dir: dir, lock: lock}, nil
}

// newTempHome locks the folder before giving it a name that sweep looks for.
func newTempHome() (*home, error) {
	fresh, err := os.MkdirTemp("", "lockstep-new-")
	if err != nil {
		return nil, err
	}
	h, err := openHome(fresh)
	if err != nil {
		return nil, err
	}
	h.temporary = true
	name := filepath.Join(filepath.Dir(h.dir), tempPrefix+rand.Text())
	if err := os.Rename(h.dir, name); err != nil {
		h.lock.Close()
		return nil, err
	}
	h.dir = name
	return h, nil
}

// sweep removes the temporary folders of owners that died. What it cannot
// remove, such as another user's, is no reason not to start.
func sweep() {
	dirs, _ := filepath.Glob(filepath.Join(os.TempDir(), tempPrefix+"*"))
	for _, dir := range dirs {
		if lock, err := tryLock(dir, syscall.O_DIRECTORY|syscall.O_NOFOLLOW); err == nil {
			_ = os.RemoveAll(dir)
			lock.Close()
		}
	}
}

func (h *home) path(name string) string { return filepath.Join(h.dir, name) }

// populate gives a new folder its data and the identity id. For a folder that
// has data, it returns the identity that goes with them.
func (h *home) populate(ctx context.Context, b build, id identity, progress io.Writer) (identity, error) {
	if exists(h.path(dataDir)) {
		return h.readIdentity(b)
	}
	template, err := b.template(ctx, progress)
	if err != nil {
		return id, err
	}
	id.MariaDB = b.mariaDB
	if err := h.writeIdentity(id); err != nil {
		return id, err
	}
	if err := os.MkdirAll(h.path(tmpDir), 0o700); err != nil {
		return id, err
	}
	return id, h.replaceData(template)
}

func (h *home) writeIdentity(id identity) error {
	text, err := json.Marshal(id)
	if err != nil {
		return err
	}
	if err := os.WriteFile(h.path(identityFile), text, 0o600); err != nil {
		return err
	}
	return os.WriteFile(h.path(accountsFile), []byte(id.accountsSQL()), 0o600)
}

func (h *home) readIdentity(b build) (id identity, err error) {
	text, err := os.ReadFile(h.path(identityFile))
	if err == nil {
		err = json.Unmarshal(text, &id)
	}
	if err != nil {
		return id, fmt.Errorf("%s was not made by this package; choose another folder: %w", h.path(dataDir), err)
	}
	if id.MariaDB != b.mariaDB {
		return id, fmt.Errorf("MySQL and MariaDB cannot share the data in %s; choose another folder", h.dir)
	}
	return id, nil
}

// replaceData never leaves half a copy under the data's name.
func (h *home) replaceData(from string) error {
	staging := h.path(".incoming-data")
	if err := os.RemoveAll(staging); err != nil {
		return err
	}
	if err := copyData(from, staging); err != nil {
		return err
	}
	if err := os.RemoveAll(h.path(dataDir)); err != nil {
		return err
	}
	return os.Rename(staging, h.path(dataDir))
}

func (h *home) unlock() {
	if h.lock != nil {
		h.lock.Close()
		h.lock = nil
	}
}

// relock undoes unlock, if that was called.
func (h *home) relock() (err error) {
	if h.lock == nil {
		h.lock, err = tryLock(h.dir, 0)
	}
	return err
}

func (h *home) close() error {
	defer h.unlock()
	if h.temporary {
		return os.RemoveAll(h.dir)
	}
	return nil
}
