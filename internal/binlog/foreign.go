package binlog

import (
	"context"
	"database/sql"
	"fmt"
)

// Action is what a foreign key does to the rows that refer to one that changes.
type Action uint8

// The actions. InnoDB treats SET DEFAULT and NO ACTION as Restrict.
const (
	Restrict Action = iota
	Cascade
	SetNull
)

var actions = map[string]Action{"CASCADE": Cascade, "SET NULL": SetNull}

// ForeignKey is a constraint of a table of the schema.
type ForeignKey struct {
	// Name is empty if the DDL left it to the server, and Parent if it is in another schema.
	Name, Child, Parent string
	Columns, Referenced []string
	OnDelete, OnUpdate  Action
}

// MariaDB would open every schema's tables to join these two.
const (
	constraintsSQL = `SELECT constraint_name, table_name, unique_constraint_schema, referenced_table_name, delete_rule, update_rule
FROM information_schema.referential_constraints WHERE constraint_schema = DATABASE()`
	referencesSQL = `SELECT constraint_name, table_name, column_name, referenced_column_name FROM information_schema.key_column_usage
WHERE table_schema = DATABASE() AND referenced_column_name IS NOT NULL ORDER BY ordinal_position`
)

// ForeignKeys gives those that the schema has now.
func (s *Server) ForeignKeys(ctx context.Context) (keys []ForeignKey, err error) {
	index := map[[2]string]int{}
	err = s.each(ctx, constraintsSQL, nil, func(rows *sql.Rows) error {
		var name, child, schema, parent, onDelete, onUpdate string
		err := rows.Scan(&name, &child, &schema, &parent, &onDelete, &onUpdate)
		key := ForeignKey{Name: name, Child: s.Canonical(child), OnDelete: actions[onDelete], OnUpdate: actions[onUpdate]}
		if s.isSchema(schema) {
			key.Parent = s.Canonical(parent)
		}
		index[[2]string{name, key.Child}] = len(keys)
		keys = append(keys, key)
		return err
	})
	if err == nil && len(keys) > 0 {
		err = s.each(ctx, referencesSQL, nil, func(rows *sql.Rows) error {
			var name, child, column, referenced string
			err := rows.Scan(&name, &child, &column, &referenced)
			if i, ok := index[[2]string{name, s.Canonical(child)}]; ok {
				keys[i].Columns = append(keys[i].Columns, column)
				keys[i].Referenced = append(keys[i].Referenced, referenced)
			}
			return err
		})
	}
	if err != nil {
		return nil, fmt.Errorf("read the foreign keys: %w", err)
	}
	return keys, nil
}

// MayLogCascades reports whether the server may log the rows that a foreign key changes.
func (s *Server) MayLogCascades() bool { return !s.mariaDB() && !s.mySQL8() }
