package shard

import (
	"context"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/participant/wire"
)

// XID names the shard's branch of a round, as XA statements take it.
func (s *Server) XID(round events.Round) string {
	return quote(events.XID(s.Log, round)) + "," + quote(s.Name)
}

// Branches implements protocol.Shard.
func (s *Server) Branches(ctx context.Context) ([]events.Round, error) {
	rows, err := s.chore(ctx, "XA RECOVER")
	// A sole writer needs no such right, but may have branches from before it was one.
	if s.Config.SoleWriter && wire.Errno(err) == mysql.ER_XAER_RMERR {
		return nil, nil
	}
	var rounds []events.Round
	for _, row := range rows {
		name, split := row[3].Text, number(row[1])
		if round, ours := events.ParseXID(s.Log, name[:split]); ours && name[split:] == s.Name {
			rounds = append(rounds, round)
		}
	}
	return rounds, err
}

// Settle implements protocol.Shard.
func (s *Server) Settle(ctx context.Context, round events.Round, commit bool) error {
	verb := "XA ROLLBACK "
	if commit {
		verb = "XA COMMIT "
	}
	_, err := s.chore(ctx, verb+s.XID(round))
	return err
}
