package binlogcheck

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/internal/binlog"
)

// rule is a foreign key, over the stretch of the binlog in which it held.
//
// The binlog tells of the keys that were added or dropped in it, and the catalog
// of those that are there now. The two are put together just before a sweep.
type rule struct {
	name string
	// parent is nil if it is in another schema.
	child, parent       *table
	columns, referenced []*column
	onDelete, onUpdate  binlog.Action
	since, until        binlog.Ordinal
	// suspectAt is the first DDL that dropped a constraint that may have been this one.
	suspectAt binlog.Ordinal
}

// foreignKeys is what is known of a table as a child.
type foreignKeys struct {
	// rules has those that still hold, and allKnown says that there are no others.
	rules    []*rule
	allKnown bool
	// obscuredAt is the last DDL that may have added one unseen.
	obscuredAt binlog.Ordinal
}

func (r *rule) cascades() bool { return r.onDelete != binlog.Restrict || r.onUpdate != binlog.Restrict }

func (r *rule) sameAs(other *rule) bool {
	return r.parent == other.parent && r.onDelete == other.onDelete && r.onUpdate == other.onUpdate &&
		slices.Equal(r.columns, other.columns)
}

func (ts *tables) newRule(child *table, key binlog.ForeignKey, since binlog.Ordinal) *rule {
	r := &rule{name: key.Name, child: child, onDelete: key.OnDelete, onUpdate: key.OnUpdate, since: since, until: forever}
	for _, name := range key.Columns {
		r.columns = append(r.columns, ts.column(child, name))
	}
	if key.Parent != "" {
		r.parent = ts.named(key.Parent)
		for _, name := range key.Referenced {
			r.referenced = append(r.referenced, ts.column(r.parent, name))
		}
	}
	return r
}

func (ts *tables) addRule(r *rule) {
	r.child.rules = append(r.child.rules, r)
	if !r.cascades() {
		return
	}
	ts.rules = append(ts.rules, r)
	for _, c := range r.columns {
		c.refers = true
	}
	if r.parent == nil {
		r.child.cascaded.add(r.since, forever, "a cascade from another schema")
	} else {
		r.parent.passesOn = true
	}
}

func (s *shard) addRules(t *table, keys []binlog.ForeignKey, at binlog.Ordinal) {
	for _, key := range keys {
		s.tables.addRule(s.tables.newRule(t, key, at))
	}
}

func (s *shard) dropRule(t *table, name string, at binlog.Ordinal) {
	i := slices.IndexFunc(t.rules, func(r *rule) bool { return strings.EqualFold(r.name, name) })
	if i < 0 {
		s.mayDropRules(t, at)
		return
	}
	t.rules[i].until = at
	t.rules = slices.Delete(t.rules, i, i+1)
}

// mayDropRules takes DDL that may have dropped any of a table's keys. The catalog will tell which.
func (s *shard) mayDropRules(t *table, at binlog.Ordinal) {
	s.doubtUnknownRules(t, at)
	for _, r := range t.rules {
		if r.suspectAt != 0 && r.cascades() {
			t.cascaded.add(r.suspectAt, at, "a foreign key that was dropped by "+s.place(at))
		}
		r.suspectAt = cmp.Or(r.suspectAt, at)
	}
}

func (s *shard) dropAllRules(t *table, at binlog.Ordinal) {
	s.mayDropRules(t, at)
	for _, r := range t.rules {
		r.until = r.suspectAt
	}
	t.rules = nil
}

// doubtUnknownRules allows for a key that is older than the binlog, and is not in the catalog any more.
func (s *shard) doubtUnknownRules(t *table, at binlog.Ordinal) {
	if !t.allKnown {
		reason := "a foreign key that may have been dropped at " + s.place(at)
		t.unseen.add(0, at, reason)
		t.hidden.add(0, at, reason)
	}
}

// reconcileRules holds the rules from the binlog against those of the catalog.
func (s *shard) reconcileRules() {
	ts := &s.tables
	listed := map[*table][]*rule{}
	unsure := map[*table]bool{}
	for _, key := range s.catalog.keys {
		child := ts.byName[key.Child]
		if s.catalog.touched[key.Child] || s.catalog.touched[key.Parent] || len(key.Columns) == 0 {
			unsure[child] = true
			continue
		}
		child = ts.named(key.Child)
		listed[child] = append(listed[child], ts.newRule(child, key, child.obscuredAt))
	}
	for _, t := range ts.byName {
		if !unsure[t] && !s.catalog.touched[t.name] {
			ts.reconcile(t, listed[t])
		} else if !t.allKnown || slices.ContainsFunc(t.rules, func(r *rule) bool { return r.suspectAt != 0 }) {
			t.unseen.add(0, s.end.Ordinal(), "a foreign key that DDL kept the check from reading")
			t.hidden.join(t.unseen)
		}
	}
}

func (ts *tables) reconcile(t *table, listed []*rule) {
	// Of two that are alike, the older is the one that was dropped.
	for _, r := range slices.Backward(t.rules) {
		if i := slices.IndexFunc(listed, r.sameAs); i >= 0 {
			r.name, r.suspectAt = listed[i].name, 0
			// DDL need not name the parent's columns.
			r.referenced = listed[i].referenced
			listed = slices.Delete(listed, i, i+1)
		} else if r.suspectAt != 0 {
			r.until = r.suspectAt
		}
	}
	t.rules = slices.DeleteFunc(t.rules, func(r *rule) bool { return r.until != forever })
	for _, r := range listed {
		ts.addRule(r)
	}
	t.allKnown = true
}
