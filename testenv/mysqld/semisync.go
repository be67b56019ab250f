package mysqld

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-sql-driver/mysql"
)

const (
	errnoPluginInstalled = 1125
	// neverFallBack is the longest semi-sync timeout, in milliseconds.
	neverFallBack = "4294967295"
)

// enableSemiSync sets up a replica that has not yet connected, and its source.
func (s *Server) enableSemiSync(ctx context.Context) error {
	if err := s.installSemiSync(ctx, "replica"); err != nil {
		return err
	}
	if err := s.setGlobal(ctx, s.semiSyncReplicaVariable(), "ON"); err != nil {
		return err
	}
	if err := s.source.installSemiSync(ctx, "source"); err != nil {
		return err
	}
	prefix := byFlavor(s, "rpl_semi_sync_source_", "rpl_semi_sync_master_")
	for _, setting := range [][2]string{{"wait_point", "AFTER_SYNC"}, {"timeout", neverFallBack}, {"enabled", "ON"}} {
		if err := s.source.setGlobal(ctx, prefix+setting[0], setting[1]); err != nil {
			return err
		}
	}
	return nil
}

// disableSemiSyncReplica keeps MariaDB from trimming its binlog after a crash,
// as it does on what it takes for a semi-sync replica.
func (s *Server) disableSemiSyncReplica(ctx context.Context) error {
	if !s.MariaDB() {
		return nil
	}
	return s.setGlobal(ctx, s.semiSyncReplicaVariable(), "OFF")
}

func (s *Server) semiSyncReplicaVariable() string {
	return byFlavor(s, "rpl_semi_sync_replica_enabled", "rpl_semi_sync_slave_enabled")
}

func (s *Server) installSemiSync(ctx context.Context, role string) error {
	if s.MariaDB() {
		return nil // It is built in.
	}
	_, err := s.admin.ExecContext(ctx, fmt.Sprintf("INSTALL PLUGIN rpl_semi_sync_%[1]s SONAME 'semisync_%[1]s.so'", role))
	if errors.Is(err, &mysql.MySQLError{Number: errnoPluginInstalled}) {
		return nil
	}
	return err
}
