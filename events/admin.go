package events

import "slices"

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
	// Floor is, for LossHistory, the checkpoint from which the shard needs the log.
	Floor Position `format:"2"`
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

// Direct lets a recovery tell whether a server has lost direct commits, of which
// the log knows nothing else. It counts if the epoch is the shard's, or if it
// goes on from its epoch's last one: that is open, and has the same Mark.
type Direct struct {
	Shard string
	Epoch Position
	// Mark is stored in the shard before an event first gives it. It only rises.
	Mark uint64
	// Open says that direct commits may be acknowledged that Tallies lacks.
	Open bool
	// Server is the server's id.
	Server uint64
	// SemiSync was set in format 1, and proves nothing: any replica may be the
	// one that has a commit, or none.
	SemiSync bool
	// Identity is a hash of what tells the server from its replicas and copies.
	Identity uint64 `format:"2"`
	// Tallies has, for each slot, the number of the epoch's last acknowledged commit.
	Tallies []uint64 `format:"2"`
}

// Checkpoint is the fold's state after message Through. Open groups are held
// by reference. One that is long all the same is logged in pieces.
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
	// EarlierDirects has the last Direct of some epochs before that of Direct, oldest first.
	EarlierDirects []Direct `format:"2"`
}

// Directs gives a new list of EarlierDirects and then Direct.
func (s ShardState) Directs() []Direct {
	if s.Direct == nil {
		return nil
	}
	return append(slices.Clone(s.EarlierDirects), *s.Direct)
}

// Origin is a checkpoint with the events that it refers to: all that a reader
// needs to go on from message Through+1. The zero Origin is the log's start.
type Origin struct {
	// At is the checkpoint's own position.
	At Position
	Checkpoint
	Records []Record
	// Incomplete says that some of the events were in a message that has been skipped.
	Incomplete bool
}
