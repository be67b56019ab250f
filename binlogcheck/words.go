package binlogcheck

import (
	"fmt"
	"strings"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/binlog"
)

func describeChange(c binlog.Change) string {
	switch kindOf(c) {
	case Insert:
		return "inserted " + describeRow(c.Table, c.After)
	case Delete:
		return "deleted " + describeRow(c.Table, c.Before)
	}
	return "updated " + describeRow(c.Table, c.Before) + " to " + describeCells(c.Table, c.After)
}

func describeRow(t *binlog.Table, image binlog.Image) string {
	if len(image) == 0 {
		return "no such row"
	}
	return t.Name + " " + describeCells(t, image)
}

func describeCells(t *binlog.Table, image binlog.Image) string {
	var cells []string
	for i, cell := range image.Cells() {
		switch column := &t.Columns[i]; {
		case cell.State == binlog.Null:
			cells = append(cells, column.Name+"=NULL")
		case cell.State == binlog.Known && column.IsNumber():
			cells = append(cells, fmt.Sprintf("%s=%s", column.Name, cell.Text))
		case cell.State == binlog.Known:
			cells = append(cells, fmt.Sprintf("%s=%.*q", column.Name, longCell, cell.Text))
		}
	}
	return "(" + strings.Join(cells, ", ") + ")"
}

func (e *expectation) String() string {
	terms := make([]string, len(e.terms))
	for i, t := range e.terms {
		switch {
		case t.role == roleAdd:
			terms[i] = t.column + " changed by " + t.value.Text
		case t.value.IsNull():
			terms[i] = t.column + "=NULL"
		case t.value.Kind == events.KindString || t.value.Kind == events.KindBytes:
			terms[i] = fmt.Sprintf("%s=%.*q", t.column, longCell, t.value.Text)
		default:
			terms[i] = t.column + "=" + t.value.Text
		}
	}
	return fmt.Sprintf("%s %s (%s)", e.kind, e.table, strings.Join(terms, ", "))
}
