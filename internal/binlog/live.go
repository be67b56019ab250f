package binlog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lockstep/lockstep/internal/timing"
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

// errStalled means that a commit is logged, but does not finish.
var errStalled = errors.New("a commit on the server is stalled: no semi-synchronous replica acknowledges it")

// A commit that waits for the commit lock is not logged yet.
const committingSQL = `SELECT id, time, COALESCE(state, '') LIKE '%semi-sync%' FROM information_schema.processlist
	WHERE id <> CONNECTION_ID() AND command NOT LIKE 'Binlog%' AND COALESCE(state, '') NOT REGEXP '(commit|backup) lock'
	AND (state LIKE '%commit%' OR state LIKE '%semi-sync%' OR info LIKE 'COMMIT%' OR info LIKE 'XA COMMIT%')`

// Visible gives a position up to which a Scan sees every commit. A commit is
// logged before readers can see it, so it waits for those under way, however
// long they work. It gives up only on one whose replicas are silent.
func (s *Server) Visible(ctx context.Context) (Position, error) {
	end, err := s.End(ctx)
	if err != nil {
		return end, err
	}
	began := time.Now()
	waiting, err := s.committing(ctx)
	for worked := began; err == nil && len(waiting) > 0; {
		if time.Since(worked) > silence {
			return end, errStalled
		}
		waited := time.Since(began)
		time.Sleep(min(max(5*timing.Poll, waited/10), timing.Beat))
		var now map[uint64]commitState
		now, err = s.committing(ctx)
		maps.DeleteFunc(waiting, func(id uint64, _ commitState) bool {
			c, busy := now[id]
			return !busy || c.age+time.Second < waited
		})
		if !slices.ContainsFunc(slices.Collect(maps.Keys(waiting)), func(id uint64) bool { return now[id].unacknowledged }) {
			worked = time.Now()
		}
	}
	return end, err
}

type commitState struct {
	// age is in whole seconds.
	age            time.Duration
	unacknowledged bool
}

// committing gives each connection's commit.
func (s *Server) committing(ctx context.Context) (map[uint64]commitState, error) {
	commits := map[uint64]commitState{}
	return commits, s.each(ctx, committingSQL, nil, func(rows *sql.Rows) error {
		var id uint64
		var seconds int64
		var unacknowledged bool
		err := rows.Scan(&id, &seconds, &unacknowledged)
		commits[id] = commitState{time.Duration(seconds) * time.Second, unacknowledged}
		return err
	})
}
