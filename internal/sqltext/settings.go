package sqltext

import (
	"slices"
	"strings"

	"github.com/lockstep/lockstep/events"
)

// ForeignModes are MariaDB's other dialects, in which Lockstep could not tell what a statement reaches.
var ForeignModes = strings.Fields("ORACLE MSSQL DB2 MAXDB POSTGRESQL MYSQL323 MYSQL40 EMPTY_STRING_IS_NULL SIMULTANEOUS_ASSIGNMENT")

// InMode gives a dialect with the quoting of an sql_mode, as a server spells that.
func InMode(dialect events.Dialect, sqlMode string) events.Dialect {
	dialect.ANSIQuotes = strings.Contains(sqlMode, "ANSI_QUOTES")
	dialect.NoBackslashEscapes = strings.Contains(sqlMode, "NO_BACKSLASH_ESCAPES")
	return dialect
}

// ReadsAlike reports whether a text means the same in two dialects.
func ReadsAlike(text string, one, other events.Dialect) bool {
	if one.Encoding != other.Encoding && !isASCII(text) {
		return false
	}
	for a, b := Scan(text, one), Scan(text, other); !a.Done(); {
		if t := a.Next(); t != b.Next() || a.Value(t) != b.Value(t) {
			return false
		}
	}
	return true
}

// Unsettable says why no client or stored code may set a session variable, or gives "".
func Unsettable(name string) string {
	switch {
	case name == "sql_log_bin", slices.ContainsFunc(replicationPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }):
		return "Lockstep needs every commit in the binlog; for a dump, use --set-gtid-purged=OFF"
	case name == "insert_id", strings.HasPrefix(name, "rand_seed"):
		return "it would stay on a connection that others use next"
	case name == "xa_detach_on_prepare", name == "resultset_metadata", name == "debug", name == "debug_sync":
		return "Lockstep relies on its value"
	}
	return ""
}

var replicationPrefixes = strings.Fields(`binlog_format binlog_row_image binlog_row_value gtid_ pseudo_ rbr_ skip_replication
	original_ immediate_server require_row_format wsrep_`)
