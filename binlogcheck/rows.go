package binlogcheck

import (
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"encoding/json/jsontext"
	"github.com/cespare/xxhash/v2"
	"golang.org/x/text/encoding/charmap"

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

// rowChange is a change as the journal has it, with abridged images.
type rowChange struct {
	life          *life
	author        stamp
	before, after binlog.Image
}

func (c rowChange) appendTo(record []byte) []byte {
	record = c.author.appendTo(spill.AppendUint(record, c.life.number))
	return append(spill.AppendBytes(record, c.before), c.after...)
}

func (ts *tables) readChange(f spill.Fields) rowChange {
	c := rowChange{life: ts.lives[f.Uint()], author: readStamp(&f), before: f.Bytes()}
	c.after = binlog.Image(f)
	return c
}

// rowState is what is known of a row after a change.
type rowState struct {
	life *life
	// image is empty for no row.
	image binlog.Image
	last  stamp
	// latest is the change by the group with the latest decision so far.
	latest stamp
}

func (r rowState) appendTo(record []byte) []byte {
	return append(r.latest.appendTo(r.last.appendTo(spill.AppendUint(record, r.life.number))), r.image...)
}

func (ts *tables) readState(f spill.Fields) rowState {
	r := rowState{life: ts.lives[f.Uint()], last: readStamp(&f), latest: readStamp(&f)}
	r.image = binlog.Image(f)
	return r
}

type scratch struct {
	before, after             binlog.Image
	record, cellBytes, inUTF8 []byte
}

// The first byte of a record in the journal says whether foreign keys were in force.
const (
	keysChecked byte = iota
	keysUnchecked
)

// setAside puts a commit's changes in the journal, for the next sweep.
func (s *shard) setAside(c *commit, author stamp) {
	if c.rows == 0 {
		return
	}
	w := &s.scratch
	for change := range c.Changes() {
		if ownTable(change.Table.Name) {
			continue
		}
		l := s.lifeOf(c, change.Table)
		if author.gtid != 0 {
			s.use(l)
		}
		w.before, w.after = w.abridge(w.before, l.Table, change.Before), w.abridge(w.after, l.Table, change.After)
		w.record = append(w.record[:0], keysChecked)
		if change.KeysUnchecked {
			w.record[0] = keysUnchecked
		}
		w.record = rowChange{l, author, w.before, w.after}.appendTo(w.record)
		s.journal.Add(w.record)
	}
}

// keyOf names a row of an era, and reports whether the image allows that. The image may be from an earlier era.
func (e *era) keyOf(into []byte, l *life, image binlog.Image) ([]byte, bool) {
	key := binlog.Image(spill.AppendUint(into[:0], e.number))
	if len(image) == 0 {
		return key, true
	}
	if l.era == e {
		for _, column := range l.key {
			cell := image.Cell(column)
			if cell.State == binlog.Unknown {
				return key, false
			}
			key = key.Append(cell)
		}
		return key, true
	}
	row := e.first.forecastRow(l, image)
	for _, column := range e.first.key {
		if row[column].guess || row[column].State == binlog.Unknown {
			return key, false
		}
		key = key.Append(row[column].Cell)
	}
	return key, true
}

// abridge gives an image that is short, and equal to another if the rows are.
func (w *scratch) abridge(into binlog.Image, t *binlog.Table, image binlog.Image) binlog.Image {
	into = into[:0]
	for i, cell := range image.Cells() {
		switch column := &t.Columns[i]; {
		case cell.State != binlog.Known:
		case column.IsJSON():
			cell = canonicalJSON(cell.Text)
		case column.Charset == binlog.Latin1 && column.Kind.IsString() && !isASCII(cell.Text):
			w.inUTF8 = appendLatin1(w.inUTF8[:0], cell.Text)
			cell.Text = w.inUTF8
		}
		if len(cell.Text) >= longCell {
			w.cellBytes = shorten(w.cellBytes, cell.Text)
			cell.Text = w.cellBytes
		}
		into = into.Append(cell)
	}
	return into
}

const (
	// longCell is the length from which a value is kept as its start, its length and a hash.
	longCell  = 64
	longStart = longCell - len("...#") - 8 - 16
)

func shorten(into, text []byte) []byte {
	if len(text) < longCell {
		return text
	}
	return fmt.Appendf(into[:0], "%s...#%08x%016x", text[:longStart], len(text), xxhash.Sum64(text))
}

// fullLength reads the length of a value that was shortened.
func fullLength(shortened []byte) int {
	n, _ := strconv.ParseInt(string(shortened[longStart+len("...#"):][:8]), 16, 64)
	return int(n)
}

func isASCII(text []byte) bool {
	return !slices.ContainsFunc(text, func(b byte) bool { return b >= utf8.RuneSelf })
}

// appendLatin1 recodes as MySQL does: as Windows-1252, whose five gaps stand for themselves.
func appendLatin1(into, text []byte) []byte {
	for _, b := range text {
		r := charmap.Windows1252.DecodeByte(b)
		if r == utf8.RuneError {
			r = rune(b)
		}
		into = utf8.AppendRune(into, r)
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
