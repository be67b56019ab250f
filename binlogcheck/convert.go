package binlogcheck

import (
	"bytes"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/internal/binlog"
)

// forecast is what ALTER TABLE should have made of a cell. Where that depends
// on what the binlog does not tell, such as sql_mode or the time zone, it is a
// guess: a cell that matches has been checked, and one that does not proves nothing.
type forecast struct {
	binlog.Cell
	binlog.Type
	guess bool
}

// forecastRow converts an image of an earlier life.
func (l *life) forecastRow(old *life, image binlog.Image) []forecast {
	var cells []binlog.Cell
	for _, cell := range image.Cells() {
		cells = append(cells, cell)
	}
	row, retyped := make([]forecast, len(l.columns)), false
	for i, source := range l.sourcesIn(old) {
		c, charset := l.columns[i], ""
		retypes := c.retypes[:l.retypes[i]]
		if source < 0 {
			row[i] = initial(c.added)
		} else {
			row[i] = forecast{Cell: cells[source], Type: old.Columns[source].Type}
			retypes, charset = retypes[old.retypes[source]:], old.Columns[source].Charset
		}
		for _, r := range retypes {
			row[i], retyped = row[i].as(r.as), true
		}
		if f := &row[i]; (source < 0 || len(retypes) > 0) && f.State == binlog.Known {
			f.guess = f.guess || !recodesAsIs(f.Text, charset, l.Columns[i].Charset, len(retypes))
		}
	}
	for i := range row {
		// The server works it out anew from the other columns, which are compared.
		if retyped && l.Columns[i].Stored && !slices.Contains(l.key, i) {
			row[i].Cell = binlog.Cell{State: binlog.Unknown}
		}
	}
	return row
}

func (l *life) sourcesIn(old *life) []int {
	if l.sources[old] == nil {
		// Stories mostly come from a few lives, so starting afresh is cheap, and bounds the memory.
		const kept = 16
		if l.sources == nil || len(l.sources) == kept {
			l.sources = map[*life][]int{}
		}
		for _, c := range l.columns {
			l.sources[old] = append(l.sources[old], slices.Index(old.columns, c))
		}
	}
	return l.sources[old]
}

// alphabet names the character sets whose abridged cells are spelt alike.
func alphabet(charset string) string {
	switch charset {
	case binlog.UTF8MB3, binlog.Latin1, "ascii":
		return binlog.UTF8MB4
	}
	return charset
}

// recodesAsIs reports whether a cell is sure to keep its spelling from one character set to another.
func recodesAsIs(text []byte, from, to string, retypes int) bool {
	wide := func(charset string) bool {
		return charset == "ucs2" || strings.HasPrefix(charset, "utf16") || charset == "utf32"
	}
	switch {
	case wide(from) || wide(to), to == binlog.Binary && from != to && from != "":
		return false
	case len(text) < longCell && isASCII(text):
		return true
	}
	return retypes == 1 && (from == to || alphabet(from) == to)
}

// initial is what the rows get when a column is added.
func initial(c *binlog.ColumnSpec) forecast {
	switch {
	case c == nil || c.Numbered || c.Default.State == binlog.Unknown:
		return forecast{guess: true}
	case c.Default.State == binlog.Known || !c.NotNull || c.Computed:
		f := forecast{Cell: c.Default, Type: binlog.Type{Kind: c.DefaultKind}}
		f.Text = shorten(nil, f.Text)
		return f.as(c)
	case c.Kind.IsString() || c.Kind == binlog.Set:
		return forecast{Cell: known(""), Type: binlog.Type{Kind: binlog.Text}}.as(c)
	case c.Kind == binlog.Enum:
		return forecast{Cell: known("1"), Type: c.Type}
	}
	return forecast{Cell: known("0"), Type: binlog.Type{Kind: binlog.Integer}}.as(c)
}

func known(text string) binlog.Cell { return binlog.Cell{State: binlog.Known, Text: []byte(text)} }

// as gives the cell under a new definition.
func (f forecast) as(c *binlog.ColumnSpec) forecast {
	sure := true
	switch {
	case c == nil:
		return f
	case c.Computed:
		// It follows from the other columns, which are compared.
		f.Cell = binlog.Cell{State: binlog.Unknown}
	case f.State == binlog.Null:
		sure = !c.NotNull && !c.Numbered && c.Kind != binlog.Timestamp
	case f.State == binlog.Known && len(f.Text) >= longCell:
		sure = f.Kind == c.Kind && c.Kind == binlog.JSON ||
			f.Kind.IsString() && c.Kind == binlog.Text && fullLength(f.Text) <= c.Size
	case f.State == binlog.Known:
		var text string
		text, sure = convert(string(f.Text), f.Type, c)
		f.Text = shorten(nil, []byte(text))
	}
	f.Type, f.guess = c.Type, f.guess || !sure
	return f
}

var plainNumber = regexp.MustCompile(`^-?\d+(\.\d+)?$`)

// convert gives a value in another type, or its best guess.
func convert(text string, from binlog.Type, to *binlog.ColumnSpec) (converted string, sure bool) {
	exact := (from.Kind == binlog.Integer || from.Kind == binlog.Decimal || from.Kind.IsString()) && plainNumber.MatchString(text)
	switch to.Kind {
	case binlog.Integer, binlog.Decimal:
		converted, sure = round(text, to)
		return converted, sure && exact && (!to.Numbered || converted != "0")
	case binlog.Float, binlog.Double:
		converted, sure = approximate(text, from.Kind, to.Kind)
		return converted, sure && to.Size == 0 && (exact || from.Kind == binlog.Float || from.Kind == binlog.Double)
	case binlog.Char, binlog.Text:
		return spell(text, from, to)
	case binlog.Enum, binlog.Set:
		return renumber(text, from, to.Type)
	case binlog.Date, binlog.Time, binlog.Datetime, binlog.Timestamp:
		return reclock(text, from.Kind, to)
	case binlog.JSON:
		if cell := canonicalJSON([]byte(text)); from.Kind != binlog.JSON && cell.State == binlog.Known {
			return string(cell.Text), false
		}
	}
	return text, from.Kind == to.Kind && to.Kind != binlog.Other
}

// round rounds half away from zero, as MySQL does, and reports whether the result fits.
func round(text string, to *binlog.ColumnSpec) (string, bool) {
	n := number(text)
	if n == nil {
		return text, false
	}
	text = n.FloatString(to.Scale)
	digits := strings.NewReplacer("-", "", ".", "").Replace(text)
	if strings.Trim(digits, "0") == "" {
		return strings.TrimPrefix(text, "-"), true
	}
	if to.Unsigned && n.Sign() < 0 {
		return text, false
	}
	if to.Kind == binlog.Decimal {
		return text, len(strings.TrimLeft(digits, "0")) <= to.Size
	}
	whole, _ := new(big.Int).SetString(text, 10)
	if n.Sign() < 0 {
		whole.Not(whole)
	}
	return text, whole.BitLen() < to.Size || to.Unsigned && whole.BitLen() == to.Size
}

func approximate(text string, from, to binlog.Kind) (string, bool) {
	bits := func(k binlog.Kind) int {
		if k == binlog.Float {
			return 32
		}
		return 64
	}
	x, err := strconv.ParseFloat(text, bits(from))
	if to == binlog.Float {
		x = float64(float32(x))
	}
	converted := strconv.FormatFloat(x, 'g', -1, bits(to))
	return converted, err == nil && !strings.HasSuffix(converted, "Inf")
}

func spell(text string, from binlog.Type, to *binlog.ColumnSpec) (string, bool) {
	var sure bool
	switch from.Kind {
	case binlog.Char, binlog.Text, binlog.Date, binlog.Time, binlog.Datetime:
		sure = true
	case binlog.Integer, binlog.Decimal:
		// An unsigned one may be ZEROFILL, which the binlog does not tell.
		sure = !from.Unsigned
	case binlog.Enum, binlog.Set:
		var names []string
		names, sure = memberNames(text, from)
		text = strings.Join(names, ",")
		sure = sure && isASCII([]byte(text))
	}
	if to.Kind == binlog.Char && to.Binary {
		text += string(bytes.Repeat([]byte{0}, max(0, to.Size-len(text))))
	} else if to.Kind == binlog.Char {
		text = strings.TrimRight(text, " ")
	}
	return text, sure && len(text) <= to.Size
}

// memberNames reads the number of an ENUM or SET.
func memberNames(text string, t binlog.Type) (names []string, ok bool) {
	n, err := strconv.ParseUint(text, 10, 64)
	for i, name := range t.Members {
		if t.Kind == binlog.Enum && n == uint64(i+1) || t.Kind == binlog.Set && n>>i&1 == 1 {
			names = append(names, name)
		}
	}
	return names, err == nil && len(t.Members) > 0 && (t.Kind == binlog.Set || len(names) == 1)
}

// renumber keeps the names. An ALTER that only renames a member may keep the numbers instead.
func renumber(text string, from, to binlog.Type) (string, bool) {
	names, sure := memberNames(text, from)
	if from.Kind.IsString() {
		names, sure = []string{text}, true
		if to.Kind == binlog.Set {
			names = strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
		}
	}
	var n uint64
	for _, name := range names {
		i := slices.Index(to.Members, name)
		if i < 0 {
			return text, false
		}
		if n |= 1 << i; to.Kind == binlog.Enum {
			n = uint64(i + 1)
		}
	}
	if !sure {
		return text, false
	}
	return strconv.FormatUint(n, 10), to.Kind == binlog.Set || len(names) == 1
}

var clockText = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)? ?(-?\d{2,3}:\d\d:\d\d)?(?:\.(\d+))?$`)

// reclock is sure only if it loses nothing, and needs no time zone.
func reclock(text string, from binlog.Kind, to *binlog.ColumnSpec) (string, bool) {
	parts := clockText.FindStringSubmatch(text)
	if parts == nil {
		return text, false
	}
	const midnight = "00:00:00"
	day, clock, fraction := parts[1], parts[2], strings.TrimRight(parts[3], "0")
	if clock == "" {
		clock = midnight
	}
	sure := (from == binlog.Timestamp) == (to.Kind == binlog.Timestamp) && len(fraction) <= to.Scale &&
		(day == "") == (to.Kind == binlog.Time) && (to.Kind != binlog.Date || clock == midnight)
	if to.Scale > 0 {
		clock += "." + (fraction + "000000")[:to.Scale]
	}
	switch to.Kind {
	case binlog.Date:
		return day, sure
	case binlog.Time:
		return clock, sure
	}
	return day + " " + clock, sure
}
