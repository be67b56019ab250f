package binlog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/lockstep/lockstep/internal/sqltext"
)

// Server is a server, seen through one of its schemas. It is safe for concurrent use.
type Server struct {
	// DB gives text as raw bytes, and times in UTC.
	DB *sql.DB
	// ReadOnly says whether the server was read-only when it was opened.
	ReadOnly bool

	config    *mysql.Config
	dialer    *dialer
	version   string
	foldsCase bool
	encrypted bool
	kept      *definitions
}

// Open connects to the server and schema of a DSN.
func Open(ctx context.Context, dsn *mysql.Config) (*Server, error) {
	config := dsn.Clone()
	config.ParseTime, config.Logger = false, &mysql.NopLogger{}
	config.Params = map[string]string{"time_zone": "'+00:00'", "sql_mode": "''", "character_set_results": "binary", "autocommit": "1"}
	dialer, err := newDialer(config)
	if err != nil {
		return nil, err
	}
	config.DialFunc, config.Timeout, config.ReadTimeout, config.WriteTimeout = dialer.dial, 0, 0, silence
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, errors.Join(err, dialer.probes.Close())
	}
	s := &Server{DB: sql.OpenDB(connector), config: config, dialer: dialer}
	if err := s.inspect(ctx); err != nil {
		s.Close()
		return nil, fmt.Errorf("%s: %w", config.Addr, err)
	}
	return s, nil
}

func (s *Server) inspect(ctx context.Context) error {
	var name, cipher string
	if err := s.DB.QueryRowContext(ctx, "SHOW SESSION STATUS LIKE 'Ssl_cipher'").Scan(&name, &cipher); err != nil {
		return err
	}
	s.encrypted = cipher != ""
	return s.DB.QueryRowContext(ctx, "SELECT @@version, @@lower_case_table_names <> 0, "+sqltext.ReadOnlyServer).
		Scan(&s.version, &s.foldsCase, &s.ReadOnly)
}

// Close closes the connections.
func (s *Server) Close() {
	s.DB.Close()
	s.dialer.probes.Close()
}

// Addr is the server's address.
func (s *Server) Addr() string { return s.config.Addr }

// Canonical gives the spelling of a table's name that this package reports.
func (s *Server) Canonical(name string) string {
	if s.foldsCase {
		return strings.ToLower(name)
	}
	return name
}

func (s *Server) isSchema(name string) bool { return s.Canonical(name) == s.Canonical(s.config.DBName) }

func (s *Server) mariaDB() bool { return strings.Contains(s.version, "MariaDB") }

func (s *Server) mySQL8() bool { return strings.HasPrefix(s.version, "8.") }

// CheckFormat fails unless the server logs whole rows.
func (s *Server) CheckFormat(ctx context.Context) error {
	var on bool
	var format, image string
	err := s.DB.QueryRowContext(ctx, "SELECT @@log_bin, @@global.binlog_format, @@global.binlog_row_image").Scan(&on, &format, &image)
	switch {
	case err != nil:
		return err
	case !on:
		return fmt.Errorf("%s has log_bin=OFF, and needs ON; fix: start it with --log-bin", s.Addr())
	case format != "ROW":
		return fmt.Errorf("%s has binlog_format=%s, and needs ROW; fix: SET GLOBAL binlog_format = 'ROW'", s.Addr(), format)
	case image != "FULL":
		return fmt.Errorf("%s has binlog_row_image=%s, and needs FULL; fix: SET GLOBAL binlog_row_image = 'FULL'", s.Addr(), image)
	}
	return nil
}

// Start is the start of the oldest file that the server keeps.
func (s *Server) Start(ctx context.Context) (Position, error) {
	p, err := s.position(ctx, "SHOW BINARY LOGS")
	return Position{p.File, firstOffset}, err
}

// End is the end of the last transaction that was logged.
func (s *Server) End(ctx context.Context) (Position, error) { return s.position(ctx, s.StatusSQL()) }

// StatusSQL is the statement that gives that end, and then the schemas that are logged and ignored.
func (s *Server) StatusSQL() string {
	if s.mariaDB() || strings.HasPrefix(s.version, "8.0.") {
		return "SHOW MASTER STATUS"
	}
	return "SHOW BINARY LOG STATUS"
}

// position reads the first two columns of the first row; the rest vary by version.
func (s *Server) position(ctx context.Context, query string) (p Position, err error) {
	err = s.each(ctx, query, nil, func(rows *sql.Rows) error {
		if p.File != "" {
			return nil
		}
		columns, err := rows.Columns()
		targets := []any{&p.File, &p.Offset}
		for len(targets) < len(columns) {
			targets = append(targets, new(sql.RawBytes))
		}
		return errors.Join(err, rows.Scan(targets...))
	})
	if err == nil && p.File == "" {
		err = errors.New("the binlog is off")
	}
	if err != nil {
		return p, fmt.Errorf("%s on %s: %w", query, s.Addr(), err)
	}
	return p, nil
}

func (s *Server) each(ctx context.Context, query string, args []any, scan func(*sql.Rows) error) error {
	rows, err := s.DB.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
