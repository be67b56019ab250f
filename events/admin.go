package events

// Takeover claims a shard. It is valid if Replaces is the shard's epoch; its
// position is then the new one, and every undecided round there is aborted.
type Takeover struct {
	Shard    string
	Replaces Position
	// Rebound is set by an operator, for a shard that brings outcomes from a former log.
	Rebound bool `format:"2"`
}

// Failed says that a shard cannot be brought in line with the log unaided.
type Failed struct {
	Shard string
	Epoch Position
	// GTID is the group at fault, if one is.
	GTID     Position
	Code     Code
	Evidence string
	Loss     Loss
	// IDs has the transactions of a group that cannot be undone, as that is no longer open.
	IDs []string
	// Transactions counts those of the group at fault that ran on the shard.
	Transactions int `format:"2"`
}

// Floor says that a shard is in line with the log, and that its recovery will
// need no message below Needs.
type Floor struct {
	Shard string
	Epoch Position
	Needs uint64
	// Ring, unless it is empty, says for which ids the shard can vouch.
	Ring Ring `format:"2"`
}

// Direct lets a recovery tell whether a server may have lost direct commits,
// of which the log knows nothing else.
type Direct struct {
	Shard string
	Epoch Position
	// Mark is stored in the shard, after all earlier direct commits. It only rises.
	Mark uint64
	// Open says that more direct commits may follow.
	Open bool
	// Server is the server's id, and SemiSync says that a replica gets each commit first.
	Server   uint64
	SemiSync bool
}

// Checkpoint is the fold's state after message Through. Open groups are held
// by reference, so it stays small.
type Checkpoint struct {
	Through uint64
	Writers Writers
	Shards  []ShardState
	// Trail has the position of every event that counted for a group that is
	// still open, in ascending order.
	Trail  []Position
	Active ActiveList
}

// Needs is the lowest message that a reader needs to start from the checkpoint.
func (c *Checkpoint) Needs() uint64 {
	if len(c.Trail) > 0 {
		return c.Trail[0].Seq()
	}
	return c.Through + 1
}

// ShardState is what the log says of a shard.
type ShardState struct {
	Name  string
	Epoch Position
	// Needs is from the shard's latest Floor.
	Needs uint64
	// Failure stands from a Failed event until the next Floor.
	Failure *Failed
	// Direct is the latest such event, if any.
	Direct *Direct
	// Barriers has the holds and denies that stand.
	Barriers []TableBarrier
	// Accepted stands until the next Floor.
	Accepted []Accept
	// Retired says that the log is not kept for the shard.
	Retired bool
	// Ring is from the latest Floor, and Rebound from any Takeover.
	Ring    Ring `format:"2"`
	Rebound bool `format:"2"`
}

// Origin is a checkpoint with the events that it refers to: all that a reader
// needs to go on from message Through+1. The zero Origin is the log's start.
type Origin struct {
	// At is the checkpoint's own position.
	At Position
	Checkpoint
	Records []Record
}
