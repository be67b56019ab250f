package binlogcheck

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/internal/binlog"
)

// Rows are followed across DDL by telling three things apart.
//
// A table keeps its identity when it is renamed, and so does each column.
// A life is one layout of a table's columns. An image is always stored in the
// life that it was logged in, and is converted only to be compared with a later one.
// An era is a stretch in which a key keeps naming the same row. TRUNCATE begins
// an empty one; a change of the key begins one that inherits the rows.

// table is a table under whatever name.
type table struct {
	name string
	// columns goes by today's names, in lower case.
	columns map[string]*column
	era     *era
	// swept is the era of the rows that the last sweep carried.
	swept *era
	// life is the latest. It is stale if DDL has come since.
	life  *life
	stale bool
	// logged is how the binlog last gave the table.
	logged *binlog.Table
	// alteredAt is where DDL last changed the table.
	alteredAt binlog.Ordinal
	// layout is nil unless the order of the columns is known.
	layout *layout
	// guessed has the eras whose columns were named from the catalog, as the binlog has no names.
	guessed []*era

	// written says that groups change the table. No others are checked.
	written bool
	dropped bool
	// passesOn says that the binlog gives the table a trigger, or a child that it cascades to.
	passesOn bool
	foreignKeys
	doubts
	scan *scan
}

type column struct {
	id int
	// added is nil unless the binlog adds the column.
	added   *binlog.ColumnSpec
	retypes []retype
	// refers says that the column is part of a foreign key that cascades.
	refers bool
}

// retype is a new definition of a column. It is nil if only the character set may have changed.
type retype struct {
	at binlog.Ordinal
	as *binlog.ColumnSpec
}

type era struct {
	number int
	table  *table
	since  binlog.Ordinal
	// first is the life that spells the keys. It is nil until there is one.
	first *life
	// whole says that the binlog accounts for every row, and inherits that it does if the era before did.
	whole, inherits bool
	// void says that the era's images cannot be trusted.
	void bool
	// live is the life in which the rows were scanned for this sweep, if they were.
	live *life
}

type life struct {
	*binlog.Table
	number int
	era    *era
	// columns has each one's identity, and retypes how many of its retypes came before this life.
	columns []*column
	retypes []int
	// key is Key in an order that moving columns does not change.
	key []int
	// described says that the life is from the catalog, and not from the binlog.
	described bool
	// sources has, for an earlier life, where it has each of these columns, or -1.
	sources map[*life][]int
}

type tables struct {
	byName map[string]*table
	lives  []*life
	eras   []*era
	// begun has the eras that have begun since the last sweep.
	begun []*era
	rules []*rule
	// columns counts the identities that were given out.
	columns int
	// written has the names under which groups changed tables.
	written     map[string]bool
	definitions map[string]*binlog.Definition
}

func newTables() tables {
	return tables{byName: map[string]*table{}, written: map[string]bool{}, definitions: map[string]*binlog.Definition{}}
}

func (s *shard) definition(ctx context.Context, table string) (d *binlog.Definition, err error) {
	if d = s.tables.definitions[table]; d == nil {
		d, err = s.host.Describe(ctx, table)
		s.tables.definitions[table] = d
	}
	return d, err
}

// named gives the table that has a name now. One that is new to the check may have any rows.
func (ts *tables) named(name string) *table {
	t := ts.byName[name]
	if t == nil {
		t = &table{name: name, columns: map[string]*column{}, written: ts.written[name]}
		t.era = &era{number: len(ts.eras), table: t}
		t.swept, ts.eras, ts.byName[name] = t.era, append(ts.eras, t.era), t
	}
	return t
}

func (ts *tables) beginEra(t *table, at binlog.Ordinal, whole bool) *era {
	t.era = &era{number: len(ts.eras), table: t, since: at, whole: whole}
	t.life, ts.eras, ts.begun = nil, append(ts.eras, t.era), append(ts.begun, t.era)
	return t.era
}

func (ts *tables) newColumn() *column {
	ts.columns++
	return &column{id: ts.columns}
}

func (ts *tables) column(t *table, name string) *column {
	name = strings.ToLower(name)
	if t.columns[name] == nil {
		t.columns[name] = ts.newColumn()
	}
	return t.columns[name]
}

// lifeOf gives the life of a commit's changes to a table, even long after the commit.
func (s *shard) lifeOf(c *commit, logged *binlog.Table) *life {
	l := c.lives[logged]
	if l != nil {
		return l
	}
	t := s.tables.named(logged.Name)
	if t.logged == logged && t.life != nil && !t.stale && !t.life.described {
		c.lives[logged] = t.life
		return t.life
	}
	named := t.layout.name(logged)
	t.logged = logged
	switch l = t.life; {
	case l == nil || t.stale || l.described:
		l = s.beginLife(t, named)
	case !l.SameShape(named):
		s.loseTrack(t, c.at, "has other columns, without DDL in the binlog,")
		t.layout = nil
		l = s.beginLife(t, logged)
	}
	c.lives[logged] = l
	return l
}

func (s *shard) beginLife(t *table, logged *binlog.Table) *life {
	ts := &s.tables
	l := &life{Table: logged, number: len(ts.lives), key: slices.Clone(logged.Key)}
	present := map[string]*column{}
	for i := range logged.Columns {
		c := ts.column(t, logged.Columns[i].Name)
		present[strings.ToLower(logged.Columns[i].Name)] = c
		l.columns, l.retypes = append(l.columns, c), append(l.retypes, len(c.retypes))
	}
	slices.SortFunc(l.key, func(a, b int) int { return cmp.Compare(l.columns[a].id, l.columns[b].id) })
	if first := t.era.first; first != nil && !l.keepsKeysOf(first) {
		ts.beginEra(t, t.alteredAt, false).inherits = len(first.key) > 0
	}
	if l.era = t.era; l.era.first == nil {
		l.era.first = l
	}
	if logged.Guessed && !slices.Contains(t.guessed, l.era) {
		t.guessed = append(t.guessed, l.era)
	}
	t.columns, t.life, t.stale, ts.lives = present, l, false, append(ts.lives, l)
	return l
}

// keepsKeysOf reports whether each row's key is spelt as in an earlier life.
func (l *life) keepsKeysOf(old *life) bool {
	return slices.EqualFunc(l.key, old.key, func(now, was int) bool {
		c, from := l.columns[now], &old.Columns[was]
		if c != old.columns[was] {
			return false
		}
		retypes := c.retypes[old.retypes[was]:l.retypes[now]]
		if len(retypes) > 0 && alphabet(from.Charset) != alphabet(l.Columns[now].Charset) {
			return false
		}
		return !slices.ContainsFunc(retypes, func(r retype) bool {
			return r.as != nil && (r.as.Kind != from.Kind || from.Kind != binlog.Integer && from.Kind != binlog.Text)
		})
	})
}

// use notes that a group changed the table.
func (s *shard) use(l *life) {
	if t := l.era.table; !t.written || len(l.key) == 0 {
		t.written, s.tables.written[l.Name] = true, true
		s.needKey(l)
	}
}

func (s *shard) needKey(l *life) {
	if len(l.key) == 0 {
		s.limit("table %s has no known primary key, so its rows were counted but not followed", l.Name)
	}
}
