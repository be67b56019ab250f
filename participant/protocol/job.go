package protocol

import (
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/projector"
)

// Job is work on the shard's server. Each one but Drop and Cancel is answered
// by a call of Machine.Done. A round has at most one such job under way.
type Job struct {
	Kind JobKind
	// Tenure counts the machine's attempts to own the shard. Connections belong
	// to one tenure, and news from an earlier one is ignored.
	Tenure int
	// Attempt is the round that the job is about, if any.
	Attempt projector.Attempt
	// Epoch and Replaces are, for Recover, the takeover's position and its content.
	Epoch, Replaces events.Position
	// Floor is for RaiseFloor, and for Recover if the shard has never served.
	Floor *Floor
	// Direct is for Mark.
	Direct *events.Direct
	// Directs has, for Recover, what the log says of direct commits.
	Directs []events.Direct
	// Accepted has, for Recover, the failures that it may pass.
	Accepted []events.Accept
	// Readers is for OpenViews.
	Readers []events.Key
	// IDs is for LookUp, and Rows for StoreCopies.
	IDs  []string
	Rows []*events.OutcomeRow
	// Page is what Collect asks of the shard Source.
	Source string
	Page   *events.PageRequest

	startedAfter Stamp
}

// JobKind is the type of a Job.
type JobKind uint8

// The kinds of job.
const (
	// Connect finds the primary, checks its settings and binds it to the log.
	Connect JobKind = iota + 1
	// Recover calls RecoverShard, and gives Result.Floor and Result.Standing.
	Recover
	// Execute runs a round and gives Result.Vote. Unless that stalled, the
	// transaction stays open. For an interactive transaction, it adds the marker.
	Execute
	// Cancel hastens the end of the round's Execute.
	Cancel
	// Ping fails unless the round's transaction is still open.
	Ping
	Prepare
	Commit
	Rollback
	RaiseFloor
	// OpenViews starts a transaction with a consistent snapshot for each reader.
	OpenViews
	// Mark stores Direct.Mark in the shard.
	Mark
	// Drop closes the tenure's connections.
	Drop
	// LookUp reads outcome rows, without locks, and gives Result.Found.
	LookUp
	// StoreCopies stores outcome rows, each in the place of any earlier one of its id.
	StoreCopies
	// Collect stores a page of another shard's outcome rows, and gives Result.Next.
	Collect
)

// Vital reports whether the job's failure ends the tenure. The others can be tried again.
func (k JobKind) Vital() bool {
	return k != RaiseFloor && k != LookUp && k != StoreCopies && k != Collect
}

// Result is how a job ended.
type Result struct {
	Vote *events.Vote
	// LockedAt is set if Execute took no lock that a rival could have held.
	LockedAt Stamp
	Floor    Floor
	Standing Standing
	Found    map[string]*events.Stored
	Next     string
	Err      error
}

// Floor is a checkpoint before which the shard has every commit, and every id
// that Ring gives it to keep.
type Floor struct {
	At             events.Position
	Through, Needs uint64
	Ring           events.Ring
}

func floorOf(at events.Position, k *events.Checkpoint, ring events.Ring) Floor {
	return Floor{At: at, Through: k.Through, Needs: k.Needs(), Ring: ring}
}

// Effects is what the machine wants done.
type Effects struct {
	Jobs   []Job
	Append []events.Event
	Beat   *events.Beat
	Offers []*events.Vote
	// Granted has the asks that may go ahead.
	Granted []Ticket
	// Ended has the rounds that are now both applied and decided, or else rolled back.
	Ended []events.Round
}
