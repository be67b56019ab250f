// Package doctor checks that NATS and the shards' servers are fit for Lockstep. It changes nothing.
package doctor

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/go-sql-driver/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/binlog"
	"github.com/lockstep/lockstep/internal/bus"
	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/participant/shard"
)

// Run checks NATS, and every server of every shard.
func Run(ctx context.Context, cfg *config.Config) *Report {
	nats, log := checkNATS(ctx, cfg)
	report := &Report{Subjects: []Subject{nats}}
	for _, name := range cfg.ShardNames() {
		report.Subjects = append(report.Subjects, checkShard(ctx, shard.Options{Cluster: cfg.Name, Name: name, Log: log, Config: cfg.Shards[name]})...)
	}
	return report
}

func checkNATS(ctx context.Context, cfg *config.Config) (s Subject, _ events.LogID) {
	s.Name = "NATS"
	nc, err := bus.Connect(cfg, "doctor", slog.New(slog.DiscardHandler))
	if errors.Is(err, bus.ErrUnreachable) && cfg.NATS.Embedded() {
		s.Notes = append(s.Notes, "the embedded server is not running; it always syncs each write")
		return s, 0
	}
	if err != nil {
		s.Unreachable = err.Error()
		return s, 0
	}
	defer nc.Close()
	s.add(bus.CheckSync(ctx, cfg, nc))
	log, err := eventlog.Open(ctx, nc, cfg.Name)
	if errors.Is(err, eventlog.ErrNoLog) {
		s.Notes = append(s.Notes, "there is no log yet; the first start makes one")
		return s, 0
	}
	if s.add(err); err != nil {
		return s, 0
	}
	s.add(log.CheckStream())
	return s, log.ID
}

func checkShard(ctx context.Context, opts shard.Options) (subjects []Subject) {
	dsn, err := opts.Config.MySQL()
	if err != nil {
		return []Subject{{Name: "shard " + opts.Name, Problems: []string{err.Error()}}}
	}
	for _, addr := range shard.Addrs(opts.Config, dsn) {
		subjects = append(subjects, checkServer(ctx, opts, dsn, addr))
	}
	if !slices.ContainsFunc(subjects, func(s Subject) bool { return s.primary || s.Unreachable != "" }) {
		subjects[0].add(errors.New("none of the shard's servers is a writable primary; fix: promote one, or finish `lockstep reparent`"))
	}
	return subjects
}

func checkServer(ctx context.Context, opts shard.Options, dsn *mysql.Config, addr string) Subject {
	s := Subject{Name: fmt.Sprintf("shard %s at %s", opts.Name, addr)}
	found, err := shard.Inspect(ctx, opts, dsn, addr)
	if err != nil {
		s.Unreachable, s.Grants = err.Error(), guessGrants(dsn, opts.Config)
		return s
	}
	if s.primary = found.Primary; !s.primary {
		s.Notes = append(s.Notes, "it is read-only, or a replica")
	}
	s.add(found.Refusals...)
	s.checkGrants(found, opts.Config)
	if !found.PerformanceSchema && !found.MariaDB {
		s.Advice = append(s.Advice, performanceAdvice)
	}
	if found.SharesStorage {
		return s // it has no binlog until it is the writer
	}
	if err := s.checkBinlog(ctx, dsn, addr, found.MariaDB); err != nil {
		s.add(fmt.Errorf("for binlogcheck and one-phase commits: %w", err))
	}
	return s
}

const performanceAdvice = "performance_schema is OFF. Deadlocks across shards are still broken, but the holder of a lock " +
	"must at times be presumed, so a long wait may be taken for one; fix: start the server with performance_schema = ON"

func (s *Subject) checkBinlog(ctx context.Context, dsn *mysql.Config, addr string, mariaDB bool) error {
	dsn = dsn.Clone()
	dsn.Addr = addr
	server, err := binlog.Open(ctx, dsn)
	if err != nil {
		return err
	}
	defer server.Close()
	if distrustsCreators(ctx, server.DB) {
		s.Advice = append(s.Advice, trustAdvice(mariaDB))
	}
	return server.CheckFormat(ctx)
}

// distrustsCreators reports whether creating a trigger or a function takes SUPER.
// MySQL has deprecated the variable, so a server that lacks it gets no advice.
func distrustsCreators(ctx context.Context, db *sql.DB) bool {
	var distrusts bool
	err := db.QueryRowContext(ctx, "SELECT @@log_bin AND NOT @@global.log_bin_trust_function_creators").Scan(&distrusts)
	return err == nil && distrusts
}

func trustAdvice(mariaDB bool) string {
	fix := "SET PERSIST log_bin_trust_function_creators = 1"
	if mariaDB {
		fix = "SET GLOBAL log_bin_trust_function_creators = 1, and the same in the server's config file"
	}
	return "log_bin_trust_function_creators is OFF, so creating a trigger or a function through the gateway fails with error 1419; fix: " + fix
}
