package binlog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"
)

// Scan passes each live row of a table to visit, as the binlog would show it.
// It reads a snapshot, and locks no row.
func (s *Server) Scan(ctx context.Context, t *Table, visit func(Image)) error {
	tx, err := s.DB.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted, ReadOnly: true})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It only read.
	query, skipped := t.selectAll()
	// Only a prepared statement gives a FLOAT exactly.
	statement, err := tx.PrepareContext(ctx, query)
	if err != nil {
		return err
	}
	rows, err := statement.QueryContext(ctx)
	if err != nil {
		return err
	}
	defer rows.Close()
	values, targets := make([]any, len(t.Columns)), make([]any, len(t.Columns))
	for i := range values {
		targets[i] = &values[i]
	}
	var p packer
	var image Image
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		image = p.pack(image[:0], t, values, skipped)
		visit(image)
	}
	return rows.Err()
}

func (t *Table) selectAll() (query string, skipped []int) {
	terms := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		if format := liveFormat(c.dataType); format != "" && !c.virtual {
			terms[i] = fmt.Sprintf(format, quote(c.Name))
		} else {
			terms[i], skipped = "NULL", append(skipped, i)
		}
	}
	return "SELECT " + strings.Join(terms, ", ") + " FROM " + quote(t.Name), skipped
}

// liveFormat is the expression that gives a column as the binlog has it, if one does.
func liveFormat(dataType string) string {
	switch dataType {
	case "", "uuid", "inet4", "inet6":
		return ""
	case "bit", "enum", "set", "year":
		return "CAST(%s AS UNSIGNED)"
	case "decimal": // without ZEROFILL
		return "%s + 0"
	case "date", "time", "datetime", "timestamp":
		return "CAST(%s AS BINARY)"
	}
	return "%s"
}

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// ErrStalled means that a commit is logged, but does not finish.
var ErrStalled = errors.New("a commit on the server is stalled")

const (
	committingSQL = `SELECT id, time FROM information_schema.processlist WHERE id <> CONNECTION_ID() AND command NOT LIKE 'Binlog%'
		AND (state LIKE '%commit%' OR state LIKE '%semi-sync%' OR info LIKE 'COMMIT%' OR info LIKE 'XA COMMIT%')`
	stallLimit = 5 * time.Second
)

// Visible gives a position up to which a Scan sees every commit. A commit is
// logged before readers can see it, so it waits for those under way.
func (s *Server) Visible(ctx context.Context) (Position, error) {
	end, err := s.End(ctx)
	if err != nil {
		return end, err
	}
	began := time.Now()
	waiting, err := s.committing(ctx)
	for err == nil && len(waiting) > 0 {
		waited := time.Since(began)
		if waited > stallLimit {
			return end, ErrStalled
		}
		time.Sleep(5 * time.Millisecond)
		var ages map[uint64]time.Duration
		ages, err = s.committing(ctx)
		maps.DeleteFunc(waiting, func(id uint64, _ time.Duration) bool {
			age, busy := ages[id]
			return !busy || age+time.Second < waited
		})
	}
	return end, err
}

// committing gives the age, in whole seconds, of each connection's commit.
func (s *Server) committing(ctx context.Context) (map[uint64]time.Duration, error) {
	ages := map[uint64]time.Duration{}
	return ages, s.each(ctx, committingSQL, nil, func(rows *sql.Rows) error {
		var id uint64
		var seconds int64
		err := rows.Scan(&id, &seconds)
		ages[id] = time.Duration(seconds) * time.Second
		return err
	})
}
