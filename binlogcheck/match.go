package binlogcheck

import (
	"bytes"
	"math/big"
	"slices"
	"strconv"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/binlog"
	"github.com/lockstep/lockstep/internal/spill"
)

// matcher gives each expectation a change of its own. A binlog does not say
// which of a group's transactions made a change, so any that fits will do.
type matcher struct {
	wanted []*expectation
	// shapes has the ways in which the expectations pick rows.
	shapes []shape
	// buckets has, for each expectation, the changes that have its key.
	buckets []*bucket
	blind   bool
	key     []byte
}

type shape struct {
	table   string
	kind    ChangeKind
	columns []string
	byKey   map[string]*bucket
}

type bucket struct {
	changes []*candidate
	// free is the first change that may have no owner yet.
	free int
}

type candidate struct {
	binlog.Change
	// owner is the expectation that has the change, or -1. visited is one more
	// than the expectation on whose behalf it was last tried.
	owner, visited int
}

func newMatcher(wanted []*expectation, canonical func(string) string) *matcher {
	m := &matcher{wanted: wanted, buckets: make([]*bucket, len(wanted))}
	var columns []string
	for i, w := range wanted {
		columns, m.key = columns[:0], m.key[:0]
		for _, t := range w.terms {
			if t.role == roleKey {
				columns, m.key = append(columns, t.column), appendKey(m.key, cellText(t.value))
			}
		}
		byKey := m.shapeOf(canonical(w.table), w.kind, columns).byKey
		if m.buckets[i] = byKey[string(m.key)]; m.buckets[i] == nil {
			m.buckets[i] = &bucket{}
			byKey[string(m.key)] = m.buckets[i]
		}
	}
	return m
}

func (m *matcher) shapeOf(table string, kind ChangeKind, columns []string) shape {
	for _, s := range m.shapes {
		if s.table == table && s.kind == kind && slices.Equal(s.columns, columns) {
			return s
		}
	}
	m.shapes = append(m.shapes, shape{table, kind, slices.Clone(columns), map[string]*bucket{}})
	return m.shapes[len(m.shapes)-1]
}

func cellText(v events.Value) string {
	switch {
	case v.Kind != events.KindBool:
		return v.Text
	case v.Text == "true":
		return "1"
	}
	return "0"
}

// appendKey spells all equal numbers alike.
func appendKey(key []byte, text string) []byte {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return append(strconv.AppendInt(key, n, 10), 0)
	}
	if n := number(text); n != nil {
		return append(append(key, n.RatString()...), 0)
	}
	return spill.AppendBytes(key, text)
}

// subject is the image that a Change's key and values describe.
func subject(c binlog.Change) binlog.Image {
	if len(c.After) > 0 {
		return c.After
	}
	return c.Before
}

// offer keeps a change if some expectation has its key.
func (m *matcher) offer(change binlog.Change) {
	var c *candidate
	for _, s := range m.shapes {
		if s.table != change.Table.Name || s.kind != kindOf(change) {
			continue
		}
		m.key = m.key[:0]
		for _, column := range s.columns {
			m.key = appendKey(m.key, string(subject(change).Cell(change.Table.Column(column)).Text))
		}
		if b := s.byKey[string(m.key)]; b != nil {
			if c == nil {
				c = &candidate{binlog.Change{Table: change.Table, Before: bytes.Clone(change.Before), After: bytes.Clone(change.After)}, -1, 0}
			}
			b.changes = append(b.changes, c)
		}
	}
}

func (m *matcher) match(i int) bool { return m.assign(i, i+1) }

// assign takes a free change if one fits, or else one whose owner can do with another.
func (m *matcher) assign(i, search int) bool {
	b := m.buckets[i]
	for b.free < len(b.changes) && b.changes[b.free].owner >= 0 {
		b.free++
	}
	for _, c := range b.changes[b.free:] {
		if c.owner < 0 && m.fits(m.wanted[i], c.Change) {
			c.owner = i
			return true
		}
	}
	for _, c := range b.changes {
		if c.owner >= 0 && c.visited != search && m.fits(m.wanted[i], c.Change) {
			if c.visited = search; m.assign(c.owner, search) {
				c.owner = i
				return true
			}
		}
	}
	return false
}

// near gives the changes that have an expectation's key.
func (m *matcher) near(i int) (changes []binlog.Change) {
	for _, c := range m.buckets[i].changes {
		changes = append(changes, c.Change)
	}
	return changes
}

func (m *matcher) fits(w *expectation, c binlog.Change) bool {
	for _, t := range w.terms {
		i := c.Table.Column(t.column)
		if i < 0 {
			return false
		}
		cell := subject(c).Cell(i)
		switch {
		case cell.State == binlog.Unknown || t.role == roleAdd && c.Before.Cell(i).State == binlog.Unknown:
			m.blind = true
		case t.role == roleAdd && !addsUp(string(c.Before.Cell(i).Text), t.value.Text, string(cell.Text)),
			t.role != roleAdd && !holds(&c.Table.Columns[i], cell, t.value):
			return false
		}
	}
	return true
}

func holds(column *binlog.Column, cell binlog.Cell, v events.Value) bool {
	switch text := cellText(v); {
	case v.IsNull() || cell.State == binlog.Null:
		return v.IsNull() && cell.State == binlog.Null
	case string(cell.Text) == text:
		return true
	case column.IsJSON():
		want := canonicalJSON([]byte(text))
		return want.State == binlog.Known && bytes.Equal(want.Text, canonicalJSON(cell.Text).Text)
	default:
		return column.IsNumber() && addsUp("0", text, string(cell.Text))
	}
}

// addsUp reports whether a + b = sum, exactly.
func addsUp(a, b, sum string) bool {
	x, errX := strconv.ParseInt(a, 10, 62)
	y, errY := strconv.ParseInt(b, 10, 62)
	z, errZ := strconv.ParseInt(sum, 10, 64)
	if errX == nil && errY == nil && errZ == nil {
		return x+y == z
	}
	p, q, r := number(a), number(b), number(sum)
	return p != nil && q != nil && r != nil && new(big.Rat).Add(p, q).Cmp(r) == 0
}
