package undo

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/binlog"
)

// formatPlace gives a marker's binlog column: a position before its commit, on the server with that id.
func formatPlace(server, offset, file string) string { return server + " " + offset + " " + file }

// parsePlace gives nil unless the place is on that server.
func parsePlace(place, server string) *binlog.Position {
	rest, ours := strings.CutPrefix(place, server+" ")
	number, file, _ := strings.Cut(rest, " ")
	offset, err := strconv.ParseUint(number, 10, 32)
	if !ours || err != nil {
		return nil
	}
	return &binlog.Position{File: file, Offset: uint32(offset)}
}

// find gives the transaction that inserted a round's marker.
func (s *source) find(ctx context.Context, round events.Round, place *binlog.Position) (*binlog.Transaction, error) {
	end, err := s.End(ctx)
	if err != nil {
		return nil, err
	}
	if place != nil {
		// A restored copy has the server's id and other files, so a miss here proves nothing.
		if commit, _ := s.scan(ctx, round, *place, end); commit != nil {
			return commit, nil
		}
	}
	files, err := s.Files(ctx)
	if err != nil {
		return nil, err
	}
	for _, start := range slices.Backward(files) {
		if commit, err := s.scan(ctx, round, start, end); commit != nil || err != nil {
			return commit, err
		}
		end = start
	}
	return nil, conflict("the binlog of %s no longer has its rows", s.Addr())
}

func (s *source) scan(ctx context.Context, round events.Round, from, to binlog.Position) (*binlog.Transaction, error) {
	reader := s.NewReader(from)
	defer reader.Close()
	for {
		t, err := reader.Read(ctx, to)
		if t == nil || marks(t, round) {
			return t, err
		}
		if t.Close(); t.Err() != nil {
			return nil, t.Err()
		}
	}
}

func marks(t *binlog.Transaction, round events.Round) bool {
	gtid, n := strconv.FormatUint(uint64(round.GTID), 10), strconv.Itoa(round.N)
	for c := range t.Changes() {
		if c.Table.Name == events.TableMarkers && len(c.Before) == 0 {
			return string(c.After.Cell(0).Text) == gtid && string(c.After.Cell(1).Text) == n
		}
	}
	return false
}
