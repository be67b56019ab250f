package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/events/admit"
)

// change is what a statement may do to the rows of one table.
type change struct {
	inserts, updates, deletes bool
	// assigned has the columns that an update sets.
	assigned []string
}

func (c change) fires(event string) bool {
	return c.inserts && event == "INSERT" || c.updates && event == "UPDATE" || c.deletes && event == "DELETE"
}

// write follows a statement's writes. Its tables have been judged already.
func (j *judge) write(st *admit.Statement) error {
	w := st.Write
	if j.replayed && st != j.top {
		return unrepeatable("a write from stored code", "make it a statement of the intent")
	}
	if !j.top.MayWrite() {
		return errors.New("it writes, which a SELECT may do only through a function that it calls itself")
	}
	rows := j.rowsOf(w.Scan)
	for _, target := range w.Targets {
		c := change{
			inserts: st.Verb == admit.Insert || st.Verb == admit.Replace, deletes: st.Verb == admit.Delete || st.Verb == admit.Replace,
			assigned: rows.assigned(w.Sets, target, always),
		}
		c.updates = len(c.assigned) > 0
		o := j.use(kindRelation, w.Scan.Sources[target].Table.Name)
		var err error
		switch {
		case o.view != nil && j.replayed:
			err = unrepeatable(fmt.Sprintf("a write through view %q", o.name), "write to its table")
		case o.view != nil:
			c.updates = len(w.Sets) > 0
			err = within("view", o.name, j.writeView(o.view, c))
		case o.table != nil:
			err = j.writeTable(st, target, o.table, c)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// writeView takes a write through a view to reach any column of any of its tables.
func (j *judge) writeView(view *admit.Statement, c change) error {
	for _, name := range view.Tables {
		var err error
		if o := j.use(kindRelation, name.Name); o.view != nil {
			err = j.writeView(o.view, c)
		} else if t := o.table; t != nil {
			if c.updates {
				c.assigned = t.names()
			}
			if c.inserts {
				j.traits.GeneratesID = j.traits.GeneratesID || t.autoIncrement() != nil
				err = j.namedDefaults(t.names())
			}
			err = cmp.Or(err, j.triggers(t, c), j.cascade(t, c, new([]step)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (j *judge) writeTable(st *admit.Statement, target int, t *table, c change) error {
	var reached []step
	if err := cmp.Or(j.triggers(t, c), j.cascade(t, c, &reached)); err != nil {
		return err
	}
	if c.inserts {
		if err := j.insert(st, t); err != nil {
			return err
		}
	}
	if !j.replayed {
		return nil
	}
	j.noteIrreversible(t, c, reached)
	if len(t.parents) > 0 && (c.inserts || t.changesKey(c.assigned, false)) {
		return unrepeatable(fmt.Sprintf("the check of a foreign key from %q to schema %q", t.name, t.parents[0]), "drop that key")
	}
	selfReferent := slices.ContainsFunc(reached, func(s step) bool { return s.table == t.name })
	return j.writeOrder(st, target, t, selfReferent)
}

func (j *judge) triggers(t *table, c change) error {
	o := j.use(kindTriggers, t.name)
	if o.err != nil {
		return within("the triggers of", t.name, o.err)
	}
	for i := range o.triggers {
		trigger := &o.triggers[i]
		switch {
		case !c.fires(trigger.event) || j.fired[trigger]:
			continue
		case j.replayed:
			return unrepeatable(fmt.Sprintf("trigger %q of table %q", trigger.name, t.name), "drop it and do its work in the intent")
		case trigger.err != nil:
			return within("trigger", trigger.name, trigger.err)
		}
		j.fired[trigger] = true
		// It may clear NEW's id.
		j.traits.GeneratesID = j.traits.GeneratesID || c.inserts && t.autoIncrement() != nil
		if err := j.program(trigger.program); err != nil {
			return within("trigger", trigger.name, err)
		}
	}
	return nil
}

// step is a table that a foreign key leads to, with what happens to its rows.
type step struct {
	table            string
	deletes, updates bool
}

// cascade follows the foreign keys that refer to t, and adds each step to
// reached. Cascades fire no triggers.
func (j *judge) cascade(t *table, c change, reached *[]step) error {
	rekeys := t.changesKey(c.assigned, false) // A foreign key can refer only to an index.
	if !c.deletes && !rekeys {
		return nil
	}
	o := j.use(kindChildren, t.name)
	if o.err != nil {
		return within("the foreign keys that refer to", t.name, o.err)
	}
	for _, child := range o.children {
		s := step{
			table:   j.opts.NameCase.Fold(child.table),
			deletes: c.deletes && child.rules&deleteCascades != 0,
			updates: c.deletes && child.rules&deleteSetsNull != 0 || rekeys && child.rules&(updateCascades|updateSetsNull) != 0,
		}
		if err := j.follow(child.schema, s, reached); err != nil {
			return within("a foreign key that refers to", t.name, err)
		}
	}
	return nil
}

func (j *judge) follow(schema string, s step, reached *[]step) error {
	writes := s.deletes || s.updates
	if err := j.local("table", schema, s.table); err != nil && (writes || j.replayed) {
		return err
	}
	if slices.Contains(*reached, s) {
		return nil
	}
	if *reached = append(*reached, s); !writes {
		return nil
	}
	o := j.use(kindRelation, s.table)
	if o.table == nil {
		return within("table", s.table, o.err)
	}
	c := change{deletes: s.deletes}
	if s.updates {
		c.assigned = o.table.names()
	}
	return j.cascade(o.table, c, reached)
}
