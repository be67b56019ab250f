package doctor

import (
	"fmt"
	"slices"

	"github.com/go-sql-driver/mysql"

	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/internal/grants"
	"github.com/lockstep/lockstep/participant/shard"
)

func useOf(spec config.Shard, mariaDB bool) grants.Use {
	return grants.Use{MariaDB: mariaDB, SoleWriter: spec.SoleWriter, Failover: len(spec.Failover) > 0}
}

func (s *Subject) checkGrants(found *shard.Inspection, spec config.Shard) {
	for _, g := range slices.Concat(grants.OnSchema(found.Schema), grants.OnServer(useOf(spec, found.MariaDB))) {
		s.Grants = append(s.Grants, g.Attempt(found.Account)...)
		g.Privileges = slices.DeleteFunc(g.Privileges, func(privilege string) bool { return able(found, g, privilege) })
		if len(g.Privileges) == 0 {
			continue
		}
		lack := fmt.Sprintf("the account may not %s; fix: %s", g.Purpose, g.SQL(found.Account))
		if g.Otherwise != "" {
			lack += ", or " + g.Otherwise
		}
		if g.Optional {
			s.Advice = append(s.Advice, lack)
		} else {
			s.Problems = append(s.Problems, lack)
		}
	}
}

// able reports whether the account can do what a privilege is for, by that or in any other way.
func able(found *shard.Inspection, g grants.Grant, privilege string) bool {
	has := func(privilege string) bool { return found.Grants.Give(privilege, g.Schema, g.Table) }
	if g.Schema == grants.PerformanceSchema {
		reads := func(table string) bool { return found.Grants.Give(privilege, g.Schema, table) }
		if !g.Optional {
			return reads("replication_applier_status") // it is filled even while performance_schema is off
		}
		return !found.PerformanceSchema || reads("data_lock_waits") && reads("threads") // while off, those are empty
	}
	switch privilege {
	case grants.XARecover:
		return found.XA
	case grants.SessionVariables:
		return found.TemporaryInXA
	case grants.ShowRoutine:
		return has(privilege) || has("SELECT")
	case "REPLICATION CLIENT":
		return has(privilege) || has("SUPER")
	}
	return has(privilege)
}

// guessGrants serves for an account that is yet to be made, on MySQL.
func guessGrants(dsn *mysql.Config, spec config.Shard) (statements []string) {
	for _, g := range slices.Concat(grants.OnSchema(dsn.DBName), grants.OnServer(useOf(spec, false))) {
		statements = append(statements, g.Attempt(grants.Account(dsn.User))...)
	}
	return statements
}
