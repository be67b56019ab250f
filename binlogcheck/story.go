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
	key  []byte
	life *life

	// image is the row as last left it, if that is known. It is empty for no row.
	image binlog.Image
	known bool
	last  stamp
	// latest is the change by the group with the latest decision so far.
	latest stamp

	// live is what the scan found, and matched says that the row was like that
	// at some moment of the scan.
	live    binlog.Image
	matched bool
}

// sweepRows checks each row's story. caughtUp says that the binlog was read to
// a place after the scan. Unless this is the last sweep, stories go on in the next.
func (s *shard) sweepRows(ctx context.Context, caughtUp, last bool) error {
	sorted, next := s.rows, spill.NewGrouper(s.sortMemory)
	defer func() {
		for _, l := range s.tables.lives {
			l.scanned = false
		}
	}()
	if caughtUp {
		s.coverage.LiveRows = 0
	}
	row := story{shard: s}
	finish := func() {
		if row.life == nil {
			return
		}
		if caughtUp {
			row.compareLive()
		}
		if !last && !row.life.ended {
			next.Add(row.key, row.carry())
		}
	}
	for key, record := range sorted.All() {
		if !bytes.Equal(key, row.key) {
			if finish(); ctx.Err() != nil {
				next.Close()
				return ctx.Err()
			}
			row.start(key)
		}
		row.add(record)
	}
	finish()
	if err := sorted.Err(); err != nil {
		next.Close()
		return err
	}
	sorted.Close()
	s.rows = next
	return nil
}

func (r *story) start(key []byte) {
	f := spill.Fields(key)
	l := r.tables.lives[f.Uint()]
	*r = story{shard: r.shard, key: append(r.key[:0], key...), life: l, image: r.image[:0], known: l.whole, live: r.live[:0]}
}

func (r *story) add(record []byte) {
	switch f := spill.Fields(record[1:]); record[0] {
	case rowChanged:
		author, before := readStamp(&f), f.Bytes()
		r.change(author, before, binlog.Image(f))
	case rowLive:
		r.live = append(r.live[:0], f...)
	case rowCarried:
		r.last, r.latest, r.known = readStamp(&f), readStamp(&f), f.Uint() == 1
		r.image = append(r.image[:0], f...)
	}
}

func (r *story) carry() []byte {
	record := r.latest.appendTo(r.last.appendTo(append(r.scratch.record[:0], rowCarried)))
	var known byte
	if r.known {
		known = 1
	}
	r.scratch.record = append(append(record, known), r.image...)
	return r.scratch.record
}

func (r *story) checked() bool { return !r.life.void && r.tables.written[r.life.Name] }

func (r *story) change(author stamp, before, after binlog.Image) {
	if r.known && !same(r.image, before) && r.checked() && r.life.gapless() {
		r.report(r.violation(UnloggedChange, author.gtid, author.at, "a row of %s on shard %s changed between two entries of the binlog", r.life.Name, r.name),
			r.asLeft(), "the next change found "+describeRow(r.life.Table, before))
	}
	if author.decided != 0 && author.decided < r.latest.decided && r.checked() {
		r.report(r.violation(WrongOrder, author.gtid, author.at,
			"shard %s changed a row of %s for group %s (at %s) and then for group %s, but the log decided them in the other order",
			r.name, r.life.Name, r.latest.gtid, r.place(r.latest.at), author.gtid),
			describeChange(binlog.Change{Table: r.life.Table, Before: before, After: after}))
	} else if author.decided != 0 {
		r.latest = author
	}
	// The scan's row comes before every change that it may have missed.
	r.matched = r.matched || author.at >= r.visible && same(r.live, before)
	r.image, r.known, r.last = append(r.image[:0], after...), true, author
}

func (r *story) compareLive() {
	if !r.life.scanned || r.life.ended || !r.known {
		return
	}
	if r.coverage.LiveRows++; r.matched || same(r.live, r.image) {
		return
	}
	r.report(r.violation(UnloggedChange, r.last.gtid, r.last.at, "a row of %s on shard %s is not as the binlog left it", r.life.Name, r.name),
		r.asLeft(), "the table has "+describeRow(r.life.Table, r.live))
	r.known = false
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

// same compares two images, but for the cells that either does not know.
func same(a, b binlog.Image) bool {
	if bytes.Equal(a, b) {
		return true
	}
	for len(a) > 0 && len(b) > 0 {
		var x, y binlog.Cell
		x, a = a.Cut()
		y, b = b.Cut()
		if x.State != binlog.Unknown && y.State != binlog.Unknown && (x.State != y.State || !bytes.Equal(x.Text, y.Text)) {
			return false
		}
	}
	return len(a) == len(b)
}
