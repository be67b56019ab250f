package binlogcheck

import (
	"strings"

	"github.com/lockstep/lockstep/internal/binlog"
)

// redefine follows the statements that change tables other than row by row.
func (s *shard) redefine(c *commit) {
	if c.None() {
		return
	}
	clear(s.tables.definitions)
	if c.RulesDropped {
		s.rulesDroppedAt = c.at
	}
	for _, t := range s.tables.byName {
		if c.AllAltered {
			s.touch(t, c.at)
			s.obscure(t, c.at)
			s.voidGuesses(t, c.at)
			s.loseTrack(t, c.at, "may have been altered")
		} else if c.AsText {
			s.touch(t, c.at)
			s.loseTrack(t, c.at, "may have been changed by a statement that is not logged as rows")
		}
	}
	for _, d := range c.DDL {
		if !ownTable(d.Table) && !ownTable(d.RenamedTo) {
			s.define(d, c.at)
		}
	}
}

func (s *shard) define(d binlog.DDL, at binlog.Ordinal) {
	if old := s.tables.byName[d.Table]; old != nil && d.Verb == binlog.Create {
		s.drop(old, at)
	}
	// A table that comes from another schema has the empty name until it is renamed.
	t := s.tables.named(d.Table)
	if d.Verb == binlog.CreateTrigger {
		t.passesOn = true
		return
	}
	s.touch(t, at)
	switch d.Verb {
	case binlog.Create:
		s.tables.beginEra(t, at, true)
		t.allKnown, t.layout = !d.Opaque, new(layout).after(d)
		s.addRules(t, d.ForeignKeys, at)
	case binlog.Truncate:
		s.tables.beginEra(t, at, true)
	case binlog.Drop:
		s.drop(t, at)
	case binlog.Rename:
		s.rename(t, d.RenamedTo, at)
	case binlog.Alter:
		s.alter(t, d, at)
	}
}

// touch notes that what the catalog and a scan have said of the table is out of date.
func (s *shard) touch(t *table, at binlog.Ordinal) {
	t.stale, t.alteredAt = true, at
	s.catalog.touched[t.name] = true
	if t.scan != nil {
		t.scan.outdated = true
	}
}

func (s *shard) drop(t *table, at binlog.Ordinal) {
	s.voidGuesses(t, at)
	s.tables.beginEra(t, at, true)
	s.dropAllRules(t, at)
	t.dropped = true
	delete(s.tables.byName, t.name)
}

func (s *shard) rename(t *table, name string, at binlog.Ordinal) {
	s.voidGuesses(t, at)
	if name == "" {
		s.loseTrack(t, at, "was moved to another schema")
		t.hidden.add(at, forever, "a cascade from another schema")
		s.drop(t, at)
		return
	}
	if other := s.tables.byName[name]; other != nil {
		s.loseTrack(other, at, "was replaced")
		s.drop(other, at)
	}
	delete(s.tables.byName, t.name)
	t.name, t.written, s.tables.byName[name] = name, t.written || s.tables.written[name], t
	s.touch(t, at)
}

func (s *shard) alter(t *table, d binlog.DDL, at binlog.Ordinal) {
	if len(d.Columns) > 0 || d.Rekeyed || d.Recoded || d.Opaque {
		s.voidGuesses(t, at)
	}
	for _, name := range d.DroppedConstraints {
		s.dropRule(t, name, at)
	}
	s.alterColumns(t, d.Columns, at)
	t.layout = t.layout.after(d)
	if d.Recoded {
		for _, c := range t.columns {
			c.retypes = append(c.retypes, retype{at: at})
		}
	}
	s.addRules(t, d.ForeignKeys, at)
	if d.Opaque {
		s.obscure(t, at)
	}
}

// obscure takes DDL of which the check knows only that it concerns the table.
func (s *shard) obscure(t *table, at binlog.Ordinal) {
	reason := "the ALTER TABLE at " + s.place(at)
	t.unseen.add(at, at, reason)
	t.hidden.add(at, at, reason)
	s.mayDropRules(t, at)
	t.allKnown, t.obscuredAt, t.layout = false, at, nil
}

// alterColumns takes away all old names before it gives any new one, so two columns may swap theirs.
func (s *shard) alterColumns(t *table, changes []binlog.ColumnChange, at binlog.Ordinal) {
	named := map[string]*column{}
	for _, change := range changes {
		old, name := strings.ToLower(change.Old), strings.ToLower(change.New)
		if change.Optional && (old == "" && t.columns[name] != nil || old != "" && t.columns[old] == nil) {
			continue
		}
		var c *column
		if old == "" {
			c = s.tables.newColumn()
			c.added = change.As
		} else {
			c = s.tables.column(t, old)
			delete(t.columns, old)
		}
		if old != "" && change.As != nil {
			c.retypes = append(c.retypes, retype{at, change.As})
		}
		if name != "" {
			named[name] = c
		}
	}
	for name, c := range named {
		t.columns[name] = c
	}
}

// loseTrack gives up the table's rows so far.
func (s *shard) loseTrack(t *table, at binlog.Ordinal, reason string) {
	if t.written {
		s.limit("table %s %s at %s: its rows were not followed across that", t.name, reason, s.place(at))
	}
	t.hidden.add(at, at, "a cascade from table "+t.name)
	s.tables.beginEra(t, at, false)
}

// voidGuesses distrusts the images that were read by a definition that may be from after this DDL.
func (s *shard) voidGuesses(t *table, at binlog.Ordinal) {
	if len(t.guessed) == 0 {
		return
	}
	for _, e := range t.guessed {
		e.void = true
	}
	t.guessed = nil
	if t.written {
		s.limit("table %s was altered at %s, and without binlog_row_metadata=FULL its rows from before were not checked",
			t.name, s.place(at))
	}
	t.hidden.add(0, at, "a cascade from table "+t.name)
	s.tables.beginEra(t, at, false)
}
