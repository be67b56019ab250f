package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/events/admit"
)

var (
	// keyTypes are those whose values find a row exactly.
	keyTypes = strings.Fields(`tinyint smallint mediumint int bigint decimal year date time datetime timestamp enum
		char varchar binary varbinary tinytext text mediumtext longtext tinyblob blob mediumblob longblob`)
	// loggedTypes are those whose values can be read from the binlog.
	loggedTypes = append(strings.Fields(`float double bit set json vector geometry point linestring polygon
		multipoint multilinestring multipolygon geomcollection geometrycollection`), keyTypes...)
)

// Irreversible says why the binlog could not undo a statement that was passed to Pin, or gives "".
func (v *View) Irreversible(st *admit.Statement) string { return v.verdicts[st].irreversible }

// noteIrreversible keeps the first reason why a change could not be undone exactly.
func (j *judge) noteIrreversible(t *table, c change, reached []step) {
	if why := j.whyIrreversible(t, c, reached); why != "" && j.irreversible == "" {
		j.irreversible = fmt.Sprintf("table %.64q %s", t.name, why)
	}
}

func (j *judge) whyIrreversible(t *table, c change, reached []step) string {
	cascade := slices.IndexFunc(reached, func(s step) bool { return s.deletes || s.updates })
	unread := t.find(func(col *column) bool { return col.oddFormat || !slices.Contains(loggedTypes, col.dataType) })
	document := t.find(func(col *column) bool {
		return col.dataType == "json" && !col.generated && (c.deletes || slices.Contains(c.assigned, col.name))
	})
	zoned := t.generatedByZone()
	switch {
	case cascade >= 0:
		return fmt.Sprintf("has a foreign key that cascades to %.64q, which the binlog does not show", reached[cascade].table)
	case len(j.use(kindTriggers, t.name).triggers) > 0:
		return "has a trigger, which an undo might fire"
	case t.versioned:
		return "is system-versioned"
	case slices.ContainsFunc(t.keys, func(k index) bool { return k.computed || k.hashed }):
		return "has an index on an expression or a hash, which adds a hidden column"
	case !t.hasUsableKey():
		return "has no key by which to find its rows again"
	case unread != nil:
		return fmt.Sprintf("has column %.64q, whose values cannot be read from the binlog", unread.name)
	case zoned != nil:
		return fmt.Sprintf("has generated column %.64q, which an undo would compute in another time zone", zoned.name)
	case document != nil:
		return fmt.Sprintf("would need JSON column %.64q put back, and JSON does not survive a trip through text", document.name)
	}
	return ""
}

// hasUsableKey reports whether an undo can use the primary key, or else whichever
// unique key without NULLs it picks.
func (t *table) hasUsableKey() (usable bool) {
	for _, k := range t.keys { // The primary key is shown first.
		has := func(holds func(*column) bool) bool {
			return slices.ContainsFunc(k.columns, func(name string) bool { return holds(t.column(name)) })
		}
		if !k.unique || has(func(c *column) bool { return !c.notNull }) {
			continue
		}
		usable = !has(func(c *column) bool { return c.generated || !slices.Contains(keyTypes, c.dataType) })
		if !usable || k.wholePrimary {
			break
		}
	}
	return usable
}
