package binlogcheck

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/lockstep/lockstep/internal/binlog"
	"github.com/lockstep/lockstep/internal/spill"
)

// The kinds of record that are sorted by row.
const (
	rowChanged byte = iota
	rowLive
	// rowCarried is a row's story so far, from the last sweep or the last era.
	rowCarried
	// rowLost is the same for a row whose image is not known.
	rowLost
)

// replay files the journal by row.
//
// Most changes go straight to the sort. Two things need a table's rows as they
// were at some point of the binlog: a cascade, which is worked out from the
// parent's change, and a new key, under which each row must be filed again. So
// for those tables alone, the replay keeps a mirror of the rows that it knows.
// It runs in a sweep, since only then is it known which tables they are.
type replay struct {
	*shard
	sorted  *spill.Grouper
	mirrors map[*table]*mirror
	// states holds the mirrors' rows.
	states spill.Buffer
	// eras and rules are those that have yet to begin, in order.
	eras  []*era
	rules []*rule
	// links has the rules that have begun, by parent.
	links map[*table][]*link

	oldKey, newKey, record []byte
}

// mirror finds a table's rows by the hash of their key.
type mirror struct {
	era  *era
	rows map[uint64]span
	// links has the table's own foreign keys.
	links []*link
}

func (s *shard) newReplay(sorted *spill.Grouper) *replay {
	ts := &s.tables
	p := &replay{shard: s, sorted: sorted, mirrors: map[*table]*mirror{}, links: map[*table][]*link{}}
	p.eras, ts.begun = ts.begun, nil
	slices.SortStableFunc(p.eras, func(a, b *era) int { return cmp.Compare(a.since, b.since) })
	p.rules = slices.DeleteFunc(slices.Clone(ts.rules), func(r *rule) bool { return r.parent == nil })
	slices.SortStableFunc(p.rules, func(a, b *rule) int { return cmp.Compare(a.since, b.since) })
	watch := func(t *table) { p.mirrors[t] = &mirror{era: t.swept, rows: map[uint64]span{}} }
	for _, e := range p.eras {
		if e.inherits {
			watch(e.table)
		}
	}
	for _, r := range p.rules {
		watch(r.child)
	}
	return p
}

func (p *replay) run(ctx context.Context) error {
	defer p.states.Close()
	p.fileCarried()
	p.fileLive()
	for record := range p.journal.All() {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		c := p.tables.readChange(record[1:])
		p.advance(c.author.at)
		p.file(c.life.era, c)
		if record[0] == keysChecked {
			p.cascade(c)
		}
	}
	p.advance(forever)
	spreadDoubts(p.tables.rules)
	p.tables.rules = slices.DeleteFunc(p.tables.rules, func(r *rule) bool { return r.until != forever })
	p.journal.Close()
	p.carried.Close()
	return p.states.Err()
}

func (p *replay) fileCarried() {
	for record := range p.carried.All() {
		f := spill.Fields(record)
		key := f.Bytes()
		p.sorted.Add(key, f)
		if len(p.mirrors) > 0 && f[0] == rowCarried {
			row := p.tables.readState(f[1:])
			p.remember(p.mirrors[row.life.era.table], key, row)
		}
	}
}

func (p *replay) fileLive() {
	for _, t := range p.tables.byName {
		l := t.era.live
		if l == nil {
			continue
		}
		for image := range p.catalog.rows.Between(t.scan.rows.From, t.scan.rows.To) {
			var keyed bool
			if p.newKey, keyed = t.era.keyOf(p.newKey, l, image); !keyed {
				p.limit("the live rows of table %s were not compared, as its key has a type that cannot be", t.name)
				t.era.live = nil
				break
			}
			p.record = append(append(p.record[:0], rowLive), image...)
			p.sorted.Add(p.newKey, p.record)
		}
	}
}

// advance carries out the DDL up to a place.
func (p *replay) advance(to binlog.Ordinal) {
	for len(p.eras) > 0 && p.eras[0].since <= to {
		p.beginEra(p.eras[0])
		p.eras = p.eras[1:]
	}
	for len(p.rules) > 0 && p.rules[0].since <= to {
		p.link(p.rules[0])
		p.rules = p.rules[1:]
	}
}

func (p *replay) beginEra(e *era) {
	e.table.swept = e
	m := p.mirrors[e.table]
	if m == nil {
		return
	}
	old, rows := m.era, m.rows
	m.era, m.rows = e, map[uint64]span{}
	if !e.inherits || old.void {
		return
	}
	e.whole = old.whole
	for _, at := range rows {
		row := p.state(at)
		var keyed bool
		if p.newKey, keyed = e.keyOf(p.newKey, row.life, row.image); !keyed || len(e.first.key) == 0 {
			if e.whole = false; e.table.written {
				p.limit("table %s got a key at %s that does not follow from its rows, so they were not followed across that",
					e.table.name, p.place(e.since))
			}
			continue
		}
		p.record = row.appendTo(append(p.record[:0], rowCarried))
		p.sorted.Add(p.newKey, p.record)
		p.remember(m, p.newKey, row)
	}
}

// file sorts a change under its row in an era. A change of the key is a delete and an insert.
func (p *replay) file(e *era, c rowChange) {
	if e.void || len(e.first.key) == 0 {
		return
	}
	var oldKnown, newKnown bool
	p.oldKey, oldKnown = e.keyOf(p.oldKey, c.life, c.before)
	p.newKey, newKnown = e.keyOf(p.newKey, c.life, c.after)
	switch t := e.table; {
	case !oldKnown || !newKnown:
		t.unseen.add(c.author.at, c.author.at, "a row image without its key")
		t.hidden.join(t.unseen)
		if t.written {
			p.limit("table %s has row images without their key, which were not followed", t.name)
		}
	case bytes.Equal(p.oldKey, p.newKey):
		p.fileUnder(p.oldKey, c)
	default:
		p.fileUnder(p.oldKey, rowChange{c.life, c.author, c.before, nil})
		p.fileUnder(p.newKey, rowChange{c.life, c.author, nil, c.after})
	}
}

func (p *replay) fileUnder(key []byte, c rowChange) {
	if len(c.before)+len(c.after) == 0 {
		return
	}
	p.record = c.appendTo(append(p.record[:0], rowChanged))
	p.sorted.Add(key, p.record)
	m := p.mirrors[c.life.era.table]
	if m == nil {
		return
	}
	row := rowState{life: c.life, image: c.after, last: c.author, latest: c.author}
	if at, ok := m.rows[xxhash.Sum64(key)]; ok && c.author.decided == 0 {
		row.latest = p.state(at).latest
	}
	p.remember(m, key, row)
}

func (p *replay) remember(m *mirror, key []byte, row rowState) {
	if m == nil {
		return
	}
	hash := xxhash.Sum64(key)
	if len(row.image) == 0 {
		delete(m.rows, hash)
		return
	}
	from := p.states.Size()
	p.record = row.appendTo(p.record[:0])
	p.states.Add(p.record)
	m.rows[hash] = span{from, p.states.Size()}
	for _, k := range m.links {
		k.index(hash, row)
	}
}

// state reads a row of a mirror. After a failure of the file, which run reports, it gives no row.
func (p *replay) state(at span) rowState {
	for record := range p.states.Between(at.From, at.To) {
		return p.tables.readState(bytes.Clone(record))
	}
	return rowState{life: p.tables.lives[0]}
}
