package binlogcheck

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/big"
	"slices"
	"strings"
	"sync"

	"encoding/json/jsontext"
	"encoding/json/v2"

	"github.com/lockstep/lockstep/events"
)

// Answer is one line of a history file: an outcome as a client saw it. For a
// request that got no answer, the state is pending.
type Answer struct {
	events.Outcome
	// Changes lists rows that the transaction must have changed, if it committed.
	Changes []Change `json:"changes,omitempty"`
}

// ChangeKind is what happened to a row.
type ChangeKind string

// The kinds of change.
const (
	Insert ChangeKind = "insert"
	Update ChangeKind = "update"
	Delete ChangeKind = "delete"
)

// Columns gives values by column name.
type Columns map[string]events.Value

// Change describes one change of one row.
type Change struct {
	Shard string     `json:"shard"`
	Table string     `json:"table"`
	Kind  ChangeKind `json:"kind"`
	// Key picks the row, as it is after an insert or update, or before a delete.
	Key Columns `json:"key"`
	// Values has more columns of that same image.
	Values Columns `json:"values,omitempty"`
	// Add has the amounts by which an update changed numeric columns.
	Add Columns `json:"add,omitempty"`
	// Unknown catches misspelt fields, which would otherwise go unchecked.
	Unknown jsontext.Value `json:",embed"` //nolint:staticcheck // The linter does not know this option yet.
}

var states = []events.State{
	events.StateCommitted, events.StateAborted, events.StateRejected,
	events.StatePending, events.StateFailed, events.StateUnknown,
}

func (a *Answer) validate() error {
	if !slices.Contains(states, a.State) {
		return fmt.Errorf("state %.40q is none of %v", a.State, states)
	}
	if a.ID == "" && a.State != events.StateRejected {
		return errors.New("it has no id")
	}
	for i := range a.Changes {
		if err := a.Changes[i].validate(); err != nil {
			return fmt.Errorf("changes[%d]: %w", i, err)
		}
	}
	return nil
}

func (c *Change) validate() error {
	switch {
	case len(c.Unknown) > 0:
		return fmt.Errorf("unknown field in %.80s; a change has shard, table, kind, key, values and add", string(c.Unknown))
	case c.Shard == "" || c.Table == "" || len(c.Key) == 0:
		return errors.New("it needs a shard, a table and a key")
	case c.Kind != Insert && c.Kind != Update && c.Kind != Delete:
		return fmt.Errorf("kind %.40q is not insert, update or delete", c.Kind)
	case len(c.Add) > 0 && c.Kind != Update:
		return errors.New("only an update may have add")
	}
	for column, amount := range c.Add {
		if number(amount.Text) == nil {
			return fmt.Errorf("add.%s is not a number", column)
		}
	}
	return nil
}

// number reads a decimal number exactly, or gives nil. It refuses what is larger
// than any column can hold, since such an exponent would take long to work out.
func number(text string) *big.Rat {
	if e := strings.IndexAny(text, "eEpP"); len(text) > 400 || e >= 0 && len(text)-e > len("e+308") {
		return nil
	}
	n, _ := new(big.Rat).SetString(text)
	return n
}

// HistoryWriter writes a history file. It is safe for concurrent use.
type HistoryWriter struct {
	mu  sync.Mutex
	out *bufio.Writer
}

// NewHistoryWriter writes to w. Call Flush before the history is checked.
func NewHistoryWriter(w io.Writer) *HistoryWriter {
	return &HistoryWriter{out: bufio.NewWriterSize(w, 64<<10)}
}

// Write adds one line.
func (h *HistoryWriter) Write(a Answer) error {
	line, err := json.Marshal(&a, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return fmt.Errorf("history line for %q: %w", a.ID, err)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	_, err = h.out.Write(append(line, '\n'))
	return err
}

// Flush writes the lines that are still buffered.
func (h *HistoryWriter) Flush() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.out.Flush()
}
