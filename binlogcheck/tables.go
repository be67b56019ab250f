package binlogcheck

import (
	"context"
	"slices"

	"github.com/lockstep/lockstep/internal/binlog"
)

// life is a stretch of the binlog over which a table's rows can be followed.
type life struct {
	*binlog.Table
	number int
	// whole says that the table was empty when the stretch began.
	whole bool
	// ended says that the live table is no longer this one, and void that even
	// the stretch cannot be trusted.
	ended, void bool
	// lax says that changes may be missing from the stretch for a good reason.
	lax     bool
	scanned bool
	// used says that a group changed the table in this stretch.
	used bool
}

type tables struct {
	lives   []*life
	current map[string]*life
	// emptied has the tables that are known to be empty, and have no life yet.
	emptied map[string]bool
	// written has the tables that groups changed. No others are checked.
	written     map[string]bool
	definitions map[string]*binlog.Definition
}

func newTables() tables {
	return tables{
		current: map[string]*life{}, emptied: map[string]bool{}, written: map[string]bool{},
		definitions: map[string]*binlog.Definition{},
	}
}

func (s *shard) definition(ctx context.Context, table string) (d *binlog.Definition, err error) {
	if d = s.tables.definitions[table]; d == nil {
		d, err = s.host.Describe(ctx, table)
		s.tables.definitions[table] = d
	}
	return d, err
}

// redefine follows the statements that change tables other than row by row.
func (s *shard) redefine(c *commit) {
	if c.None() {
		return
	}
	clear(s.tables.definitions)
	for name, l := range s.tables.current {
		switch {
		case c.AllAltered || slices.Contains(c.Altered, name):
			l.void = l.void || l.Guessed
			s.endLife(l, c.at, "may have been altered")
		case c.AsText:
			s.endLife(l, c.at, "may have been changed by a statement that is not logged as rows")
		case slices.Contains(c.Emptied, name):
			s.endLife(l, c.at, "was emptied")
		case c.RulesDropped:
			// A cascade that is gone now may have changed its rows unseen.
			l.lax = true
			s.endLife(l, c.at, "may have lost a trigger or foreign key")
		}
	}
	if c.AllAltered || c.AsText {
		clear(s.tables.emptied)
	}
	for _, name := range c.Altered {
		delete(s.tables.emptied, name)
	}
	for _, name := range c.Emptied {
		s.tables.emptied[name] = true
	}
}

func (s *shard) endLife(l *life, at binlog.Ordinal, reason string) {
	l.ended = true
	delete(s.tables.current, l.Name)
	switch {
	case l.used && l.void:
		s.limit("table %s %s at %s, and without binlog_row_metadata=FULL its rows from before were not checked", l.Name, reason, s.place(at))
	case l.used:
		s.limit("table %s %s at %s: its rows were not followed across that", l.Name, reason, s.place(at))
	}
}

func (s *shard) lifeOf(t *binlog.Table, at binlog.Ordinal) *life {
	l := s.tables.current[t.Name]
	if l != nil && l.SameShape(t) {
		return l
	}
	if l != nil {
		s.endLife(l, at, "has other columns")
	}
	l = &life{Table: t, number: len(s.tables.lives), whole: s.tables.emptied[t.Name]}
	delete(s.tables.emptied, t.Name)
	s.tables.lives, s.tables.current[t.Name] = append(s.tables.lives, l), l
	return l
}

// use notes that a group changed the table, and what cannot be checked of it.
func (s *shard) use(l *life) {
	if l.used {
		return
	}
	l.used, s.tables.written[l.Name] = true, true
	if len(l.Key) == 0 {
		s.limit("table %s has no known primary key, so its rows were counted but not followed", l.Name)
	}
	if l.Current.Cascades {
		s.limit("changes to table %s cascade to rows that no vote counts, and that a binlog need not show", l.Name)
	}
	if l.Current.Cascaded {
		s.limit("cascades change table %s, which a binlog need not show, so only the order of its changes was checked", l.Name)
	}
}

// gapless reports whether the binlog should show every change to the table.
func (l *life) gapless() bool { return !l.Current.Cascaded && !l.lax }
