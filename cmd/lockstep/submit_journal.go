package main

import (
	"bufio"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
)

// digest stands for an intent's text, or for a name.
type digest [16]byte

func digestOf(text []byte) digest {
	sum := sha256.Sum256(text)
	return digest(sum[:])
}

const recordBytes = len(digest{}) + len(uuid.UUID{})

// journal remembers the ids that a run made, until the run is complete. A run
// that finds one gives the same ids to the same intents, wherever they now
// stand in the input, and Lockstep runs an id only once.
//
// Its file is a list of (digest, id), and is locked while its run lives.
type journal struct {
	path string
	file *os.File
	// earlier has the ids of unfinished runs that this one has yet to use.
	earlier map[digest][]uuid.UUID
	began   time.Time

	mu       sync.Mutex
	unsynced []byte
	made     int

	synced int // only the caller of sync touches it
}

func createJournal(prefix string) (*journal, error) {
	j := &journal{path: prefix + rand.Text()}
	err := os.MkdirAll(filepath.Dir(prefix), 0o700)
	if err == nil {
		j.file, err = createLocked(j.path, nil)
	}
	if err != nil {
		return nil, err
	}
	return j, j.syncName()
}

func (j *journal) syncName() error {
	folder, err := os.Open(filepath.Dir(j.path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// adoptJournal opens the journal of a run that has ended, if one in the folder has a name that matches.
func adoptJournal(folder, pattern string) (_ *journal, found bool, _ error) {
	names, err := fs.Glob(os.DirFS(folder), pattern)
	if err != nil {
		return nil, false, err
	}
	for _, name := range names {
		j := &journal{path: filepath.Join(folder, name)}
		if j.file, err = os.OpenFile(j.path, os.O_RDWR|os.O_APPEND, 0); errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, false, err
		}
		// A run that completes removes its file first, and then lets go of the lock.
		if tryLock(j.file) {
			if _, err := os.Stat(j.path); err == nil {
				return j, true, j.load()
			}
		}
		j.file.Close()
	}
	return nil, false, nil
}

func (j *journal) load() error {
	j.earlier, j.began = map[digest][]uuid.UUID{}, time.Now()
	in := bufio.NewReader(j.file)
	var record [recordBytes]byte
	for size := 0; ; size += recordBytes {
		if _, err := io.ReadFull(in, record[:]); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			// What was never synced was never sent. What is whole may be sent now.
			return errors.Join(j.file.Truncate(int64(size)), j.file.Sync())
		} else if err != nil {
			return err
		}
		key, id := digest(record[:]), uuid.UUID(record[len(digest{}):])
		if id.Version() != 7 {
			continue // a crash left a gap
		}
		if len(j.earlier) == 0 {
			j.began = time.Unix(id.Time().UnixTime())
		}
		j.earlier[key] = append(j.earlier[key], id)
	}
}

func (j *journal) rename(prefix string) error {
	path := prefix + rand.Text()
	if err := os.Rename(j.path, path); err != nil {
		return err
	}
	j.path = path
	return j.syncName()
}

// idFor gives an intent its id, which may be sent once sync(mark) has returned.
func (j *journal) idFor(key digest) (_ string, mark int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if ids := j.earlier[key]; len(ids) > 0 {
		if j.earlier[key] = ids[1:]; len(ids) == 1 {
			delete(j.earlier, key)
		}
		return ids[0].String(), 0
	}
	id := uuid.Must(uuid.NewV7()) // crypto/rand does not fail
	j.unsynced = append(j.unsynced, slices.Concat(key[:], id[:])...)
	j.made++
	return id.String(), j.made
}

// sync stores every id made so far, unless the one with this mark is stored already.
func (j *journal) sync(mark int) error {
	if mark <= j.synced {
		return nil
	}
	j.mu.Lock()
	records, made := j.unsynced, j.made
	j.unsynced = nil
	j.mu.Unlock()
	_, err := j.file.Write(records)
	if err = errors.Join(err, j.file.Sync()); err != nil {
		return fmt.Errorf("write the journal of new ids: %w", err)
	}
	j.synced = made
	return nil
}

func (j *journal) remove() error {
	defer j.file.Close()
	if err := os.Remove(j.path); err != nil {
		return err
	}
	return j.syncName()
}
