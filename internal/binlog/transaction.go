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

	origins []origin
	changes spill.Buffer
	// fileBorn tells End's file from another of the same name.
	fileBorn uint32
}

// Change is a change of one row. An insert has no Before, and a delete no After.
type Change struct {
	Table         *Table
	Before, After Image
	// Targets has the first and the last table that the statement could write, if there are several and
	// they are in the schema. Its own is the first, or the last once a replica has turned the list round.
	// A change to any other is a trigger's or a cascade's, unless the statement writes several.
	Targets [2]string
	// KeysUnchecked says that foreign_key_checks was off, so nothing cascaded.
	KeysUnchecked bool
}

// origin is what the changes of one rows event have in common.
type origin struct {
	table         *Table
	targets       [2]string
	keysUnchecked bool
}

func (t *Transaction) change(f spill.Fields) Change {
	o := &t.origins[f.Uint()]
	return Change{o.table, f.Bytes(), f.Bytes(), o.targets, o.keysUnchecked}
}

// Changes yields the changes in order. Their images are valid until the next.
// Check Err afterwards.
func (t *Transaction) Changes() iter.Seq[Change] {
	return func(yield func(Change) bool) {
		for record := range t.changes.All() {
			if !yield(t.change(record)) {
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
func (t *Transaction) add(scratch []byte, o origin, before, after Image) []byte {
	i := slices.Index(t.origins, o)
	if i < 0 {
		i, t.origins = len(t.origins), append(t.origins, o)
	}
	scratch = spill.AppendBytes(spill.AppendBytes(spill.AppendUint(scratch[:0], i), before), after)
	t.changes.Add(scratch)
	return scratch
}

// idle reports whether the transaction is of no concern to the schema.
func (t *Transaction) idle() bool {
	return t.Ending == Commit && t.changes.Size() == 0 && t.None()
}
