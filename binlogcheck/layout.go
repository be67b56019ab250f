package binlogcheck

import (
	"slices"
	"strings"

	"github.com/lockstep/lockstep/internal/binlog"
)

// layout is the names of a table's columns, in order, and those of its key. Without
// binlog_row_metadata=FULL, row events have neither. A layout starts from CREATE TABLE,
// or from the catalog once a sweep has shown that to be current, and follows each ALTER.
type layout struct{ columns, key []string }

func layoutOf(t *binlog.Table) *layout {
	y := &layout{}
	for i, c := range t.Columns {
		y.columns = append(y.columns, c.Name)
		if slices.Contains(t.Key, i) {
			y.key = append(y.key, c.Name)
		}
	}
	return y
}

func indexFold(names []string, name string) int {
	return slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

// after does as the server does: it keeps the columns that stay in place, and then
// puts in the new and the moved ones, one by one. It gives nil if it cannot tell.
func (y *layout) after(d binlog.DDL) *layout {
	if y == nil || d.Opaque || slices.ContainsFunc(d.Columns, func(c binlog.ColumnChange) bool { return c.Optional }) {
		return nil
	}
	next := &layout{}
	for _, name := range y.columns {
		change := binlog.ColumnChange{New: name}
		if i := slices.IndexFunc(d.Columns, func(c binlog.ColumnChange) bool { return strings.EqualFold(c.Old, name) }); i >= 0 {
			change = d.Columns[i]
		}
		if change.New != "" && !change.First && change.After == "" {
			next.columns = append(next.columns, change.New)
		}
		if change.New != "" && indexFold(y.key, name) >= 0 {
			next.key = append(next.key, change.New)
		}
	}
	for _, c := range d.Columns {
		switch after := indexFold(next.columns, c.After); {
		case c.First || after >= 0:
			next.columns = slices.Insert(next.columns, after+1, c.New)
		case c.After != "":
			return nil
		case c.Old == "":
			next.columns = append(next.columns, c.New)
		}
	}
	if d.Rekeyed {
		next.key = d.Key
	}
	return next
}

// name puts the layout in place of a guess, if it can.
func (y *layout) name(logged *binlog.Table) *binlog.Table {
	// Without a primary key, the server may go by a unique one.
	if y == nil || !logged.Guessed || len(y.key) == 0 {
		return logged
	}
	var key []int
	for i, name := range y.columns {
		if indexFold(y.key, name) >= 0 {
			key = append(key, i)
		}
	}
	if named := logged.Named(y.columns, key); named != nil {
		return named
	}
	return logged
}
