package catalog

import (
	"slices"

	"github.com/lockstep/lockstep/events/admit"
)

// rows reasons about a FROM clause: once some columns have given values, which
// others can have only one?
type rows struct {
	j *judge
	// scan is nil if nothing is known.
	scan *admit.Scan
	// tables has the table of each source, or nil for a view or a subquery.
	tables []*table
	// fixed has the columns with one value. It is true if that cannot be NULL.
	fixed map[ref]bool
	// whole is set for each source that has one row.
	whole []bool
}

// ref is a column of a source.
type ref struct {
	source int
	name   string
}

// outer is the source of a name from an enclosing query or stored program.
const outer = -1

func (j *judge) rowsOf(scan *admit.Scan) *rows {
	r := &rows{j: j, scan: scan}
	if scan != nil {
		r.tables, r.whole = make([]*table, len(scan.Sources)), make([]bool, len(scan.Sources))
		for i, source := range scan.Sources {
			if source.Table.Name != "" {
				r.tables[i] = j.use(kindRelation, source.Table.Name).table
			}
		}
	}
	return r
}

func (r *rows) resolve(c admit.Column) ref {
	if c.Table != "" {
		isNamed := func(s admit.Source) bool { return r.j.opts.NameCase.Same(s.Alias, c.Table) }
		return ref{slices.IndexFunc(r.scan.Sources, isNamed), c.Name}
	}
	for i, t := range r.tables {
		if t != nil && t.column(c.Name) != nil || slices.Contains(slices.Concat(r.scan.Sources[i].Keys...), c.Name) {
			return ref{i, c.Name}
		}
	}
	return ref{slices.Index(r.tables, nil), c.Name}
}

// column gives the definition, or nil if that is not known.
func (r *rows) column(c ref) *column {
	if c.source == outer || r.tables[c.source] == nil {
		return nil
	}
	return r.tables[c.source].column(c.name)
}

// single reports whether at most one row has any given values in the columns.
func (r *rows) single(given []admit.Column) bool {
	if r.scan == nil {
		return false
	}
	r.deduce(given)
	return !slices.Contains(r.whole, false)
}

// fixes reports whether the given columns leave one value for each of the wanted.
func (r *rows) fixes(given, wanted []admit.Column) bool {
	return r.single(given) || !slices.ContainsFunc(wanted, func(c admit.Column) bool {
		return c == admit.Column{Name: "*"} || !r.isFixed(r.resolve(c))
	})
}

func (r *rows) isFixed(c ref) bool {
	_, fixed := r.fixed[c]
	return fixed || c.source == outer || r.whole[c.source]
}

func (r *rows) deduce(given []admit.Column) {
	r.fixed = map[ref]bool{}
	for _, name := range given {
		c := r.resolve(name)
		r.fixed[c] = r.column(c) == nil || r.column(c).notNull
	}
	for progress := true; progress; {
		progress = false
		for _, eq := range r.scan.Equalities {
			if c := r.resolve(eq.Column); eq.First <= c.source && c.source < eq.End && !r.fixed[c] && r.pinsDown(r.column(c), eq.Value) {
				r.fixed[c], progress = true, true
			}
		}
		for i := range r.whole {
			if !r.whole[i] && r.hasFixedKey(i) {
				r.whole[i], progress = true, true
			}
		}
	}
}

func (r *rows) hasFixedKey(source int) bool {
	isFixed := func(key []string) bool {
		return !slices.ContainsFunc(key, func(name string) bool { return !r.fixed[ref{source, name}] })
	}
	if t := r.tables[source]; t != nil {
		return slices.ContainsFunc(t.keys, func(k index) bool { return k.unique && !k.computed && isFixed(k.columns) })
	}
	return slices.ContainsFunc(r.scan.Sources[source].Keys, isFixed)
}

// pinsDown reports whether c = value leaves one value for c. A string column
// must be compared under its own collation: as a number, '1' equals '01'.
func (r *rows) pinsDown(c *column, value admit.Operand) bool {
	isString := c != nil && c.isString()
	switch value.Kind {
	case admit.OperandColumn:
		other := r.resolve(*value.Column)
		o := r.column(other)
		return r.isFixed(other) && (!isString || o == nil || o.isString() && o.collation == c.collation)
	case admit.OperandParam:
		if isString && r.j.trustsText && !slices.Contains(r.j.textParams, value.Param) {
			r.j.textParams = append(r.j.textParams, value.Param)
		}
		return !isString || r.j.trustsText
	default:
		return !isString || value.Kind == admit.OperandText || value.Kind == admit.OperandDigits
	}
}

// assigned names the columns of a source that the chosen assignments set.
func (r *rows) assigned(sets []admit.Assignment, source int, chosen func(admit.Assignment) bool) (names []string) {
	for _, set := range sets {
		if chosen(set) && (len(r.tables) == 1 || r.resolve(set.Column).source == source) {
			names = append(names, set.Column.Name)
		}
	}
	return names
}

// expand replaces * in a select list, and reports whether it could.
func (r *rows) expand(list []admit.Operand) (expanded []admit.Operand, known bool) {
	for _, item := range list {
		if item.Column == nil || item.Column.Name != "*" {
			expanded = append(expanded, item)
			continue
		}
		if len(r.tables) != 1 || r.tables[0] == nil {
			return nil, false
		}
		for _, name := range r.tables[0].visible() {
			expanded = append(expanded, admit.Operand{Kind: admit.OperandColumn, Column: &admit.Column{Name: name}})
		}
	}
	return expanded, true
}
