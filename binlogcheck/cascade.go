package binlogcheck

import (
	"bytes"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/lockstep/lockstep/internal/binlog"
)

// link is a rule in a replay.
//
// InnoDB cascades below the binlog, so the replay does what InnoDB did: when a
// parent row goes or changes its key, it changes the children that the mirror
// has, and files those changes as if they had been logged. A server that does
// log them does so before the parent's change, and then no child is left to find.
type link struct {
	*rule
	// children has the hashes of the keys of the rows that refer to a value, or once did.
	children map[uint64][]uint64
	// collated says that some value is text that only its collation could compare.
	collated bool
}

func (p *replay) link(r *rule) {
	k, m := &link{rule: r, children: map[uint64][]uint64{}}, p.mirrors[r.child]
	if len(r.referenced) != len(r.columns) {
		r.child.cascaded.add(r.since, r.until, "a foreign key that does not name its parent's columns")
		return
	}
	m.links, p.links[r.parent] = append(m.links, k), append(p.links[r.parent], k)
	for hash, at := range m.rows {
		k.index(hash, p.state(at))
	}
}

// reference is the values of a foreign key's columns, in a child or a parent.
type reference []forecast

// reference reads columns as they are when the rule holds, though the image may be older than that.
func (k *link) reference(l *life, image binlog.Image, columns []*column) reference {
	values := make(reference, len(columns))
	for i, c := range columns {
		retypes := c.retypes
		if at := slices.Index(l.columns, c); at < 0 {
			values[i] = initial(c.added)
		} else {
			values[i], retypes = forecast{Cell: image.Cell(at), Type: l.Columns[at].Type}, retypes[l.retypes[at]:]
			// A collation pads and folds nothing that is binary.
			if l.Columns[at].Charset == binlog.Binary && len(retypes) == 0 {
				values[i].Kind = binlog.Other
			}
		}
		for _, r := range retypes {
			if r.at <= k.since {
				values[i] = values[i].as(r.as)
			}
		}
	}
	return values
}

func (v reference) has(state binlog.CellState) bool {
	return slices.ContainsFunc(v, func(f forecast) bool { return f.State == state && !f.guess })
}

func (v reference) unclear() bool {
	return v.has(binlog.Unknown) || slices.ContainsFunc(v, func(f forecast) bool { return f.guess })
}

func (v reference) equal(other reference) bool {
	return slices.EqualFunc(v, other, func(a, b forecast) bool { return a.State == b.State && bytes.Equal(a.Text, b.Text) })
}

// hash is the same for ASCII text that a collation may take as equal.
func (k *link) hash(v reference) uint64 {
	var folded binlog.Image
	for _, f := range v {
		if f.Kind.IsString() {
			k.collated = k.collated || len(f.Text) >= longCell || !isASCII(f.Text)
			f.Text = bytes.ToLower(bytes.TrimRight(f.Text, " "))
		}
		folded = folded.Append(f.Cell)
	}
	return xxhash.Sum64(folded)
}

func (k *link) index(key uint64, row rowState) {
	switch v := k.reference(row.life, row.image, k.columns); {
	case row.last.at >= k.until || v.has(binlog.Null):
	case v.unclear():
		k.child.cascaded.add(row.last.at, k.until, "a cascade to a row whose reference is not in the binlog")
	default:
		hash := k.hash(v)
		if list := k.children[hash]; len(list) == 0 || list[len(list)-1] != key {
			k.children[hash] = append(list, key)
		}
	}
}

// cascade passes a change on to the rows that refer to its row.
func (p *replay) cascade(c rowChange) {
	if len(c.before) == 0 || c.life.era.void {
		return
	}
	at := c.author.at
	for _, k := range p.links[c.life.era.table] {
		if at >= k.until {
			continue
		}
		old, action := k.reference(c.life, c.before, k.referenced), k.onDelete
		var now reference
		if len(c.after) > 0 {
			now, action = k.reference(c.life, c.after, k.referenced), k.onUpdate
		}
		switch {
		case action == binlog.Restrict || old.has(binlog.Null):
		case old.unclear() || now.unclear():
			k.child.cascaded.add(at, at, "a cascade from a row image that lacks columns")
		case !old.equal(now):
			if action == binlog.SetNull {
				now = make(reference, len(old))
			}
			p.changeChildren(k, c.author, old, now)
		}
	}
}

// changeChildren gives the rows that refer to old another reference, or deletes them if that is nil.
func (p *replay) changeChildren(k *link, author stamp, old, now reference) {
	m, hash, at := p.mirrors[k.child], k.hash(old), author.at
	const byCollation = "a cascade between strings that only their collation can compare"
	if k.collated {
		k.child.cascaded.add(at, at, byCollation)
	}
	if first := m.era.first; !m.era.whole || m.era.void || first != nil && len(first.key) == 0 {
		reason := "a cascade through rows of table " + k.child.name + " that the binlog does not have"
		k.child.hidden.add(at, at, reason)
		if now != nil && first != nil && slices.ContainsFunc(first.key, func(i int) bool { return slices.Contains(k.columns, first.columns[i]) }) {
			k.child.cascaded.add(at, at, reason)
		}
	}
	keys := k.children[hash]
	delete(k.children, hash)
	for _, key := range keys {
		place, ok := m.rows[key]
		if !ok {
			continue
		}
		row := p.state(place)
		switch v := k.reference(row.life, row.image, k.columns); {
		case v.equal(old):
			p.changeChild(k, m.era, rowChange{life: row.life, author: author, before: row.image}, now)
		case k.hash(v) == hash:
			k.child.cascaded.add(at, at, byCollation)
			k.index(key, row)
		}
	}
}

func (p *replay) changeChild(k *link, e *era, c rowChange, now reference) {
	if now != nil {
		replaced := 0
		for i, cell := range c.before.Cells() {
			if j := slices.Index(k.columns, c.life.columns[i]); j >= 0 {
				cell = now[j].Cell
				replaced++
			}
			c.after = c.after.Append(cell)
		}
		if replaced < len(now) {
			k.child.cascaded.add(c.author.at, c.author.at, "a cascade to a column that is younger than the row's last image")
			return
		}
	}
	p.file(e, c)
	p.cascade(c)
}
