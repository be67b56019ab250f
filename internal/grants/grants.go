// Package grants lists the privileges that Lockstep's account needs.
package grants

import (
	"fmt"
	"strings"
)

// Grant is some privileges that serve one purpose.
type Grant struct {
	Privileges []string
	// Schema and Table say where they apply; empty is everywhere.
	Schema, Table string
	Purpose       string
	// Optional says that all else works without them.
	Optional bool
	// Restricted says that some managed services cannot grant it. It then has one privilege, on everything.
	Restricted bool
	// Otherwise names what does as well.
	Otherwise string
}

// The privileges whose abilities can also be had in other ways.
const (
	XARecover        = "XA_RECOVER_ADMIN"
	ShowRoutine      = "SHOW_ROUTINE"
	SessionVariables = "SESSION_VARIABLES_ADMIN"
)

// OnSchema gives those that apply to a shard's schema.
func OnSchema(schema string) []Grant {
	on := func(purpose string, privileges ...string) Grant {
		return Grant{Privileges: privileges, Schema: schema, Purpose: purpose}
	}
	optional := func(g Grant) Grant {
		g.Optional = true
		return g
	}
	return []Grant{
		on("run transactions, and keep Lockstep's own tables", "SELECT", "INSERT", "UPDATE", "DELETE", "CREATE"),
		on("see what a statement reaches", "TRIGGER", "SHOW VIEW", "EXECUTE"),
		on("run DDL", "ALTER", "DROP", "INDEX", "REFERENCES", "CREATE VIEW"),
		optional(on("create temporary tables for gateway clients", "CREATE TEMPORARY TABLES")),
		optional(on("create and drop routines for gateway clients", "CREATE ROUTINE", "ALTER ROUTINE")),
	}
}

// PerformanceSchema is the schema that shows lock waits and replication on MySQL.
const PerformanceSchema = "performance_schema"

// Use is what the grants on a server depend on.
type Use struct {
	MariaDB, SoleWriter bool
	// Failover says that the shard has other servers, which may be replicas.
	Failover bool
}

// OnServer gives those that are needed once on each server. All that is
// not Restricted can be granted on RDS, Aurora, Cloud SQL and Azure.
func OnServer(use Use) []Grant {
	const (
		binlog   = "read the binlog, for one-phase undo and binlogcheck"
		routines = "run routines that other accounts have defined"
	)
	if use.MariaDB {
		return []Grant{
			{Privileges: []string{"REPLICATION SLAVE", "BINLOG MONITOR"}, Purpose: binlog},
			{Privileges: []string{"PROCESS"}, Purpose: "see lock waits and foreign keys"},
			{Privileges: []string{"SELECT"}, Schema: "mysql", Table: "proc", Purpose: routines, Optional: true},
		}
	}
	restricted := func(privilege, purpose, otherwise string) Grant {
		return Grant{Privileges: []string{privilege}, Purpose: purpose, Optional: true, Restricted: true, Otherwise: otherwise}
	}
	xa := restricted(XARecover, "commit across shards a gateway transaction that cannot be replayed", "")
	if !use.SoleWriter {
		xa = restricted(XARecover, "list prepared transactions after a crash", "set sole_writer if only Lockstep writes there")
		xa.Optional = false
	}
	insight := Grant{Privileges: []string{"SELECT"}, Schema: PerformanceSchema, Purpose: "tell a replica from a primary"}
	if !use.Failover {
		insight.Purpose, insight.Optional = "see exactly who holds a row lock, so a long wait may be taken for a deadlock", true
	}
	return []Grant{
		{Privileges: []string{"REPLICATION SLAVE", "REPLICATION CLIENT"}, Purpose: binlog},
		{Privileges: []string{"PROCESS"}, Purpose: "see lock waits and foreign keys"},
		insight,
		xa,
		restricted(ShowRoutine, routines, "grant SELECT ON *.*"),
		restricted(SessionVariables, "use temporary tables in any transaction of a gateway client",
			"turn the server's xa_detach_on_prepare off"),
	}
}

// wildcards is needed because GRANT reads a schema's name as a pattern.
var wildcards = strings.NewReplacer(`\`, `\\`, `_`, `\_`, `%`, `\%`)

// SQL is the statement that gives the privileges to an account, which is quoted already.
func (g Grant) SQL(account string) string {
	on := "*.*"
	switch {
	case g.Table != "":
		on = quote(g.Schema) + "." + quote(g.Table)
	case g.Schema == PerformanceSchema:
		on = g.Schema + ".*" // the server allows few privileges here, and knows it by this spelling
	case g.Schema != "":
		on = quote(wildcards.Replace(g.Schema)) + ".*"
	}
	return "GRANT " + strings.Join(g.Privileges, ", ") + " ON " + on + " TO " + account
}

// Attempt is SQL for whoever sets the account up. It passes over an optional
// privilege that they may not grant, so that one script serves on any service.
func (g Grant) Attempt(account string) []string {
	if !g.Optional || !g.Restricted {
		return []string{g.SQL(account)}
	}
	return []string{
		fmt.Sprintf("SET @attempt = COALESCE((SELECT '%s' FROM information_schema.user_privileges WHERE privilege_type = '%s' "+
			"AND is_grantable = 'YES' AND REPLACE(grantee, '''', '') = CURRENT_USER()), 'DO 0')",
			strings.ReplaceAll(g.SQL(account), "'", "''"), g.Privileges[0]),
		"PREPARE attempt FROM @attempt",
		"EXECUTE attempt",
	}
}

// Script is the statements for some grants.
func Script(grants []Grant, account string) string {
	var script strings.Builder
	for _, g := range grants {
		script.WriteString(g.SQL(account) + ";\n")
	}
	return script.String()
}

// Account names a user on any host.
func Account(user string) string { return quote(user) + "@`%`" }

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
