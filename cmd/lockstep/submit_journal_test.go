package main

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/config"
)

// payer plays a cluster that runs each id once. An intent's SQL is the name of whom it pays.
type payer struct {
	t      *testing.T
	config string

	mu   sync.Mutex
	paid map[string]string
	// silentOn is paid, but the answer is pending.
	silentOn string
}

func newPayer(t *testing.T) *payer {
	p := &payer{t: t, paid: map[string]string{}}
	p.config = scriptedCluster(t, func(in events.Intent) events.State {
		p.mu.Lock()
		defer p.mu.Unlock()
		id := uuid.MustParse(in.ID)
		if !strings.Contains(p.journaled(), string(id[:])) {
			t.Errorf("%s was sent before it was in the journal", id)
		}
		if p.paid[in.ID] = in.Statements[0].SQL; p.paid[in.ID] == p.silentOn {
			return events.StatePending
		}
		return events.StateCommitted
	})
	return p
}

func journals() []string {
	paths, _ := filepath.Glob(filepath.Join(os.Getenv("XDG_STATE_HOME"), "lockstep", "submit", "*", "*"))
	return paths
}

func (*payer) journaled() (all string) {
	for _, path := range journals() {
		data, _ := os.ReadFile(path)
		all += string(data)
	}
	return all
}

func payments(names string) (text string) {
	for name := range strings.FieldsSeq(names) {
		text += `{"statements": [{"shard": "a", "sql": "` + name + `"}]}` + "\n"
	}
	return text
}

// submit checks the exit status, and who has been paid in all.
func (p *payer) submit(stdin, silentOn string, status int, paid string, args ...string) (stderr string) {
	p.t.Helper()
	p.mu.Lock()
	p.silentOn = silentOn
	p.mu.Unlock()
	if silentOn != "" {
		args = append(args, "--timeout=200ms")
	}
	_, got, stderr := submitText(p.t, p.config, stdin, args...)
	require.Equal(p.t, status, got, stderr)
	require.EventuallyWithT(p.t, func(t *assert.CollectT) {
		p.mu.Lock()
		defer p.mu.Unlock()
		assert.Equal(t, paid, strings.Join(slices.Sorted(maps.Values(p.paid)), " "))
	}, 30*time.Second, time.Millisecond)
	return stderr
}

func TestSubmitFinishesARunOnceAndRepeatsACompleteOne(t *testing.T) {
	for name, args := range map[string][]string{"pipe": nil, "file": {saveAs(t, "pay.jsonl", payments("ann ann bob"))}} {
		t.Run(name, func(t *testing.T) {
			p, input := newPayer(t), payments("ann ann bob")
			p.submit(input, "bob", exitUnknown, "ann ann bob", args...)
			require.Contains(t, p.submit(input, "", exitOK, "ann ann bob", args...), "finishing the run")
			require.Empty(t, journals())
			require.Empty(t, p.submit(input, "", exitOK, "ann ann ann ann bob bob", args...))
		})
	}
}

func TestSubmitDoesNotGuessAtAChangedFile(t *testing.T) {
	for flag, paid := range map[string]string{"--resume": "ann bob cy", "--fresh": "ann ann bob bob cy"} {
		p, path := newPayer(t), saveAs(t, "pay.jsonl", payments("ann bob"))
		p.submit("", "bob", exitUnknown, "ann bob", path)
		require.NoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(payments("cy bob ann"), " ", "")), 0o600))
		require.Contains(t, p.submit("", "", exitUnknown, "ann bob", path), "the file has changed")
		p.submit("", "", exitOK, paid, path, flag)
		require.Empty(t, journals())
	}
}

func TestSubmitKeepsARunThatAShorterPipeLeavesUnfinished(t *testing.T) {
	p := newPayer(t)
	p.submit(payments("ann bob"), "bob", exitUnknown, "ann bob")
	require.Contains(t, p.submit(payments("ann"), "", exitUnknown, "ann bob"), "still unfinished")
	p.submit(payments("ann bob"), "", exitOK, "ann bob")
}

func TestSubmitDoesNotTrustIDsPastTheirRetention(t *testing.T) {
	p := newPayer(t)
	p.submit(payments("ann"), "ann", exitUnknown, "ann")
	cfg, err := config.Load(p.config)
	require.NoError(t, err)
	cfg.Retention.Outcomes = time.Nanosecond
	text, err := cfg.Marshal()
	require.NoError(t, err)
	p.config = saveAs(t, "lockstep.yaml", string(text))
	require.Contains(t, p.submit(payments("ann"), "", exitUnknown, "ann"), "retention.outcomes")
}

func TestAJournalIsAdoptedOnlyFromTheDeadAndSurvivesATornWrite(t *testing.T) {
	folder, key := t.TempDir(), digestOf([]byte("intent"))
	j, err := createJournal(filepath.Join(folder, "run-"))
	require.NoError(t, err)
	var ids []string
	for range 3 {
		id, mark := j.idFor(digestOf([]byte(strings.Join(ids, ""))))
		require.NoError(t, j.sync(mark))
		ids = append(ids, id)
		_, found, err := adoptJournal(folder, "run-*")
		require.NoError(t, err)
		require.False(t, found)

		_, err = j.file.Write(key[:5])
		require.NoError(t, errors.Join(err, j.file.Close()))
		j, found, err = adoptJournal(folder, "run-*")
		require.NoError(t, err)
		require.True(t, found)
	}
	for i, want := range ids {
		id, _ := j.idFor(digestOf([]byte(strings.Join(ids[:i], ""))))
		require.Equal(t, want, id)
	}
	require.NoError(t, j.remove())
}
