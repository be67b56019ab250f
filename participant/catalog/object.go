package catalog

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
)

// kind is a sort of fact about the schema. They are locked in this order: write
// locks first, since raising a lock can deadlock with waiting DDL, and
// procedures last, since only their callers can lock them.
type kind uint8

const (
	kindTriggers kind = iota // the triggers of a table
	kindChildren             // the foreign keys that refer to a table
	kindRelation             // a table or view
	kindFunction
	kindProcedure
)

type key struct {
	kind kind
	name string
}

// isOfWrite reports whether only writes need the object. Those come from information_schema.
func (k key) isOfWrite() bool { return k.kind < kindRelation }

// object is one fact about the schema, with the means to check it. It never changes once cached.
type object struct {
	key
	// err says why the object cannot be used.
	err error

	table    *table
	view     *admit.Statement
	program  *admit.Program
	triggers []trigger
	children []child
	// code is a view or routine as its tokens tell it. If the parser cannot read that, unparsed says why.
	code     *code
	unparsed error

	// locks are statements that keep the object from changing. shows give its
	// definition, of which version is a digest.
	locks, shows []string
	version      string
	// tripwire, if set, is the condition of a prepared statement that stands in for shows.
	tripwire string
	slot     int
	// vouchesFor is the table whose definition is part of version, so that one tripwire does for both.
	vouchesFor *object
}

type trigger struct {
	name, event string
	program     *admit.Program
	err         error
	code        *code
}

// child is a foreign key, as its parent sees it.
type child struct {
	schema, table string
	rules         rules
}

// rules are InnoDB's flags for what a foreign key does to the child.
type rules uint64

const (
	deleteCascades rules = 1 << iota
	deleteSetsNull
	updateCascades
	updateSetsNull
)

type resultSet = [][]events.Value

// appendProbe appends the statements that lock the object and show whether it is current.
func (o *object) appendProbe(query []string) []string {
	query = append(query, o.locks...)
	if o.tripwire != "" {
		return append(query, o.trip())
	}
	return append(query, o.shows...)
}

// readProbe takes the results of those statements off the front of results.
func (o *object) readProbe(results []resultSet) (current bool, rest []resultSet) {
	results = results[len(o.locks):]
	if o.tripwire != "" {
		return true, results[1:]
	}
	return o.digest(results[:len(o.shows)]) == o.version, results[len(o.shows):]
}

func (o *object) digest(results []resultSet) string {
	text := fmt.Appendf(nil, "%d %s\x00", o.kind, o.name)
	for _, rows := range results {
		for _, row := range rows {
			for _, cell := range row {
				// The next auto-increment id is shown as if it were part of the definition.
				before, after, _ := strings.Cut(cell.Text, "\n) ENGINE=InnoDB AUTO_INCREMENT=")
				if after != "" {
					after = "\n) ENGINE=InnoDB" + strings.TrimLeft(after, "0123456789")
				}
				text = append(append(append(text, before...), after...), 0)
			}
		}
	}
	return fmt.Sprintf("%.16x", sha256.Sum256(text))
}

func quoteName(name string) string { return string(admit.AppendName(nil, name)) }

func quoteString(s string) string { return string(admit.AppendString(nil, s)) }
