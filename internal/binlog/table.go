package binlog

import (
	"fmt"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

// Table is a table as a stretch of the binlog has it. It never changes once made.
type Table struct {
	Name    string
	Columns []Column
	// Key indexes the columns of the primary key, in ascending order. It is
	// empty if there is none, or none is known.
	Key []int
	// Guessed says that names and key come from Current, as the binlog has none.
	// They are wrong if the table was altered since.
	Guessed bool
	// Current is the definition at the time of reading.
	Current *Definition

	// typed says that the binlog has the signs and character sets.
	typed bool
	types []byte
	meta  []uint16
}

// Column is a column of a Table.
type Column struct {
	Name string
	Type
	// Charset is empty unless the column holds strings, and it is known.
	Charset string

	// Stored, dataType and virtual are from the catalog, if it has the column. Stored is a generated column that rows hold.
	Stored   bool
	dataType string
	virtual  bool
	// padTo is the length of a BINARY.
	padTo int
	// logged is the type in the binlog.
	logged byte
}

// Column gives the index of a column, or -1.
func (t *Table) Column(name string) int { return indexOf(t.Columns, name) }

// SameShape reports whether images of the two tables can be compared.
func (t *Table) SameShape(other *Table) bool {
	return t == other || slices.Equal(t.types, other.types) && slices.Equal(t.meta, other.meta) && slices.Equal(t.Key, other.Key)
}

func (t *Table) fits(m *replication.TableMapEvent) bool {
	return slices.Equal(t.types, m.ColumnType) && slices.Equal(t.meta, m.ColumnMeta)
}

func newTable(name string, m *replication.TableMapEvent, current *Definition) *Table {
	t := &Table{
		Name: name, Columns: make([]Column, m.ColumnCount), Guessed: len(m.ColumnName) == 0, Current: current,
		types: slices.Clone(m.ColumnType), meta: m.ColumnMeta,
	}
	switch {
	case !t.Guessed:
		t.nameFrom(m)
	case len(current.columns) == len(t.Columns):
		copy(t.Columns, current.columns)
		t.Key = current.key
	default:
		for i := range t.Columns {
			t.Columns[i].Name = fmt.Sprintf("@%d", i+1)
		}
	}
	t.typeFrom(m)
	return t
}

func (t *Table) nameFrom(m *replication.TableMapEvent) {
	for i, name := range m.ColumnNameString() {
		if known := indexOf(t.Current.columns, name); known >= 0 {
			t.Columns[i] = t.Current.columns[known]
		}
		t.Columns[i].Name = name
		if slices.Contains(m.PrimaryKey, uint64(i)) {
			t.Key = append(t.Key, i)
		}
	}
}

// Named gives a Guessed table with the names and the key that it is known to have had,
// or nil if its images were read by a guess that does not fit those.
func (t *Table) Named(names []string, key []int) *Table {
	if !t.typed || len(names) != len(t.Columns) {
		return nil
	}
	named := *t
	named.Columns, named.Key, named.Guessed = slices.Clone(t.Columns), key, false
	for i, name := range names {
		var now Column
		if at := indexOf(t.Current.columns, name); at >= 0 {
			now = t.Current.columns[at]
		}
		c := &named.Columns[i]
		if c.virtual && !now.virtual {
			return nil
		}
		c.Name, c.Stored, c.dataType, c.virtual = name, now.Stored, now.dataType, now.virtual
	}
	return &named
}

// IsJSON reports whether the column holds MySQL's binary JSON. Its text in the
// binlog and in a live row may be spelt differently.
func (c *Column) IsJSON() bool { return c.logged == mysql.MYSQL_TYPE_JSON }

// IsNumber reports whether the column's cells are numbers.
func (c *Column) IsNumber() bool {
	switch c.logged {
	case mysql.MYSQL_TYPE_TINY, mysql.MYSQL_TYPE_SHORT, mysql.MYSQL_TYPE_INT24, mysql.MYSQL_TYPE_LONG, mysql.MYSQL_TYPE_LONGLONG,
		mysql.MYSQL_TYPE_NEWDECIMAL, mysql.MYSQL_TYPE_FLOAT, mysql.MYSQL_TYPE_DOUBLE, mysql.MYSQL_TYPE_YEAR:
		return true
	}
	return c.Unsigned
}
