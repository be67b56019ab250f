package shard

import (
	"cmp"
	"context"
	"errors"

	driver "github.com/go-sql-driver/mysql"

	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/participant/catalog"
)

// Addrs lists the servers that may be a shard's primary.
func Addrs(spec config.Shard, dsn *driver.Config) []string {
	return append([]string{dsn.Addr}, spec.Failover...)
}

// Inspection is what one of a shard's servers says of itself.
type Inspection struct {
	Settings
	// Account is quoted as GRANT takes it.
	Account string
	Grants  catalog.Grants
	Primary bool
	// SharesStorage says that it only reads another server's files, as a reader of Aurora does.
	SharesStorage bool
	// PerformanceSchema says that it is on.
	PerformanceSchema bool
	// Refusals has the reasons for which a participant would not use the server.
	Refusals []error
}

// Inspect makes a participant's checks on a server, and changes nothing. Without opts.Log, any log will do.
func Inspect(ctx context.Context, opts Options, dsn *driver.Config, addr string) (*Inspection, error) {
	s := &Server{Options: opts, Addr: addr, dsn: dsn}
	defer s.Close()
	probed := s.probe(ctx)
	if s.account == "" {
		return nil, probed
	}
	if err := cmp.Or(s.checkXA(), s.checkTemporary()); err != nil {
		return nil, err
	}
	found := &Inspection{Settings: s.Settings, Account: s.account, Primary: !errors.Is(probed, errReadOnly) && !errors.Is(probed, errReplica)}
	if found.Primary && probed != nil {
		found.Refusals = append(found.Refusals, probed)
	}
	rows, err := s.askAnchor(durableQuery)
	if err != nil {
		return nil, err
	}
	found.Refusals = append(found.Refusals, s.unfit(rows[0])...)
	if bound, _ := s.binding(); bound != nil { // a denial shows in the grants
		if s.Log == 0 {
			s.Log = bound.log
		}
		if err := s.checkBinding(bound); err != nil {
			found.Refusals = append(found.Refusals, err)
		}
	}
	if rows, err = s.askAnchor("SELECT @@innodb_read_only, @@performance_schema"); err != nil {
		return nil, err
	}
	found.SharesStorage, found.PerformanceSchema = number(rows[0][0]) != 0, number(rows[0][1]) != 0
	rows, err = s.askAnchor("SHOW GRANTS")
	found.Grants = catalog.Grants{Rows: rows, NameCase: s.NameCase}
	return found, err
}
