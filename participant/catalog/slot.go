package catalog

import (
	"slices"
	"strings"

	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/participant/fuse"
)

// family is a set of column types that treat arguments alike.
type family uint8

const (
	unknown   family = iota
	exact            // integers and DECIMAL
	floating         // FLOAT and DOUBLE
	unicode          // text in utf8mb4
	basic            // text in utf8mb3, which lacks the characters of four bytes
	ascii            // text that can hold ASCII at least, ENUM and SET
	binary           // BINARY, VARBINARY and BLOB
	dated            // DATE, DATETIME and TIMESTAMP
	spelled          // JSON and TIME, whose values are given as strings
	irregular        // any other type, or a mix that is not all numbers
)

func (f family) isNumeric() bool { return f == exact || f == floating }

func (f family) isString() bool { return f == unicode || f == basic || f == ascii || f == binary }

// with gives the family of two expressions that are brought to one type.
func (f family) with(other family) family {
	switch {
	case f == other:
		return f
	case f.isNumeric() && other.isNumeric():
		return floating
	case (f == unknown || f.isNumeric()) && (other == unknown || other.isNumeric()):
		return unknown
	}
	return irregular
}

func (c *column) family() family {
	switch c.dataType {
	case "tinyint", "smallint", "mediumint", "int", "bigint", "decimal":
		return exact
	case "float", "double":
		return floating
	case "date", "datetime", "timestamp":
		return dated
	case "json", "time":
		return spelled
	case "enum", "set":
		return ascii
	}
	switch charset, _, _ := strings.Cut(c.collation, "_"); {
	case charset == "utf8mb4":
		return unicode
	case charset == "utf8mb3" || charset == "utf8":
		return basic
	case charset == "latin1" || charset == "ascii":
		return ascii
	case charset == "" && c.isString():
		return binary
	}
	return irregular
}

// slot is an admit.Site whose columns have been looked up. The zero slot is a mark without a site.
type slot struct {
	use    admit.Use
	family family
	plain  bool
	// These say that one of the columns is.
	integer, unsigned bool
}

func (j *judge) slotsOf(st *admit.Statement) []slot {
	slots, known := make([]slot, len(st.Sites)), map[*admit.Site]slot{nil: {}}
	for i, site := range st.Sites {
		if _, ok := known[site]; !ok {
			known[site] = j.slotOf(st, site)
		}
		slots[i] = known[site]
	}
	return slots
}

func (j *judge) slotOf(st *admit.Statement, site *admit.Site) slot {
	s := slot{use: site.Use, plain: site.Plain}
	var families []family
	for _, c := range j.peerColumns(st, site) {
		if c == nil {
			families = append(families, unknown)
			continue
		}
		families = append(families, c.family())
		s.integer, s.unsigned = s.integer || c.fuseType() == fuse.Integer, s.unsigned || c.unsigned
	}
	if site.Number {
		families = append(families, exact)
	}
	if site.Text {
		families = append(families, irregular)
	}
	if site.Unknown || families == nil {
		families = append(families, unknown)
	}
	s.family = families[0]
	for _, f := range families[1:] {
		s.family = s.family.with(f)
	}
	return s
}

// peerColumns gives the definition of each of a site's columns, or nil where that is in doubt.
func (j *judge) peerColumns(st *admit.Statement, site *admit.Site) (columns []*column) {
	r := j.rowsOf(site.Scan)
	for _, name := range site.Columns {
		columns = append(columns, r.soleColumn(name))
	}
	if site.Inserted == 0 {
		return columns
	}
	names := st.Write.Columns
	if len(names) == 0 && r.tables[0] != nil {
		names = r.tables[0].visible()
	}
	if site.Inserted > len(names) {
		return append(columns, nil)
	}
	return append(columns, r.soleColumn(admit.Column{Name: names[site.Inserted-1]}))
}

// soleColumn gives the one column that a name can mean, or nil if it may mean one
// of a view, of a subquery or of an enclosing query.
func (r *rows) soleColumn(name admit.Column) *column {
	var found []*column
	for i, t := range r.tables {
		switch {
		case name.Table != "" && !r.j.opts.NameCase.Same(name.Table, r.scan.Sources[i].Alias):
		case t == nil:
			return nil
		default:
			found = append(found, t.column(name.Name))
		}
	}
	if found = slices.DeleteFunc(found, func(c *column) bool { return c == nil }); len(found) != 1 {
		return nil
	}
	return found[0]
}
