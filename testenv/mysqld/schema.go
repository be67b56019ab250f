package mysqld

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/lockstep/lockstep/internal/grants"
)

// CreateSchema creates a utf8mb4 schema, grants it to the account of DSN, and
// runs a script in it as the mysql client would, DELIMITER lines included. If
// the script fails, the error names the line and the schema is dropped again.
func (s *Server) CreateSchema(ctx context.Context, name, script string) error {
	if _, err := s.admin.ExecContext(ctx, "CREATE DATABASE "+quoteName(name)+" CHARACTER SET utf8mb4"); err != nil {
		return fmt.Errorf("create schema %q: %w", name, err)
	}
	err := s.runScript(ctx, name, script)
	if err == nil {
		_, err = s.admin.ExecContext(ctx, grants.Script(grants.OnSchema(name), ordinaryAccount))
	}
	if err != nil {
		_, dropErr := s.admin.ExecContext(ctx, "DROP DATABASE IF EXISTS "+quoteName(name))
		return errors.Join(fmt.Errorf("create schema %q: %w", name, err), dropErr)
	}
	return nil
}

func quoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// runScript uses a connection of its own, since a script may change session state.
func (s *Server) runScript(ctx context.Context, schema, script string) error {
	db, err := s.OpenAdmin(schema)
	if err != nil {
		return err
	}
	defer db.Close()
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	for _, statement := range splitScript(script) {
		if _, err := conn.ExecContext(ctx, statement.sql); err != nil {
			return fmt.Errorf("line %d: %w", statement.line, err)
		}
	}
	var current sql.NullString
	if err := conn.QueryRowContext(ctx, "SELECT DATABASE()").Scan(&current); err != nil {
		return err
	}
	if !strings.EqualFold(current.String, schema) {
		return fmt.Errorf("the script moves to schema %q; remove its CREATE DATABASE and USE statements", current.String)
	}
	_, err = conn.ExecContext(ctx, "COMMIT") // The script may have turned autocommit off.
	return err
}
