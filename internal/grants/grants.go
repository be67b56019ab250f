// Package grants lists the privileges that Lockstep's account needs.
package grants

import "strings"

// Grant is some privileges that serve one purpose.
type Grant struct {
	Privileges []string
	// Schema and Table say where they apply; empty is everywhere.
	Schema, Table string
	Purpose       string
	// Optional says that all else works without them.
	Optional bool
}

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

// OnServer gives those that are needed once on each server.
func OnServer(mariaDB bool) []Grant {
	const (
		binlog   = "read the binlog, for one-phase undo and binlogcheck"
		routines = "read the routines that statements call"
	)
	if mariaDB {
		return []Grant{
			{Privileges: []string{"REPLICATION SLAVE", "BINLOG MONITOR", "SLAVE MONITOR"}, Purpose: binlog},
			{Privileges: []string{"PROCESS"}, Purpose: "see lock waits and foreign keys"},
			{Privileges: []string{"SELECT"}, Schema: "mysql", Table: "proc", Purpose: routines},
		}
	}
	return []Grant{
		{Privileges: []string{"REPLICATION SLAVE", "REPLICATION CLIENT"}, Purpose: binlog},
		{Privileges: []string{"PROCESS"}, Purpose: "see InnoDB's transactions and tables"},
		{Privileges: []string{"XA_RECOVER_ADMIN"}, Purpose: "list prepared transactions after a crash"},
		{Privileges: []string{"SHOW_ROUTINE"}, Purpose: routines},
		{Privileges: []string{"SESSION_VARIABLES_ADMIN"}, Purpose: "use temporary tables in any transaction of a gateway client", Optional: true},
		{Privileges: []string{"SELECT"}, Schema: "performance_schema", Purpose: "see lock waits, and tell a replica from a primary"},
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
	case g.Schema == "performance_schema":
		on = g.Schema + ".*" // the server allows few privileges here, and knows it by this spelling
	case g.Schema != "":
		on = quote(wildcards.Replace(g.Schema)) + ".*"
	}
	return "GRANT " + strings.Join(g.Privileges, ", ") + " ON " + on + " TO " + account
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
