package events

import "fmt"

// Lockstep's own tables, in each shard's schema. The verifier finds their rows
// in binlogs, so their columns are as much a format as the log is.
const (
	// TableShard has one row: (one, cluster, shard, log_id, format, epoch, floor).
	TableShard = "_lockstep_shard"
	// TableMarkers has a row (gtid, round) for each group that wrote to the
	// shard, inserted in the group's own transaction and pruned below the floor.
	TableMarkers = "_lockstep_markers"
	// TableOutcomes has a row (id, digest, gtid, round, intent, clock, error)
	// for each intent whose home is the shard. Error is JSON, or NULL for a commit.
	TableOutcomes = "_lockstep_outcomes"
)

// XID names a round's XA branches. Each shard adds its name as the qualifier.
func XID(log LogID, r Round) string {
	return fmt.Sprintf(xidFormat, uint64(log), uint64(r.GTID), r.N)
}

const xidFormat = "lockstep-%016x-%d-%d"

// ParseXID reads what XID wrote, and reports whether the name is of that log.
func ParseXID(log LogID, xid string) (r Round, ok bool) {
	var id uint64
	_, err := fmt.Sscanf(xid, xidFormat, &id, (*uint64)(&r.GTID), &r.N)
	return r, err == nil && XID(log, r) == xid
}
