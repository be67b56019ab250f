package catalog

import (
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
)

// namedDefaults judges the defaults of the columns with these names, in any table reached.
func (j *judge) namedDefaults(names []string) error {
	for _, t := range j.tables {
		for _, c := range t.columns {
			if len(c.defaultCalls) > 0 && slices.Contains(names, c.name) {
				if err := j.columnDefault(t, c); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (j *judge) columnDefault(t *table, c *column) error {
	return within("the default of", t.name+"."+c.name, j.calls(c.defaultCalls))
}

// insert judges the defaults and the ids that an INSERT or REPLACE asks for.
func (j *judge) insert(st *admit.Statement, t *table) error {
	isDefault := func(o admit.Operand) bool { return o.Kind == admit.OperandDefault }
	for _, c := range t.columns {
		if len(c.defaultCalls) > 0 && slices.ContainsFunc(j.inserted(st.Write, t, c), isDefault) {
			if err := j.columnDefault(t, c); err != nil {
				return err
			}
		}
	}
	if c := t.autoIncrement(); c != nil && st == j.top {
		j.ids = &ids{values: j.inserted(st.Write, t, c), keepsZero: slices.Contains(j.modes, "NO_AUTO_VALUE_ON_ZERO")}
		if j.replayed {
			j.ids.ifGenerated = j.unrepeatableIDs(st.Write, c)
			j.ids.ifMixed = unrepeatable(fmt.Sprintf("ids of %q that are neither all generated nor all plainly given", t.name),
				"give every row's id as a whole number or an argument, or give none")
		}
	}
	return nil
}

// inserted gives a column's value in each row of VALUES, or in any row of a SELECT.
func (j *judge) inserted(w *admit.Write, t *table, c *column) []admit.Operand {
	names := w.Columns
	if len(names) == 0 {
		names = t.visible()
	}
	i := slices.Index(names, c.name)
	if w.Rows == nil && i >= 0 {
		return []admit.Operand{j.selected(w, i)}
	}
	values := make([]admit.Operand, max(len(w.Rows), 1))
	for row := range values {
		if values[row].Kind = admit.OperandDefault; i >= 0 && i < len(w.Rows[row]) {
			values[row] = w.Rows[row][i]
		}
	}
	return values
}

// selected gives item i of the select list. An id copied from another table counts as an integer.
func (j *judge) selected(w *admit.Write, i int) admit.Operand {
	if w.From == nil {
		return admit.Operand{}
	}
	rows := j.rowsOf(w.From)
	list, known := rows.expand(w.Selected)
	if !known || i >= len(list) {
		return admit.Operand{}
	}
	if list[i].Kind == admit.OperandColumn && len(rows.tables) == 1 { // An outer join could give NULL.
		if c := rows.column(rows.resolve(*list[i].Column)); c != nil && c.autoIncrement {
			return admit.Operand{Kind: admit.OperandInteger}
		}
	}
	return list[i]
}

// unrepeatableIDs says why setting the first id would not give the statement the same ids again, if so.
func (j *judge) unrepeatableIDs(w *admit.Write, id *column) error {
	usesID := func(set admit.Assignment) bool {
		keeps := set.RemembersItself || set.Value.Column != nil && *set.Value.Column == set.Column
		return !keeps && (set.Column.Name == id.name ||
			slices.ContainsFunc(set.Reads, func(c admit.Column) bool { return c.Name == id.name || c.Name == "*" }))
	}
	switch {
	case w.Rows == nil && !j.rowsOf(w.From).single(nil):
		return unrepeatable("the ids that INSERT … SELECT generates for several rows", "use VALUES, or select one row by a unique key")
	case len(w.Rows) > 1 && len(w.Sets) > 0:
		return unrepeatable("the ids that an upsert of several rows generates", "send one statement for each row, or give the ids")
	case w.SetsLastInsertID:
		return unrepeatable("a generated id that LAST_INSERT_ID(x) hides", "call that in a statement of its own")
	case slices.ContainsFunc(w.Sets, usesID):
		return unrepeatable("an upsert that sets or reads the generated id", "leave it out of ON DUPLICATE KEY UPDATE")
	}
	return nil
}

// ids tells from the arguments whether an insert draws auto-increment ids.
type ids struct {
	// values has the auto-increment column's value in each row.
	values    []admit.Operand
	keepsZero bool
	// These are the refusals, if any, when all ids are generated, and when some may be.
	ifGenerated, ifMixed error
}

func (d *ids) classify(args []events.Value) IDs {
	var drawn, given int
	for _, value := range d.values {
		switch kind := value.Bind(args); {
		case kind == admit.OperandInteger, kind == admit.OperandDigits, kind == admit.OperandZero && d.keepsZero:
			given++
		case kind == admit.OperandNull, kind == admit.OperandDefault, kind == admit.OperandZero:
			drawn++
		}
	}
	switch len(d.values) {
	case given:
		return DrawsNone
	case drawn:
		return DrawsAll
	}
	return MayDraw
}

func (d *ids) bind(args []events.Value) (generates bool, err error) {
	switch d.classify(args) {
	case DrawsNone:
		return false, nil
	case MayDraw: // An id that a replay sets and does not draw would pass to a later insert.
		return true, d.ifMixed
	}
	return true, d.ifGenerated
}
