package binlog

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// Definition is what the server says of a table now.
type Definition struct {
	// Exists is false if there is no such table or view, or the account cannot see it.
	Exists bool
	// Plain is set for an InnoDB table, but not for a view or a system-versioned table.
	Plain    bool
	Triggers bool
	// Cascades says that a foreign key passes the table's changes on, and
	// Cascaded that one passes changes to it.
	Cascades, Cascaded bool

	columns []Column
	key     []int
}

const definitionSQL = `SELECT table_type = 'BASE TABLE' AND engine <=> 'InnoDB',
	EXISTS (SELECT 1 FROM information_schema.triggers WHERE event_object_schema = DATABASE() AND event_object_table = ?),
	EXISTS (` + cascadeSQL + `unique_constraint_schema = DATABASE() AND referenced_table_name = ?),
	EXISTS (` + cascadeSQL + `constraint_schema = DATABASE() AND table_name = ?)
FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = ?`

const cascadeSQL = `SELECT 1 FROM information_schema.referential_constraints
	WHERE (update_rule IN ('CASCADE', 'SET NULL') OR delete_rule IN ('CASCADE', 'SET NULL')) AND `

const columnsSQL = `SELECT column_name, data_type, column_type LIKE '% unsigned%', extra LIKE '%VIRTUAL%', extra LIKE '%STORED%',
	COALESCE(character_set_name, ''), column_key = 'PRI'
FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = ? ORDER BY ordinal_position`

// Describe reads a table's definition.
func (s *Server) Describe(ctx context.Context, table string) (*Definition, error) {
	d := &Definition{}
	err := s.DB.QueryRowContext(ctx, definitionSQL, table, table, table, table).Scan(&d.Plain, &d.Triggers, &d.Cascades, &d.Cascaded)
	if errors.Is(err, sql.ErrNoRows) {
		return d, nil
	}
	if d.Exists = true; err == nil {
		err = s.each(ctx, columnsSQL, []any{table}, d.scanColumn)
	}
	if err != nil {
		return nil, fmt.Errorf("describe table %s: %w", table, err)
	}
	return d, nil
}

func (d *Definition) scanColumn(rows *sql.Rows) error {
	var c Column
	var inKey bool
	err := rows.Scan(&c.Name, &c.dataType, &c.Unsigned, &c.virtual, &c.Stored, &c.Charset, &inKey)
	c.logged = cmp.Or(dataTypes[c.dataType], mysql.MYSQL_TYPE_GEOMETRY)
	c.Kind, c.Charset = kinds[c.logged], charsetName(c.Charset)
	if c.Kind.IsString() {
		c.Charset = cmp.Or(c.Charset, Binary)
	} else {
		c.Charset = ""
	}
	if inKey {
		d.key = append(d.key, len(d.columns))
	}
	d.columns = append(d.columns, c)
	return err
}

// Table gives the table that Scan needs for one whose columns of today the binlog has not shown.
func (d *Definition) Table(name string) *Table {
	return &Table{Name: name, Columns: d.columns, Key: d.key, Current: d}
}

func indexOf(columns []Column, name string) int {
	return slices.IndexFunc(columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}
