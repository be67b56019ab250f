package catalog

import (
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/events/admit"
)

const orderByKey = "add ORDER BY with all the columns of a unique key that has no NULLs"

// repeatable refuses, under sole_writer, a statement that a replay could run
// differently. The server may find the rows in another order then.
func (j *judge) repeatable(st *admit.Statement) error {
	switch {
	case !j.replayed:
		return nil
	case st.Volatile != "":
		return unrepeatable(st.Volatile, passValue)
	case st.UsesRand && st != j.top:
		return unrepeatable("RAND() outside the statement itself", "call it there")
	}
	for i := range st.Choices {
		c := &st.Choices[i]
		switch {
		case j.harmless(c):
		case c.KeepsCount && st == j.top,
			// Spellings that count as equal pass the same conditions.
			c.Kind == admit.ChoiceSpelling && j.top.Write == nil:
			j.traits.LooseRows = true
		default:
			return unrepeatable(c.What+", whose result depends on the order of rows", wayRound(c))
		}
	}
	return nil
}

func wayRound(c *admit.Choice) string {
	switch {
	case c.Kind == admit.ChoiceRounding:
		return "use a DECIMAL column"
	case c.Kind == admit.ChoiceUngrouped:
		return "group by that column too"
	case c.Kind == admit.ChoiceRow && c.Scan != nil:
		return orderByKey
	}
	return "read the values first and pass them as arguments"
}

func (j *judge) harmless(c *admit.Choice) bool {
	rows := j.rowsOf(c.Scan)
	switch c.Kind {
	case admit.ChoiceUngrouped:
		return slices.Contains(j.modes, "ONLY_FULL_GROUP_BY") || rows.fixes(c.Given, c.Columns)
	case admit.ChoiceSpelling:
		return !j.anyColumn(c.Columns, (*table).hasVariants) || rows.single(c.Given)
	case admit.ChoiceRounding:
		return !j.anyColumn(c.Columns, func(_ *table, c *column) bool { return c.isFloat() })
	default:
		return rows.single(c.Given)
	}
}

// anyColumn reports whether one of the names may be that of a matching column.
// A name that no table has is an alias, and may stand for any.
func (j *judge) anyColumn(names []admit.Column, match func(*table, *column) bool) bool {
	matches, anyMatches := map[string]bool{}, false
	for _, t := range j.tables {
		for _, c := range t.columns {
			matches[c.name] = matches[c.name] || match(t, c)
			anyMatches = anyMatches || matches[c.name]
		}
	}
	return slices.ContainsFunc(names, func(c admit.Column) bool {
		matched, known := matches[c.Name]
		return matched || !known && anyMatches
	})
}

// writeOrder refuses a write whose effect on one target depends on which row comes first.
func (j *judge) writeOrder(st *admit.Statement, target int, t *table, selfReferent bool) error {
	w, scan := st.Write, st.Write.Scan
	var what string
	switch st.Verb {
	case admit.Update:
		if err := j.joinedUpdate(w, target); err != nil {
			return err
		}
		// Rows that get the same values collide in every order or in none.
		varying := j.rowsOf(scan).assigned(w.Sets, target, func(set admit.Assignment) bool { return w.Ignore || len(set.Reads) > 0 })
		if t.changesKey(varying, true) || selfReferent && t.changesKey(j.rowsOf(scan).assigned(w.Sets, target, always), true) {
			what = "an UPDATE of a unique key in several rows"
		}
	case admit.Delete:
		if selfReferent {
			what = "a DELETE of several rows that may refer to each other"
		}
	default:
		if scan = w.From; w.Rows == nil && (w.Ignore || len(w.Sets) > 0 || st.Verb == admit.Replace) {
			what = "a SELECT that feeds REPLACE, INSERT IGNORE or an upsert"
		}
	}
	if what == "" || j.rowsOf(scan).single(w.Order) {
		return nil
	}
	return unrepeatable(what+", whose result depends on the order of rows", orderByKey)
}

func always(admit.Assignment) bool { return true }

// joinedUpdate refuses an UPDATE that takes a value from whichever joined row
// comes first, or from a column that it sets through another alias.
func (j *judge) joinedUpdate(w *admit.Write, target int) error {
	if len(w.Scan.Sources) == 1 {
		return nil
	}
	rows := j.rowsOf(w.Scan)
	written := map[*column]bool{} // under any alias
	for _, set := range w.Sets {
		if c := rows.column(rows.resolve(set.Column)); c != nil {
			written[c] = true
		}
	}
	rows.whole[target] = true
	rows.deduce(nil)
	for _, set := range w.Sets {
		if rows.resolve(set.Column).source != target {
			continue
		}
		for _, name := range set.Reads {
			read := rows.resolve(name)
			if !rows.isFixed(read) {
				return unrepeatable(fmt.Sprintf("an UPDATE that takes %q from one of several joined rows", name.Name), "join on a unique key")
			}
			if read.source != target && written[rows.column(read)] {
				return unrepeatable(fmt.Sprintf("a joined UPDATE that both sets and reads %q", name.Name), "use one UPDATE for each table")
			}
		}
	}
	return nil
}
