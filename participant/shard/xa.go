package shard

import (
	"context"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/participant/wire"
)

// XID names the shard's branch, as XA statements take it.
func (s *Server) XID(branch events.Branch) string {
	return quote(branch.XID(s.Log)) + "," + quote(s.Name)
}

// Branches implements protocol.Shard.
func (s *Server) Branches(ctx context.Context) ([]events.Branch, error) {
	rows, err := s.chore(ctx, "XA RECOVER")
	// A sole writer needs no such right, but may have branches from before it was one.
	if s.Config.SoleWriter && wire.Errno(err) == mysql.ER_XAER_RMERR {
		return nil, nil
	}
	return s.ownBranches(rows), err
}

// ownBranches reads the rows of XA RECOVER.
func (s *Server) ownBranches(rows [][]events.Value) (branches []events.Branch) {
	for _, row := range rows {
		name, split := row[3].Text, number(row[1])
		if branch, ours := events.ParseXID(s.Log, name[:split]); ours && name[split:] == s.Name {
			branches = append(branches, branch)
		}
	}
	return branches
}

// Settle implements protocol.Shard.
func (s *Server) Settle(ctx context.Context, branch events.Branch, commit bool) error {
	verb := "XA ROLLBACK "
	if commit {
		verb = "XA COMMIT "
	}
	_, err := s.chore(ctx, verb+s.XID(branch))
	return err
}
