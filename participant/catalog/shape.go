package catalog

import (
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/participant/fuse"
)

// Shape says what a statement that Admit has passed can touch, and how it fuses.
func (v *View) Shape(st *admit.Statement) *fuse.Shape { return v.verdicts[st].shape }

// shapeOf sums up a statement that has been followed through all that it reaches.
func (j *judge) shapeOf(st *admit.Statement) *fuse.Shape {
	var reach fuse.Reach
	direct := len(j.fired) == 0 && len(j.seen) == 0 && !j.traits.SeesLastInsertID
	for _, o := range j.uses {
		reach.Writes = reach.Writes || o.isOfWrite()
		direct = direct && len(o.children) == 0
		if o.table != nil {
			reach.Tables, reach.Parents = append(reach.Tables, o.name), append(reach.Parents, o.table.refers...)
		}
	}
	if st.Point == nil || !direct || len(j.tables) != 1 || !j.isRowLocal(st, j.tables[0]) {
		return fuse.NewShape(st, reach, nil)
	}
	return fuse.NewShape(st, reach, j.tables[0].target(st))
}

// isRowLocal reports whether the table lets the statement treat each row by itself.
func (j *judge) isRowLocal(st *admit.Statement, t *table) bool {
	isVolatile := func(call string) bool { return admit.Volatile(call) || call == "rand" }
	if t.versioned || slices.ContainsFunc(t.columns, func(c *column) bool { return slices.ContainsFunc(c.defaultCalls, isVolatile) }) {
		return false
	}
	if st.Verb == admit.Insert {
		// Outside strict mode, a bad value may fail one row and only warn in several, or become another key.
		return (slices.Contains(j.modes, "STRICT_TRANS_TABLES") || slices.Contains(j.modes, "STRICT_ALL_TABLES")) &&
			!slices.ContainsFunc(t.refers, func(parent string) bool { return strings.EqualFold(parent, t.name) })
	}
	assigned := assignedBy(st)
	return !t.changesKey(assigned, true) && !slices.ContainsFunc(assigned, func(name string) bool { return t.column(name) == nil })
}

func assignedBy(st *admit.Statement) (names []string) {
	for _, set := range st.Point.Sets {
		names = append(names, set.Name)
	}
	return names
}

func (t *table) target(st *admit.Statement) *fuse.Target {
	target := &fuse.Target{
		Types: map[string]fuse.Type{}, Visible: t.visible(),
		ChecksParents: st.Verb == admit.Insert || st.Verb == admit.Delete || t.changesKey(assignedBy(st), false),
	}
	for _, c := range t.columns {
		if target.Types[c.name] = c.fuseType(); c.autoIncrement {
			target.AutoIncrement = c.name
		}
	}
	for _, k := range t.keys {
		if k.wholePrimary && !k.computed {
			target.Key = k.columns
		} else if k.unique {
			target.OtherUniqueKeys = true
		}
	}
	for _, c := range t.columns {
		// Other may be large, and so is the last choice.
		if !c.generated && !slices.Contains(target.Key, c.name) && (target.Payload == "" || target.Types[target.Payload] == fuse.Other) {
			target.Payload = c.name
		}
	}
	return target
}

// plainCollation matches the collations, and the defaults of the character
// sets, under which ASCII letters differ unless only in case, and none is ignored.
var plainCollation = regexp.MustCompile(`^(utf8|utf8mb3|utf8mb4|latin1|ascii)` +
	`(_(0900_|nopad_)?bin|_(general|unicode|unicode_520)(_nopad)?_ci|_(0900|uca1400)_(ai_ci|as_ci|as_cs))?$|^latin1_swedish_ci$`)

func (c *column) fuseType() fuse.Type {
	switch c.dataType {
	case "tinyint", "smallint", "mediumint", "int", "bigint":
		return fuse.Integer
	case "decimal":
		return fuse.Decimal
	case "binary", "varbinary":
		return fuse.Bytes
	case "char", "varchar":
		if plainCollation.MatchString(c.collation) {
			return fuse.Text
		}
	}
	return fuse.Other
}
