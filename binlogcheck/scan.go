package binlogcheck

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-sql-driver/mysql"

	"github.com/lockstep/lockstep/internal/binlog"
	"github.com/lockstep/lockstep/internal/spill"
)

// catalog is what the server has said for the next sweep. DDL is logged before
// anyone can see its effect, so the pass that follows shows what was out of date.
type catalog struct {
	read bool
	keys []binlog.ForeignKey
	// touched has the names of the tables that DDL has changed since keys was read.
	touched map[string]bool
	// rows has the images of all scans, and visible is a place up to which they saw every commit.
	rows    spill.Buffer
	visible binlog.Ordinal
}

// scan is a reading of a table's live rows.
type scan struct {
	// life is nil if the binlog has not shown today's columns. The rows are then in those of described.
	life      *life
	described *binlog.Table
	rows      span
	// failure says why the rows cannot be compared, if they cannot.
	failure  string
	outdated bool
}

// surveyed reports whether no DDL has come since the catalog was read.
func (s *shard) surveyed() bool { return s.catalog.read && len(s.catalog.touched) == 0 }

// scan checks the live markers, and reads the foreign keys and the live rows that the next sweep still lacks.
func (s *shard) scan(ctx context.Context, skipRows bool) (err error) {
	if s.surveyed() {
		return nil
	}
	clear(s.catalog.touched)
	if s.catalog.keys, err = s.host.ForeignKeys(ctx); err != nil {
		return err
	}
	if s.host.bound {
		err = s.checkMarkers(ctx)
	}
	if err == nil && s.host.bound && !skipRows {
		err = s.scanTables(ctx)
	}
	s.catalog.read = err == nil
	return err
}

func (s *shard) scanTables(ctx context.Context) error {
	if s.catalog.visible == 0 {
		visible, err := s.host.Visible(ctx)
		if err != nil {
			return err
		}
		s.catalog.visible = visible.Ordinal()
	}
	s.markChildrenWritten()
	for name, t := range s.tables.byName {
		if !t.written || t.life == nil && !t.era.whole || t.scan != nil && !t.scan.outdated {
			continue
		}
		if err := s.scanTable(ctx, t); err != nil {
			return fmt.Errorf("read table %s: %w", name, err)
		}
	}
	return nil
}

// markChildrenWritten counts a table as written by groups if their changes cascade to it.
func (s *shard) markChildrenWritten() {
	for grew := true; grew; {
		grew = false
		mark := func(parent, child *table) {
			if parent != nil && parent.written && !child.written {
				child.written, grew = true, true
			}
		}
		for _, r := range s.tables.rules {
			mark(r.parent, r.child)
		}
		for _, key := range s.catalog.keys {
			if key.OnDelete != binlog.Restrict || key.OnUpdate != binlog.Restrict {
				mark(s.tables.byName[key.Parent], s.tables.named(key.Child))
			}
		}
	}
}

// The refusals of a scan that DDL or grants explain: no such column or table, no right to it, or a new definition.
var unscannable = map[uint16]bool{1054: true, errNoSuchTable: true, 1142: true, 1143: true, 1412: true}

func (s *shard) scanTable(ctx context.Context, t *table) error {
	sc := &scan{life: t.life}
	if t.life == nil || t.stale {
		d, err := s.host.Describe(ctx, t.name)
		if err != nil {
			return err
		}
		if !d.Exists {
			t.scan = &scan{failure: "the server shows no such table"}
			return nil
		}
		sc.life, sc.described = nil, d.Table(t.name)
	} else {
		sc.described = t.life.Table
	}
	w, rows := &s.scratch, &s.catalog.rows
	sc.rows.From = rows.Size()
	var err error
	if len(sc.described.Key) > 0 {
		err = s.host.Scan(ctx, sc.described, func(image binlog.Image) {
			w.after = w.abridge(w.after, sc.described, image)
			rows.Add(w.after)
		})
	}
	sc.rows.To = rows.Size()
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok && unscannable[refusal.Number] {
		sc.failure, err = err.Error(), nil
	}
	if err == nil {
		t.scan = sc
	}
	return err
}

// adoptScans gives each scan that still holds a life. A check that follows makes up for the others in its next sweep.
func (s *shard) adoptScans(last bool) {
	for _, t := range s.tables.byName {
		switch sc := t.scan; {
		case sc == nil:
		case sc.outdated && last:
			s.limit("the live rows of table %s were not compared: DDL changed it during each of %d scans", t.name, maxScans)
		case sc.outdated:
		case sc.failure != "":
			s.limit("the live rows of table %s were not compared: %s", t.name, sc.failure)
		default:
			if sc.life == nil {
				sc.life = s.beginLife(t, sc.described)
				sc.life.described = true
			}
			// No DDL has come since the catalog named these columns.
			if len(sc.life.key) > 0 && !t.stale {
				t.layout, t.guessed = layoutOf(sc.life.Table), nil
			}
			s.needKey(sc.life)
			sc.life.era.live = sc.life
		}
	}
}

// forgetScans makes the next sweep read everything anew.
func (s *shard) forgetScans() {
	for _, t := range s.tables.byName {
		t.scan, t.era.live = nil, nil
	}
	s.catalog.rows.Close()
	s.catalog.read, s.catalog.visible = false, 0
}
