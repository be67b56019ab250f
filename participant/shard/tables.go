package shard

import (
	"context"
	"fmt"
	"strings"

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

// RaiseFloor stores a floor with its ring, and then drops the markers that it makes needless.
func (s *Server) RaiseFloor(ctx context.Context, floor protocol.Floor) error {
	rows, err := s.chore(ctx, fmt.Sprintf("UPDATE %s, %s SET floor = %d, shards = %s WHERE epoch = %d; SELECT epoch FROM %[1]s",
		events.TableShard, events.TableRing, floor.At, quote(strings.Join(floor.Ring, " ")), s.epoch))
	if err != nil {
		return err
	}
	if len(rows) == 0 || number(rows[0][0]) != uint64(s.epoch) {
		return ErrFenced
	}
	return s.deleteBelow(ctx, events.TableMarkers, "gtid", int64(events.At(floor.Needs, 0)))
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
