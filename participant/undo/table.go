package undo

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/internal/binlog"
)

// definition is what an undo needs of a table, beyond what the binlog says.
type definition struct {
	// from is replaced when the table changes.
	from    *binlog.Definition
	columns []column
}

// table is a definition, matched with the binlog's images.
type table struct {
	name, quoted string
	// columns has those that can be assigned to, and key those that tell rows apart.
	columns, key []column
}

const (
	// keySQL picks a unique index with no NULL and no computed part, the primary key if it can.
	keySQL = `SELECT index_name FROM information_schema.statistics
WHERE table_schema = DATABASE() AND table_name = ? AND non_unique = 0 GROUP BY index_name
HAVING MIN(nullable = '' AND column_name IS NOT NULL) ORDER BY index_name <> 'PRIMARY', index_name LIMIT 1`
	columnsSQL = `SELECT column_name, data_type, COALESCE(character_set_name, ''), COALESCE(generation_expression, '') <> '',
LOWER(extra) LIKE '%on update%', column_name IN (SELECT column_name FROM information_schema.statistics
	WHERE table_schema = DATABASE() AND table_name = ? AND index_name = (` + keySQL + `))
FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = ? ORDER BY ordinal_position`
)

func (s *source) table(ctx context.Context, logged *binlog.Table) (*table, error) {
	d := s.tables[logged.Name]
	if d == nil || d.from != logged.Current {
		columns, err := readColumns(ctx, s.DB, logged.Name)
		if err != nil {
			return nil, err
		}
		d = &definition{logged.Current, columns}
		s.tables[logged.Name] = d
	}
	t := &table{name: logged.Name, quoted: quoteName(logged.Name)}
	for _, c := range d.columns {
		if c.at = logged.Column(c.name); c.at < 0 {
			return nil, conflict("table %q has been altered since: the binlog lacks column %q", t.name, c.name)
		}
		if c.inKey {
			t.key = append(t.key, c)
		}
		if !c.generated {
			t.columns = append(t.columns, c)
		}
	}
	if len(t.key) == 0 || len(d.columns) != len(logged.Columns) {
		return nil, conflict("table %q has been altered or dropped since", t.name)
	}
	return t, nil
}

func readColumns(ctx context.Context, db *sql.DB, table string) (columns []column, err error) {
	rows, err := db.QueryContext(ctx, columnsSQL, table, table, table)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var c column
		if err := rows.Scan(&c.name, &c.dataType, &c.charset, &c.generated, &c.followsRow, &c.inKey); err != nil {
			return nil, err
		}
		c.quoted, c.kind = quoteName(c.name), kindOf(c.dataType)
		columns = append(columns, c)
	}
	return columns, rows.Err()
}

func quoteName(name string) string { return string(admit.AppendName(nil, name)) }

// row has a cell for each of the binlog's columns, or is nil if there is no such row.
type row []binlog.Cell

// change is what the commit did to one row.
type change struct {
	*table
	before, after row
	size          int
}

func (t *table) change(c binlog.Change) change {
	cells := func(image binlog.Image) (r row) {
		for _, cell := range image.Cells() {
			r = append(slices.Grow(r, len(c.Table.Columns)-len(r)), cell)
		}
		return r
	}
	return change{t, cells(c.Before), cells(c.After), len(c.Before) + len(c.After)}
}

// rowKey names a row by the bytes of its key.
type rowKey struct{ table, key string }

func (t *table) keyOf(r row) rowKey {
	var key binlog.Image
	for _, c := range t.key {
		key = key.Append(r[c.at])
	}
	return rowKey{t.name, string(key)}
}

// show words a row for an operator.
func (t *table) show(r row) string {
	if r == nil {
		return "no row"
	}
	cells := make([]string, len(t.columns))
	for i, c := range t.columns {
		cells[i] = c.name + "=" + c.show(r[c.at])
	}
	return fmt.Sprintf("(%.*s)", maxRowShown, strings.Join(cells, ", "))
}
