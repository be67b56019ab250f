package binlog

import (
	"context"
	"database/sql"
	"encoding/binary"
	"iter"
	"regexp"
	"slices"
	"sync"
)

// backwardChunk is how much of a transaction Backward keeps in memory.
const backwardChunk = 1 << 20

// Backward yields the changes, last first. Check Err afterwards.
func (t *Transaction) Backward() iter.Seq[Change] {
	return func(yield func(Change) bool) {
		cuts := t.cuts()
		for i := len(cuts) - 1; i > 0; i-- {
			var chunk []Change
			for record := range t.changes.Between(cuts[i-1], cuts[i]) {
				chunk = append(chunk, t.change(slices.Clone(record)))
			}
			for _, c := range slices.Backward(chunk) {
				if !yield(c) {
					return
				}
			}
		}
	}
}

// cuts gives the offsets that part the changes into chunks.
func (t *Transaction) cuts() []int64 {
	cuts, at := []int64{0}, int64(0)
	var length [binary.MaxVarintLen64]byte
	for record := range t.changes.All() {
		if at-cuts[len(cuts)-1] >= backwardChunk {
			cuts = append(cuts, at)
		}
		at += int64(binary.PutUvarint(length[:], uint64(len(record))) + len(record))
	}
	return append(cuts, at)
}

// Files gives the start of each file that the server keeps, oldest first.
func (s *Server) Files(ctx context.Context) (files []Position, err error) {
	err = s.each(ctx, "SHOW BINARY LOGS", nil, func(rows *sql.Rows) error {
		columns, err := rows.Columns()
		if err != nil {
			return err
		}
		files = append(files, Position{Offset: firstOffset})
		targets := []any{&files[len(files)-1].File}
		for len(targets) < len(columns) {
			targets = append(targets, new(sql.RawBytes))
		}
		return rows.Scan(targets...)
	})
	return files, err
}

// CheckAccess fails unless the account can read the binlog.
func (s *Server) CheckAccess(ctx context.Context) error {
	end, err := s.End(ctx)
	if err != nil {
		return err
	}
	r := s.NewReader(Position{end.File, firstOffset})
	defer r.Close()
	return r.receive(ctx)
}

// definitions spares readers information_schema, which is slow.
type definitions struct {
	mu     sync.Mutex
	tables map[string]shown
}

type shown struct {
	ddl        string
	definition *Definition
}

var nextID = regexp.MustCompile(` AUTO_INCREMENT=\d+`)

// KeepDefinitions makes readers share a table's Definition for as long as SHOW
// CREATE TABLE stays the same, though its Triggers and Cascades may then be old.
// Call it before the first NewReader.
func (s *Server) KeepDefinitions() { s.kept = &definitions{tables: map[string]shown{}} }

func (s *Server) definition(ctx context.Context, table string) (*Definition, error) {
	var name, ddl string
	if s.kept == nil || s.DB.QueryRowContext(ctx, "SHOW CREATE TABLE "+quote(table)).Scan(&name, &ddl) != nil {
		return s.Describe(ctx, table)
	}
	s.kept.mu.Lock()
	defer s.kept.mu.Unlock()
	if ddl = nextID.ReplaceAllString(ddl, ""); s.kept.tables[table].ddl != ddl {
		d, err := s.Describe(ctx, table)
		if err != nil {
			return nil, err
		}
		s.kept.tables[table] = shown{ddl, d}
	}
	return s.kept.tables[table].definition, nil
}
