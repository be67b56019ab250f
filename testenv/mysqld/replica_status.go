package mysqld

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
)

// errnoSourceCannotSend means, for one, that the binlogs needed are purged.
const errnoSourceCannotSend, errnoSourceCannotSendLogged = "1236", "13114"

// awaitApplied waits for a GTID position, unless replication breaks first.
func (s *Server) awaitApplied(ctx context.Context, position string) error {
	query := byFlavor(s, "SELECT GTID_SUBSET(?, @@global.gtid_executed)", "SELECT MASTER_GTID_WAIT(?, 0) = 0")
	return poll(ctx, func() (applied bool, err error) {
		if err := s.admin.QueryRowContext(ctx, query, position).Scan(&applied); applied || err != nil {
			return applied, err
		}
		return false, s.replicationError(ctx)
	})
}

func (s *Server) replicationError(ctx context.Context) error {
	status, err := s.replicaStatus(ctx)
	if err != nil {
		return err
	}
	problem := status["Last_SQL_Error"]
	if errno := status["Last_IO_Errno"]; errno == errnoSourceCannotSend || errno == errnoSourceCannotSendLogged {
		problem = status["Last_IO_Error"]
	}
	if problem != "" {
		return fmt.Errorf("replication to %s is broken: %s", s.Addr(), problem)
	}
	return nil
}

// replicaStatus returns SHOW REPLICA STATUS by column, as the columns vary by version.
func (s *Server) replicaStatus(ctx context.Context) (map[string]string, error) {
	rows, err := s.admin.QueryContext(ctx, "SHOW REPLICA STATUS")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	if !rows.Next() {
		return nil, cmp.Or(rows.Err(), errNotReplica)
	}
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	values, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	if err := rows.Scan(targets...); err != nil {
		return nil, err
	}
	status := make(map[string]string, len(columns))
	for i, column := range columns {
		status[column] = values[i].String
	}
	return status, nil
}
