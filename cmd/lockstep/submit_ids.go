package main

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/lockstep/lockstep/internal/config"
)

// idMaker makes the ids that intents lack. It decides which unfinished run, if
// any, this one continues, and refuses to guess.
type idMaker struct {
	resume, fresh bool
	config        *config.Config
	notices       io.Writer
	// file is the input if that can be read twice, and path its name if it has one.
	file *io.SectionReader
	path string

	mu      sync.Mutex
	journal *journal
	closed  bool
}

// idFor opens the journal when the first intent needs it.
func (m *idMaker) idFor(text []byte) (id string, sync func() error, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return "", nil, os.ErrClosed
	}
	key := digestOf(text)
	if m.journal == nil {
		opened, err := m.open(key)
		if err != nil {
			return "", nil, err
		}
		m.journal = opened
	}
	id, mark := m.journal.idFor(key)
	return id, func() error { return m.journal.sync(mark) }, nil
}

func (m *idMaker) open(first digest) (*journal, error) {
	folder, err := m.folder()
	if err != nil {
		return nil, journalError(err)
	}
	content, err := m.content(first)
	if err != nil {
		return nil, err
	}
	path := digestOf([]byte(m.path))
	prefix := filepath.Join(folder, fmt.Sprintf("%x-%x-", path, content))
	j, same, err := adoptJournal(folder, fmt.Sprintf("*-%x-*", content))
	found := same
	if !same && err == nil && m.path != "" {
		j, found, err = adoptJournal(folder, fmt.Sprintf("%x-*", path))
	}
	switch {
	case err != nil:
	case found && !m.fresh:
		return j, m.carryOn(j, same, prefix)
	case found:
		err = j.remove()
	}
	if err == nil {
		j, err = createJournal(prefix)
	}
	return j, journalError(err)
}

func journalError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("keep a journal of new ids: %w; set XDG_STATE_HOME to a folder that you can write, or give every intent an id", err)
}

// folder has the journals of one cluster.
func (m *idMaker) folder() (string, error) {
	state := os.Getenv("XDG_STATE_HOME")
	if state == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		state = filepath.Join(home, ".local", "state")
	}
	address := cmp.Or(m.config.NATS.URL, m.config.NATS.Listen)
	return filepath.Join(state, "lockstep", "submit", fmt.Sprintf("%s-%.8x", m.config.Name, digestOf([]byte(address)))), nil
}

// content knows a file by all of its bytes, and a pipe by its first intent with no id.
func (m *idMaker) content(first digest) (digest, error) {
	if m.file == nil {
		return first, nil
	}
	hash := sha256.New()
	_, err := io.Copy(hash, m.file)
	return digest(hash.Sum(nil)), err
}

func (m *idMaker) carryOn(j *journal, sameContent bool, prefix string) error {
	began := j.began.Format(time.DateTime)
	doubt := ""
	if time.Since(j.began) > m.config.Retention.Outcomes {
		doubt = "Lockstep may since have forgotten its ids (retention.outcomes), and would then run them again"
	} else if !sameContent {
		doubt = "the file has changed since"
	}
	if doubt != "" && !m.resume {
		j.file.Close()
		return fmt.Errorf("a run of this input at %s did not finish, and %s: "+
			"pass --resume to give the intents that it had the same ids, or --fresh to send them all as new", began, doubt)
	}
	fmt.Fprintf(m.notices, "lockstep: finishing the run of %s; what it sent will not run twice (--fresh sends everything as new)\n", began)
	return journalError(j.rename(prefix))
}

// close keeps the journal unless the run is complete.
func (m *idMaker) close(complete bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	switch j := m.journal; {
	case j == nil:
		return nil
	case !complete:
		return j.file.Close()
	case m.file == nil && len(j.earlier) > 0 && !m.resume:
		return errors.Join(j.file.Close(), errors.New("the unfinished run had intents that this input lacks, so it is still unfinished: "+
			"send its whole input again, or pass --resume to end it here, or --fresh to send this input as new"))
	default:
		return j.remove()
	}
}
