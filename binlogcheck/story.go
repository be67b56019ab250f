package binlogcheck

import (
	"bytes"
	"context"

	"github.com/lockstep/lockstep/internal/binlog"
	"github.com/lockstep/lockstep/internal/spill"
)

// story follows one row through its changes.
type story struct {
	*shard
	key []byte
	era *era

	// rowState has the row as last left, if that is known.
	rowState
	known bool

	// live is what the scan found, and matched says that the row was like that
	// at some moment of the scan.
	live    binlog.Image
	matched bool
}

// sweepRows checks each row's story. The binlog must have been read to a place
// after the scan. Unless this is the last sweep, stories go on in the next.
func (s *shard) sweepRows(ctx context.Context, last bool) error {
	sorted := spill.NewGrouper(s.sortMemory)
	defer sorted.Close()
	s.adoptScans(last)
	s.reconcileRules()
	if err := s.newReplay(sorted).run(ctx); err != nil {
		return lastingUnless(ctx, err)
	}
	s.coverage.LiveRows = 0
	row := story{shard: s}
	for key, record := range sorted.All() {
		if !bytes.Equal(key, row.key) {
			if row.finish(last); ctx.Err() != nil {
				return ctx.Err()
			}
			row.start(key)
		}
		row.add(record)
	}
	row.finish(last)
	return lastingUnless(ctx, sorted.Err())
}

// lastingUnless marks a failure of a temporary file, after which no sweep could be trusted.
func lastingUnless(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	return lastingError{err}
}

func (r *story) start(key []byte) {
	f := spill.Fields(key)
	e := r.tables.eras[f.Uint()]
	*r = story{
		shard: r.shard, key: append(r.key[:0], key...), era: e,
		rowState: rowState{life: e.first, image: r.image[:0]}, known: e.whole, live: r.live[:0],
	}
}

func (r *story) add(record []byte) {
	switch f := spill.Fields(record[1:]); record[0] {
	case rowChanged:
		r.change(r.tables.readChange(f))
	case rowLive:
		r.live = append(r.live[:0], f...)
	case rowCarried, rowLost:
		row := r.tables.readState(f)
		row.image = append(r.image[:0], row.image...)
		r.rowState, r.known = row, record[0] == rowCarried
	}
}

func (r *story) finish(last bool) {
	if r.era == nil || r.era != r.era.table.era {
		return
	}
	r.compareLive()
	if last || r.last.at == 0 && r.known == r.era.whole {
		return
	}
	kind := rowLost
	if r.known {
		kind = rowCarried
	}
	r.scratch.record = r.appendTo(append(spill.AppendBytes(r.scratch.record[:0], r.key), kind))
	r.carried.Add(r.scratch.record)
}

func (r *story) change(c rowChange) {
	t, author := r.era.table, c.author
	checked := !r.era.void && t.written
	if checked && r.known && r.unexplained(compare(r.life, r.image, c.life, c.before), author.at) {
		r.report(r.violation(UnloggedChange, author.gtid, author.at, "a row of %s on shard %s changed between two entries of the binlog", c.life.Name, r.name),
			r.asLeft(), "the next change found "+describeRow(c.life.Table, c.before))
	}
	if checked && author.decided != 0 && author.decided < r.latest.decided {
		r.report(r.violation(WrongOrder, author.gtid, author.at,
			"shard %s changed a row of %s for group %s (at %s) and then for group %s, but the log decided them in the other order",
			r.name, c.life.Name, r.latest.gtid, r.place(r.latest.at), author.gtid),
			describeChange(binlog.Change{Table: c.life.Table, Before: c.before, After: c.after}))
	} else if author.decided != 0 {
		r.latest = author
	}
	// The scan's row comes before every change that it may have missed.
	if live := r.era.live; live != nil && !r.matched && author.at >= r.catalog.visible {
		r.matched = !compare(live, r.live, c.life, c.before).any
	}
	r.life, r.image, r.known, r.last = c.life, append(r.image[:0], c.after...), true, author
}

func (r *story) compareLive() {
	live := r.era.live
	if live == nil || !r.known {
		return
	}
	if r.coverage.LiveRows++; r.matched || !r.unexplained(compare(r.life, r.image, live, r.live), forever) {
		return
	}
	r.report(r.violation(UnloggedChange, r.last.gtid, r.last.at, "a row of %s on shard %s is not as the binlog left it", live.Name, r.name),
		r.asLeft(), "the table has "+describeRow(live.Table, r.live))
	r.known = false
}

// unexplained reports whether a difference that shows at a place is a violation. If it may not be, it is a limit.
func (r *story) unexplained(d difference, at binlog.Ordinal) bool {
	const differ = "rows of table %s are not as the binlog left them, which %s may explain"
	switch t, from := r.era.table, r.last.at; {
	case !d.any:
	case !d.sure:
		r.limit("what ALTER TABLE put in column %s of table %s does not follow from the binlog, and was not checked", d.guessed, t.name)
	case t.unseen.overlaps(from, at):
		r.limit(differ, t.name, t.unseen.reason)
	case !d.beyondCascades && t.cascaded.overlaps(from, at):
		r.limit(differ, t.name, t.cascaded.reason)
	default:
		return true
	}
	return false
}

func (r *story) asLeft() string {
	if r.last.at == 0 {
		return "the binlog has no such row since the table was empty"
	}
	return "the change at " + r.place(r.last.at) + " left " + describeRow(r.life.Table, r.image)
}

func (r *story) report(v Violation, rows ...string) {
	v.Rows = rows
	r.findings.add(v)
}

// difference is how two images of a row disagree.
type difference struct {
	any bool
	// sure is false if only guesses were wrong. guessed names a column with such a guess.
	sure    bool
	guessed string
	// beyondCascades says that a column differs that no foreign key changes.
	beyondCascades bool
}

// compare converts the image of the older life, and skips the cells that either does not know.
func compare(older *life, was binlog.Image, newer *life, is binlog.Image) (d difference) {
	if len(was) == 0 || len(is) == 0 {
		return difference{any: len(was) != len(is), sure: true}
	}
	if older == newer && bytes.Equal(was, is) {
		return d
	}
	if older.number > newer.number {
		older, was, newer, is = newer, is, older, was
	}
	row := newer.forecastRow(older, was)
	for i, cell := range is.Cells() {
		switch f := row[i]; {
		case f.State == binlog.Unknown || cell.State == binlog.Unknown:
		case f.State == cell.State && bytes.Equal(f.Text, cell.Text):
		case f.guess:
			d.any, d.guessed = true, newer.Columns[i].Name
		default:
			d.any, d.sure = true, true
			d.beyondCascades = d.beyondCascades || !newer.columns[i].refers
		}
	}
	return d
}
