package shard

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/participant/protocol"
)

// pruneBatch keeps each transaction that deletes old rows short.
const pruneBatch = 2000

// Markers implements protocol.Shard.
func (s *Server) Markers(ctx context.Context, from events.Position, earlier []events.Position) (map[events.Position]protocol.Marker, error) {
	query := fmt.Appendf(nil, "SELECT gtid, round, undone FROM %s WHERE gtid >= %d", events.TableMarkers, from)
	for _, gtid := range earlier {
		query = fmt.Appendf(query, " OR gtid = %d", gtid)
	}
	rows, err := s.chore(ctx, string(query))
	markers := make(map[events.Position]protocol.Marker, len(rows))
	for _, row := range rows {
		markers[events.Position(number(row[0]))] = protocol.Marker{Round: int(number(row[1])), Undone: number(row[2]) != 0}
	}
	return markers, err
}

// Lookup gives the committed outcome rows of those ids that have one.
func (s *Server) Lookup(ctx context.Context, ids ...string) (map[string]*events.Stored, error) {
	quoted := make([]string, len(ids))
	for i, id := range ids {
		quoted[i] = quote(id)
	}
	rows, err := s.chore(ctx, fmt.Sprintf("SELECT id, digest, gtid, round, intent, error, clock FROM %s WHERE id IN (%s)",
		events.TableOutcomes, strings.Join(quoted, ",")))
	found := make(map[string]*events.Stored, len(rows))
	for _, row := range rows {
		stored := &events.Stored{
			Digest: events.Digest([]byte(row[1].Text)), Intent: int(number(row[4])), Clock: int64(number(row[6])),
			Round: events.Round{GTID: events.Position(number(row[2])), N: int(number(row[3]))},
		}
		if !row[5].IsNull() {
			if err := json.Unmarshal([]byte(row[5].Text), &stored.Error); err != nil {
				return nil, fmt.Errorf("the outcome row of %s: %w", row[0].Text, err)
			}
		}
		found[row[0].Text] = stored
	}
	return found, err
}

// RaiseFloor stores a floor, and then drops the markers that it makes needless.
func (s *Server) RaiseFloor(ctx context.Context, floor protocol.Floor) error {
	rows, err := s.chore(ctx, fmt.Sprintf("UPDATE %s SET floor = %d WHERE epoch = %d; SELECT floor FROM %[1]s", events.TableShard, floor.At, s.epoch))
	if err != nil {
		return err
	}
	if len(rows) == 0 || number(rows[0][0]) != uint64(floor.At) {
		return ErrFenced
	}
	return s.deleteBelow(ctx, events.TableMarkers, "gtid", int64(events.At(floor.Needs, 0)))
}

// Mark stores a Direct event's mark, and fills in what the server is.
func (s *Server) Mark(ctx context.Context, d *events.Direct) error {
	rows, err := s.chore(ctx, fmt.Sprintf(`UPDATE %s SET direct = %d WHERE epoch = %d;
SHOW GLOBAL STATUS LIKE 'Rpl_semi_sync_%%_status'`, events.TableShard, d.Mark, s.epoch))
	d.Server = s.id
	d.SemiSync = slices.ContainsFunc(rows, func(row []events.Value) bool {
		return row[1].Text == "ON" && (strings.Contains(row[0].Text, "source") || strings.Contains(row[0].Text, "master"))
	})
	return err
}

// PruneOutcomes forgets the ids that ended before a time.
func (s *Server) PruneOutcomes(ctx context.Context, before time.Time) error {
	return s.deleteBelow(ctx, events.TableOutcomes, "clock", before.UnixMicro())
}

// deleteBelow counts first. A DELETE that looked for the end of its range
// would lock the row after it, which may be an open round's.
func (s *Server) deleteBelow(ctx context.Context, table, column string, bound int64) error {
	oldest := fmt.Sprintf("FROM %s WHERE %s < %d ORDER BY %[2]s LIMIT", table, column, bound)
	for {
		rows, err := s.chore(ctx, fmt.Sprintf("SELECT COUNT(*) FROM (SELECT 1 %s %d) old", oldest, pruneBatch))
		if err != nil || number(rows[0][0]) == 0 {
			return err
		}
		count := number(rows[0][0])
		if _, err := s.chore(ctx, fmt.Sprintf("DELETE %s %d", oldest, count)); err != nil || count < pruneBatch {
			return err
		}
	}
}
