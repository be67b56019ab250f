package reparent

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/sqltext"
	"github.com/lockstep/lockstep/internal/timing"
)

// host is one of a shard's servers, reached with the admin's account.
type host struct {
	addr              string
	db                *sql.DB
	mariaDB, writable bool
	// sharesStorage says that it only reads another server's files, which no statement can change.
	sharesStorage bool
	epoch         uint64
}

func openHost(ctx context.Context, admin *mysql.Config, addr, schema string) (*host, error) {
	dsn := admin.Clone()
	dsn.Net, dsn.Addr, dsn.DBName, dsn.MultiStatements, dsn.Logger = "tcp", addr, schema, true, &mysql.NopLogger{}
	connector, err := mysql.NewConnector(dsn)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, timing.Silence)
	defer cancel()
	h := &host{addr: addr, db: sql.OpenDB(connector)}
	const query = "SELECT VERSION() LIKE '%MariaDB%', " + sqltext.ReadOnlyServer + " = 0, @@innodb_read_only, epoch FROM "
	err = h.db.QueryRowContext(ctx, query+events.TableShard).Scan(&h.mariaDB, &h.writable, &h.sharesStorage, &h.epoch)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", addr, err), h.db.Close())
	}
	return h, nil
}

func (h *host) pick(mySQL, mariaDB string) string {
	if h.mariaDB {
		return mariaDB
	}
	return mySQL
}

// exec is never interrupted, as nobody would know what the server has done.
func (h *host) exec(ctx context.Context, statements string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timing.Answer)
	defer cancel()
	if _, err := h.db.ExecContext(ctx, statements); err != nil {
		return fmt.Errorf("%s on %s: %w", statements, h.addr, err)
	}
	return nil
}

// demote outlasts a restart, except on MariaDB, which cannot store a setting.
func (h *host) demote(ctx context.Context) error {
	return h.exec(ctx, "SET lock_wait_timeout = 5; "+h.pick("SET PERSIST super_read_only = ON, PERSIST read_only = ON", "SET GLOBAL read_only = ON"))
}

func (h *host) makeWritable(ctx context.Context) error {
	return h.exec(ctx, h.pick("SET PERSIST super_read_only = OFF, PERSIST read_only = OFF", "SET GLOBAL read_only = OFF"))
}

func (h *host) promote(ctx context.Context) error {
	if err := h.exec(ctx, "STOP REPLICA; RESET REPLICA ALL"); err != nil {
		return err
	}
	return h.makeWritable(ctx)
}

// catchUp waits until the host has applied all that another has committed so far.
func (h *host) catchUp(ctx context.Context, source *host, wait time.Duration) error {
	var position string
	query := source.pick("SELECT IF(@@gtid_mode = 'ON', @@global.gtid_executed, '')",
		"SELECT IF(@@gtid_binlog_pos = '', @@gtid_slave_pos, @@gtid_binlog_pos)") // a replica need not log what it applies
	if err := source.db.QueryRowContext(ctx, query).Scan(&position); err != nil {
		return fmt.Errorf("%s: %w", source.addr, err)
	}
	if position == "" {
		return fmt.Errorf("%s has no GTIDs, so nothing shows that a replica has caught up; set gtid_mode = ON", source.addr)
	}
	var late int
	query = h.pick("SELECT WAIT_FOR_EXECUTED_GTID_SET(?, ?)", "SELECT MASTER_GTID_WAIT(?, ?)")
	if err := h.db.QueryRowContext(ctx, query, position, wait.Seconds()).Scan(&late); err != nil {
		return fmt.Errorf("%s: %w", h.addr, err)
	}
	if late != 0 {
		return fmt.Errorf("%s has not caught up with %s after %s; look at SHOW REPLICA STATUS there", h.addr, source.addr, wait)
	}
	return nil
}
