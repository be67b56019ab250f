package binlogcheck

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"encoding/json/jsontext"
	"github.com/cespare/xxhash/v2"
	"github.com/go-sql-driver/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/binlog"
	"github.com/lockstep/lockstep/internal/spill"
)

// stamp says who made a change. gtid is zero for an outside write, and decided
// for anything but a commit that the log calls for.
type stamp struct {
	at            binlog.Ordinal
	gtid, decided events.Position
}

func (st stamp) appendTo(record []byte) []byte {
	return spill.AppendUint(spill.AppendUint(spill.AppendUint(record, st.at), st.gtid), st.decided)
}

func readStamp(f *spill.Fields) stamp {
	return stamp{binlog.Ordinal(f.Uint()), events.Position(f.Uint()), events.Position(f.Uint())}
}

// The kinds of record that are sorted by row.
const (
	rowChanged byte = iota
	rowLive
	// rowCarried is a row's story so far, from the last sweep.
	rowCarried
)

type scratch struct {
	before, after     binlog.Image
	oldKey, newKey    []byte
	record, cellBytes []byte
}

// setAside files a commit's changes by row, for the next sweep.
func (s *shard) setAside(c *commit, author stamp) {
	if c.rows == 0 {
		return
	}
	w := &s.scratch
	for change := range c.Changes() {
		if ownTable(change.Table.Name) {
			continue
		}
		l := s.lifeOf(change.Table, c.at)
		if author.gtid != 0 {
			s.use(l)
		}
		if len(l.Key) == 0 {
			continue
		}
		w.before, w.after = w.abridge(w.before, l, change.Before), w.abridge(w.after, l, change.After)
		var oldKnown, newKnown bool
		w.oldKey, oldKnown = l.key(w.oldKey, w.before)
		w.newKey, newKnown = l.key(w.newKey, w.after)
		switch {
		case !oldKnown || !newKnown:
			s.endLife(l, c.at, "has a row image without its key")
		case bytes.Equal(w.oldKey, w.newKey):
			s.file(w.oldKey, author, w.before, w.after)
		default:
			s.file(w.oldKey, author, w.before, nil)
			s.file(w.newKey, author, nil, w.after)
		}
	}
}

func (s *shard) file(key []byte, author stamp, before, after binlog.Image) {
	if len(before)+len(after) > 0 {
		record := author.appendTo(append(s.scratch.record[:0], rowChanged))
		s.scratch.record = append(spill.AppendBytes(record, before), after...)
		s.rows.Add(key, s.scratch.record)
	}
}

// key names a row of this life, and reports whether the image allows that.
func (l *life) key(into []byte, image binlog.Image) ([]byte, bool) {
	key := binlog.Image(spill.AppendUint(into[:0], l.number))
	if len(image) == 0 {
		return key, true
	}
	for _, column := range l.Key {
		cell := image.Cell(column)
		if cell.State == binlog.Unknown {
			return key, false
		}
		key = key.Append(cell)
	}
	return key, true
}

// longCell is the length from which a value is sorted as its start and a hash.
const longCell = 64

// abridge gives an image that is short, and equal to another if the rows are.
func (w *scratch) abridge(into binlog.Image, l *life, image binlog.Image) binlog.Image {
	into = into[:0]
	for i, cell := range image.Cells() {
		if cell.State == binlog.Known && l.Columns[i].IsJSON() {
			cell = canonicalJSON(cell.Text)
		}
		if len(cell.Text) >= longCell {
			w.cellBytes = fmt.Appendf(w.cellBytes[:0], "%s...#%016x", cell.Text[:longCell-20], xxhash.Sum64(cell.Text))
			cell.Text = w.cellBytes
		}
		into = into.Append(cell)
	}
	return into
}

func canonicalJSON(text []byte) binlog.Cell {
	value := jsontext.Value(text).Clone()
	if value.Canonicalize(jsontext.CanonicalizeRawInts(true)) != nil {
		return binlog.Cell{State: binlog.Unknown}
	}
	return binlog.Cell{State: binlog.Known, Text: value}
}

// scan checks the live markers, and files the live rows for the next sweep.
func (s *shard) scan(ctx context.Context, skipRows bool) error {
	if !s.host.bound {
		return nil
	}
	if err := s.checkMarkers(ctx); err != nil || skipRows {
		return err
	}
	visible, err := s.host.Visible(ctx)
	if err != nil {
		return err
	}
	s.visible = visible.Ordinal()
	for name, l := range s.tables.current {
		if !s.tables.written[name] || len(l.Key) == 0 || !l.gapless() {
			continue
		}
		if err := s.scanTable(ctx, l); err != nil {
			return fmt.Errorf("read table %s: %w", name, err)
		}
	}
	return nil
}

// The refusals of a scan that trying again would not mend: no such column or table, or no right to it.
var unscannable = map[uint16]bool{1054: true, errNoSuchTable: true, 1142: true, 1143: true}

func (s *shard) scanTable(ctx context.Context, l *life) error {
	w := &s.scratch
	keyed := true
	err := s.host.Scan(ctx, l.Table, func(image binlog.Image) {
		w.after = w.abridge(w.after, l, image)
		if w.newKey, keyed = l.key(w.newKey, w.after); keyed {
			w.record = append(append(w.record[:0], rowLive), w.after...)
			s.rows.Add(w.newKey, w.record)
		}
	})
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok && unscannable[refusal.Number] {
		s.limit("the live rows of table %s were not compared: %v", l.Name, err)
		return nil
	}
	if !keyed {
		s.limit("the live rows of table %s were not compared, as its key has a type that cannot be", l.Name)
	}
	l.scanned = keyed && err == nil
	return err
}
