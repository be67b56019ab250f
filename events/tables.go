package events

import (
	"encoding/hex"
	"fmt"
	"strings"
)

// Lockstep's own tables, in each shard's schema. The verifier finds their rows
// in binlogs, so their columns are as much a format as the log is.
const (
	// TableShard has one row: (one, cluster, shard, log_id, format, epoch, floor, direct).
	TableShard = "_lockstep_shard"
	// TableMarkers has a row (gtid, round, undone, binlog) for each group that wrote to the
	// shard, inserted in the group's own transaction and pruned below the floor.
	// For a one-phase group, binlog says where to look for its rows, and its undo sets undone.
	TableMarkers = "_lockstep_markers"
	// TableOutcomes has a row (id, digest, gtid, round, intent, clock, error)
	// for each id whose home or keeper is the shard. Error is JSON, or NULL for a commit.
	TableOutcomes = "_lockstep_outcomes"
	// TableRing has one row: (one, shards), the shard's Ring with spaces between the names.
	TableRing = "_lockstep_ring"
	// TableTallies has a row (epoch, slot, number), which each direct commit raises in its own transaction.
	TableTallies = "_lockstep_tallies"
)

// Branch tells which round an XA branch is of. An interactive transaction's
// branch begins before it has a round, so that has the Key alone.
type Branch struct {
	Round Round
	Key   Key
}

// Branch is the branch of one of the group's rounds.
func (g *Group) Branch(round Round) Branch {
	if g.Lane == SessionLane {
		return Branch{Key: g.Transactions[0].Digest}
	}
	return Branch{Round: round}
}

// XID names a branch. Each shard adds its own name as the qualifier.
func (b Branch) XID(log LogID) string {
	if b.Round.GTID == 0 {
		return xidPrefix(log) + b.Key.String()
	}
	return fmt.Sprintf("%s%d-%d", xidPrefix(log), b.Round.GTID, b.Round.N)
}

func xidPrefix(log LogID) string { return "lockstep-" + log.String() + "-" }

// ParseXID reads what XID wrote, and reports whether the name is of that log.
func ParseXID(log LogID, xid string) (b Branch, ok bool) {
	rest := strings.TrimPrefix(xid, xidPrefix(log))
	if key, err := hex.DecodeString(rest); err == nil && len(key) == len(b.Key) {
		b.Key = Key(key)
	} else if _, err := fmt.Sscanf(rest, "%d-%d", (*uint64)(&b.Round.GTID), &b.Round.N); err != nil {
		return Branch{}, false
	}
	return b, b.XID(log) == xid
}
