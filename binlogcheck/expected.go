package binlogcheck

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/binlog"
	"github.com/lockstep/lockstep/internal/spill"
)

// role is the part of a Change that a term comes from.
type role uint8

const (
	roleKey role = iota
	roleValue
	roleAdd
)

// term is what a Change says of one column.
type term struct {
	role   role
	column string
	value  events.Value
}

// expectation is a Change that is looked for in a group's commit.
type expectation struct {
	id           string
	line, intent int
	table        string
	kind         ChangeKind
	// terms has those of the key first, by name.
	terms []term
}

// appendTo packs the shard's name, and the rest as one field.
func (c *Change) appendTo(record []byte) []byte {
	var termSpace [8]term
	terms := termSpace[:0]
	for r, columns := range [...]Columns{roleKey: c.Key, roleValue: c.Values, roleAdd: c.Add} {
		for name, value := range columns {
			terms = append(terms, term{role(r), name, value})
		}
	}
	slices.SortFunc(terms, func(a, b term) int { return cmp.Or(cmp.Compare(a.role, b.role), cmp.Compare(a.column, b.column)) })
	var space [128]byte
	body := spill.AppendBytes(spill.AppendBytes(space[:0], c.Table), c.Kind)
	for _, t := range terms {
		body = spill.AppendBytes(spill.AppendBytes(append(body, byte(t.role), byte(t.value.Kind)), t.column), t.value.Text)
	}
	return spill.AppendBytes(spill.AppendBytes(record, c.Shard), body)
}

func readExpectation(f spill.Fields) *expectation {
	e := &expectation{id: f.Text(), line: int(f.Uint()), intent: int(f.Uint()), table: f.Text(), kind: ChangeKind(f.Text())}
	for len(f) > 0 {
		r, kind := role(f.Uint()), events.Kind(f.Uint())
		e.terms = append(e.terms, term{r, f.Text(), events.Value{Kind: kind, Text: f.Text()}})
	}
	return e
}

// each yields the shard and the packed rest of each change.
func (c claim) each() iter.Seq2[[]byte, []byte] {
	return func(yield func(shard, body []byte) bool) {
		for f := spill.Fields(c.changes); len(f) > 0; {
			if !yield(f.Bytes(), f.Bytes()) {
				return
			}
		}
	}
}

func (c claim) changesShard(name string) bool {
	for shard := range c.each() {
		if string(shard) == name {
			return true
		}
	}
	return false
}

// seek files the changes of the first answer that has any, if the transaction committed.
func (x *ids) seek(id []byte, c claim, e *ending) {
	if e.code != "" || e.sought || len(c.changes) == 0 {
		return
	}
	e.sought = true
	var key [80]byte
	for shard, body := range c.each() {
		x.record = append(spill.AppendUint(spill.AppendUint(spill.AppendBytes(x.record[:0], id), c.line), e.intent), body...)
		x.expected.Add(append(spill.AppendUint(key[:0], e.gtid), shard...), x.record)
	}
}

// keep stores a group's changes, if a history may ask for them.
func (s *shard) keep(c *commit) span {
	if !s.keepRows {
		return span{}
	}
	// An empty record first, so that a span that was kept is never the zero one.
	s.kept.Add(nil)
	from := s.kept.Size()
	for change := range c.Changes() {
		if !ownTable(change.Table.Name) {
			record := spill.AppendUint(s.scratch.record[:0], s.lifeOf(c, change.Table).number)
			s.scratch.record = spill.AppendBytes(spill.AppendBytes(record, change.Before), change.After)
			s.kept.Add(s.scratch.record)
		}
	}
	return span{from, s.kept.Size()}
}

func (s *shard) keptChanges(rows span) iter.Seq2[*life, binlog.Change] {
	return func(yield func(*life, binlog.Change) bool) {
		for record := range s.kept.Between(rows.From, rows.To) {
			f := spill.Fields(record)
			l := s.tables.lives[f.Uint()]
			if !yield(l, binlog.Change{Table: l.Table, Before: f.Bytes(), After: f.Bytes()}) {
				return
			}
		}
	}
}

// findExpected looks for the history's changes, a group and shard at a time.
func (x *ids) findExpected(ctx context.Context, shards []*shard) error {
	var current []byte
	var wanted []*expectation
	finish := func() {
		if f := spill.Fields(current); len(wanted) > 0 {
			gtid := events.Position(f.Uint())
			s := shards[slices.IndexFunc(shards, func(s *shard) bool { return s.name == string(f) })]
			x.history.Changes += s.findChanges(gtid, wanted)
		}
	}
	for key, record := range x.expected.All() {
		if !bytes.Equal(key, current) {
			if finish(); ctx.Err() != nil {
				return ctx.Err()
			}
			current, wanted = append(current[:0], key...), wanted[:0]
		}
		wanted = append(wanted, readExpectation(record))
	}
	finish()
	return nil
}

// findChanges says how many it could look for: none in a commit that is in flight, lost or purged.
func (s *shard) findChanges(gtid events.Position, wanted []*expectation) int {
	e, _ := s.entry(gtid)
	if e.Wrote && e.Rows == (span{}) {
		return 0
	}
	slices.SortFunc(wanted, func(a, b *expectation) int { return a.intent - b.intent })
	m := newMatcher(wanted, s.host.Canonical)
	for l, change := range s.keptChanges(e.Rows) {
		if l.era.void {
			return 0
		}
		m.offer(change)
	}
	for i, w := range wanted {
		if !m.match(i) {
			s.wrongRow(gtid, e, w, m.near(i))
		}
	}
	if m.blind {
		s.limit("the history names columns whose values the binlog does not have")
	}
	return len(wanted)
}

func (s *shard) wrongRow(gtid events.Position, e entry, w *expectation, near []binlog.Change) {
	v := Violation{
		Kind: WrongRow, Shard: s.name, GTID: gtid, Transactions: []string{w.id}, Rows: []string{"expected: " + w.String()},
		Message: fmt.Sprintf("line %d of the history expects a change of %s that group %s did not make on shard %s", w.line, w.id, gtid, s.name),
	}
	if e.Seen != 0 {
		v.Binlog = s.place(e.Seen)
	}
	if len(near) == 0 {
		for _, change := range s.keptChanges(e.Rows) {
			if v.Rows = append(v.Rows, "the group "+describeChange(change)); len(v.Rows) > maxShown {
				break
			}
		}
	}
	for _, change := range near[:min(len(near), maxShown)] {
		v.Rows = append(v.Rows, "the group "+describeChange(change))
	}
	s.findings.add(v)
}
