package fuse

import (
	"slices"
	"strconv"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
)

const (
	// The primary key is forced, so that no row is locked but those named.
	forceKey = " FORCE INDEX (PRIMARY)"
	// isTrue ends a guard, and keeps the server from looking it up in an index.
	isTrue = ") IS TRUE"
)

// AppendSQL appends the one statement that stands for a fused batch, or a part
// of one, given each item's arguments. A SELECT gets a last column, which has
// the index in rows of the item that asked.
func (s *Shape) AppendSQL(dst []byte, rows [][]events.Value) []byte {
	w, p := writer{s, rows}, s.st.Point
	switch s.st.Verb {
	case admit.Insert:
		return w.values(append(dst, p.Head...))
	case admit.Update:
		return w.where(w.assignments(cat(dst, "UPDATE ", p.Table, forceKey, " SET ")))
	case admit.Delete:
		// DELETE heeds no FORCE INDEX, but a LIMIT below the table's size rules a scan out.
		return cat(w.where(cat(dst, "DELETE FROM ", p.Table)), " LIMIT ", strconv.Itoa(len(rows)))
	default:
		return w.query(cat(dst, p.Head, ","), p.ForUpdate)
	}
}

// AppendProbe appends a SELECT that gives the index in rows of each item whose
// row the fused UPDATE or DELETE would match.
func (s *Shape) AppendProbe(dst []byte, rows [][]events.Value) []byte {
	return writer{s, rows}.query(append(dst, "SELECT "...), true)
}

type writer struct {
	*Shape
	rows [][]events.Value
}

func (w writer) values(dst []byte) []byte {
	for _, args := range w.rows {
		dst = append(dst, " ("...)
		for i := range w.st.Point.Values {
			dst = append(w.st.Point.Values[i].AppendSQL(dst, args), ',')
		}
		dst = append(dst[:len(dst)-1], "),"...)
	}
	return dst[:len(dst)-1]
}

func (w writer) query(dst []byte, forUpdate bool) []byte {
	dst = w.pick(dst, func(dst []byte, row int) []byte { return strconv.AppendInt(dst, int64(row), 10) })
	// A query that reads only the key may scan, and lock, all of it.
	dst = admit.AppendName(append(dst, "+0*ISNULL("...), w.target.Payload)
	if dst = w.where(cat(dst, ") FROM ", w.st.Point.Table, forceKey)); forUpdate {
		return append(dst, " FOR UPDATE"...)
	}
	return dst
}

// assignments keeps the statement to one table, where each sees those before it.
func (w writer) assignments(dst []byte) []byte {
	for i, set := range w.sets {
		dst = append(set.AppendWith(cat(dst, w.st.Point.Sets[i].Column, "="), w.argument), ',')
	}
	return dst[:len(dst)-1]
}

func (w writer) where(dst []byte) []byte {
	dst = w.keys(append(dst, " WHERE "...))
	for _, guard := range w.guards {
		if dst = append(dst, " AND "...); w.canPick(guard) {
			dst = append(guard.AppendWith(append(dst, '('), w.argument), isTrue...)
			continue
		}
		// Each row gets the very condition that its own statement has.
		dst = w.pick(dst, func(dst []byte, row int) []byte {
			return append(guard.AppendSQL(append(dst, '('), w.rows[row]), isTrue...)
		})
	}
	return dst
}

func (w writer) canPick(e expression) bool {
	return !slices.ContainsFunc(w.rows, func(args []events.Value) bool { return !e.alike(w.rows[0], args) })
}

// argument appends what each row has as one of the arguments.
func (w writer) argument(dst []byte, i int) []byte {
	if !slices.ContainsFunc(w.rows, func(args []events.Value) bool { return args[i] != w.rows[0][i] }) {
		return admit.AppendValue(dst, w.rows[0][i])
	}
	return w.pick(dst, func(dst []byte, row int) []byte { return admit.AppendValue(dst, w.rows[row][i]) })
}

// pick appends a CASE that gives each row its own value.
func (w writer) pick(dst []byte, value func(dst []byte, row int) []byte) []byte {
	if dst = append(dst, "CASE"...); len(w.key) == 1 {
		dst = cat(dst, " ", w.key[0].Column)
	}
	for row, args := range w.rows {
		dst = value(append(w.match(append(dst, " WHEN "...), args), " THEN "...), row)
	}
	return append(dst, " END"...)
}

func (w writer) keys(dst []byte) []byte {
	open, between := "(", " OR "
	if len(w.key) == 1 {
		open, between = w.key[0].Column+" IN (", ","
	}
	for _, args := range w.rows {
		dst, open = w.match(append(dst, open...), args), between
	}
	return append(dst, ')')
}

// match appends the value of a key of one column, or the condition on a key of several.
func (w writer) match(dst []byte, args []events.Value) []byte {
	for i, part := range w.key {
		if i > 0 {
			dst = append(dst, " AND "...)
		}
		if len(w.key) > 1 {
			dst = cat(dst, part.Column, "=")
		}
		if value, _ := part.Value.Constant(args); part.Type == Integer {
			dst = append(dst, value.Text...)
		} else {
			dst = admit.AppendValue(dst, value)
		}
	}
	return dst
}

func cat(dst []byte, texts ...string) []byte {
	for _, text := range texts {
		dst = append(dst, text...)
	}
	return dst
}
