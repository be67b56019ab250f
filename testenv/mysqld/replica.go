package mysqld

import (
	"context"
	"errors"
	"fmt"
)

// ReplicaOptions adjusts StartReplica.
type ReplicaOptions struct {
	// SemiSync makes each commit on the source wait until a replica has received
	// it. There is no falling back: commits stall while no replica receives.
	SemiSync bool
	// From is a backup of the source to begin with, which saves replaying all its binlogs.
	From *Backup
	// Dir is as in Options.
	Dir string
}

var errNotReplica = errors.New("mysqld: the server is not a replica")

// StartReplica starts a read-only server with the same program, flags and
// passwords, which replays this one's binlogs from the start and follows them.
// It returns once the replica has caught up. The caller closes it.
func (s *Server) StartReplica(ctx context.Context, opts ReplicaOptions) (*Server, error) {
	id := newIdentity()
	id.Password, id.AdminPassword = s.identity.Password, s.identity.AdminPassword
	replica, err := start(ctx, Options{Dir: opts.Dir, Binary: s.build.binary, Flags: s.flags}, id, opts.From)
	if err != nil {
		return nil, err
	}
	replica.source = s
	if err := replica.follow(ctx, opts); err != nil {
		return nil, errors.Join(fmt.Errorf("mysqld: start a replica of %s: %w", s.Addr(), err), replica.Close())
	}
	return replica, nil
}

func (s *Server) follow(ctx context.Context, opts ReplicaOptions) error {
	if err := s.SetReadOnly(ctx, true); err != nil {
		return err
	}
	if opts.SemiSync {
		if err := s.enableSemiSync(ctx); err != nil {
			return err
		}
	}
	if opts.From != nil && s.MariaDB() {
		if _, err := s.admin.ExecContext(ctx, "SET GLOBAL gtid_slave_pos = @@gtid_binlog_pos"); err != nil {
			return err
		}
	}
	// The admin replicates, so that KillConnections leaves replication alone.
	change := fmt.Sprintf(byFlavor(s,
		`CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %d, SOURCE_USER = '%s', SOURCE_PASSWORD = '%s',
			SOURCE_CONNECT_RETRY = 1, SOURCE_RETRY_COUNT = 86400, SOURCE_AUTO_POSITION = 1, GET_SOURCE_PUBLIC_KEY = 1`,
		`CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = %d, MASTER_USER = '%s', MASTER_PASSWORD = '%s',
			MASTER_CONNECT_RETRY = 1, MASTER_USE_GTID = slave_pos`,
	), s.source.port.Number, adminUser, s.identity.AdminPassword)
	if _, err := s.admin.ExecContext(ctx, change); err != nil {
		return err
	}
	if err := s.ResumeReplication(ctx); err != nil {
		return err
	}
	return s.CatchUp(ctx)
}

// StopReplication stops a replica from receiving, so that it lags, and would
// lose the source's later commits if promoted.
func (s *Server) StopReplication(ctx context.Context) error {
	return s.control(ctx, "STOP REPLICA IO_THREAD")
}

// StopApplying stops a replica from applying what it receives, so that it lags
// but loses nothing if promoted.
func (s *Server) StopApplying(ctx context.Context) error {
	return s.control(ctx, "STOP REPLICA SQL_THREAD")
}

// ResumeReplication undoes StopReplication and StopApplying.
func (s *Server) ResumeReplication(ctx context.Context) error {
	return s.control(ctx, "START REPLICA")
}

// CatchUp waits until a replica has applied all that its source has committed so far.
func (s *Server) CatchUp(ctx context.Context) error {
	if s.source == nil {
		return errNotReplica
	}
	var position string
	query := byFlavor(s, "SELECT @@global.gtid_executed", "SELECT @@global.gtid_binlog_pos")
	if err := s.source.admin.QueryRowContext(ctx, query).Scan(&position); err != nil {
		return fmt.Errorf("read the position of %s: %w", s.source.Addr(), err)
	}
	return s.awaitApplied(ctx, position)
}

// Promote makes a replica a writable primary, once it has applied all that it
// has received. It leaves the old primary as it is, alive or not.
func (s *Server) Promote(ctx context.Context) error {
	// In this order, since MariaDB discards what it received once both threads stop.
	if err := s.control(ctx, "START REPLICA SQL_THREAD; STOP REPLICA IO_THREAD"); err != nil {
		return err
	}
	status, err := s.replicaStatus(ctx)
	if err != nil {
		return err
	}
	if err := s.awaitApplied(ctx, status[byFlavor(s, "Retrieved_Gtid_Set", "Gtid_IO_Pos")]); err != nil {
		return err
	}
	if err := s.control(ctx, "STOP REPLICA; RESET REPLICA ALL"); err != nil {
		return err
	}
	if err := s.disableSemiSyncReplica(ctx); err != nil {
		return err
	}
	return s.SetReadOnly(ctx, false)
}

func (s *Server) control(ctx context.Context, statements string) error {
	if _, err := s.replicaStatus(ctx); err != nil {
		return err
	}
	if _, err := s.admin.ExecContext(ctx, statements); err != nil {
		return fmt.Errorf("%s on %s: %w", statements, s.Addr(), err)
	}
	return nil
}
