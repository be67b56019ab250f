package binlog

import (
	"iter"
	"slices"

	"github.com/lockstep/lockstep/internal/spill"
)

// Ending is how a Transaction ends.
type Ending uint8

// The endings.
const (
	Commit Ending = iota
	// Prepare leaves the changes to a later CommitPrepared or RollBackPrepared.
	Prepare
	CommitPrepared
	RollBackPrepared
)

// XID names an XA branch.
type XID struct{ Global, Branch string }

// Transaction is what one entry of the binlog did to the schema. Close it after use.
type Transaction struct {
	Start, End Position
	Ending     Ending
	// XID is set for every ending but Commit.
	XID XID
	Statements

	tables  []*Table
	changes spill.Buffer
	// fileBorn tells End's file from another of the same name.
	fileBorn uint32
}

// Change is a change of one row. An insert has no Before, and a delete no After.
type Change struct {
	Table         *Table
	Before, After Image
}

// Changes yields the changes in order. Their images are valid until the next.
// Check Err afterwards.
func (t *Transaction) Changes() iter.Seq[Change] {
	return func(yield func(Change) bool) {
		for record := range t.changes.All() {
			f := spill.Fields(record)
			if !yield(Change{t.tables[f.Uint()], f.Bytes(), f.Bytes()}) {
				return
			}
		}
	}
}

// Err is the first failure of the file that holds a large transaction.
func (t *Transaction) Err() error { return t.changes.Err() }

// Close frees that file.
func (t *Transaction) Close() { t.changes.Close() }

// add uses and returns scratch space.
func (t *Transaction) add(scratch []byte, c Change) []byte {
	table := slices.Index(t.tables, c.Table)
	if table < 0 {
		table, t.tables = len(t.tables), append(t.tables, c.Table)
	}
	scratch = spill.AppendBytes(spill.AppendBytes(spill.AppendUint(scratch[:0], table), c.Before), c.After)
	t.changes.Add(scratch)
	return scratch
}

// idle reports whether the transaction is of no concern to the schema.
func (t *Transaction) idle() bool {
	return t.Ending == Commit && t.changes.Size() == 0 && t.None()
}
