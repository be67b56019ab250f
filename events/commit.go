package events

// Lane names a sequence of groups that each shard runs one at a time.
type Lane uint32

const (
	// SoloLane gives its group, which has one intent, a lane of its own.
	SoloLane Lane = iota
	// SessionLane is for an interactive transaction, which has run already.
	SessionLane
	// MainLane is where intents begin.
	MainLane
)

// Shared reports whether the lane's groups take turns.
func (l Lane) Shared() bool { return l >= MainLane }

// Group asks each shard that its transactions name to run round 0.
type Group struct {
	// Ref lets the writer recognise its own group in the log.
	Ref  uint64
	Lane Lane
	// Clock is what NOW() gives on every shard, in microseconds since 1970.
	Clock int64
	// Seed determines what RAND() gives.
	Seed         uint64
	Transactions []Transaction
	Plan         Plan
	// Shards has those of an interactive transaction, which has no statements here.
	Shards []string
	// Named says that the interactive transaction's user has read or set its id.
	Named bool
	// OnePhase lets shards commit before the decision, and undo that if it is abort.
	OnePhase bool
	// Asked has the shards that look for each id that has no keeper.
	Asked []string `format:"2"`
	// LiteralArgs says that the group was logged in format 1, when an argument
	// meant what its literal means. It is not stored.
	LiteralArgs bool `format:"-"`
}

// Plan lists, in ascending order, the intents of a group that do not simply
// run in a round.
type Plan []Exclusion

// Fate is what becomes of an intent that is left out of a round.
type Fate uint8

// The fates. Their numbers are stored in the log.
const (
	// FateWitness runs the intent up to its failed statement and takes that
	// back, to show that it fails in its place. Its home row says aborted.
	FateWitness Fate = iota + 1
	// FateAborted only writes the home row: the reason needs no witness.
	FateAborted
	// FateStored answers from the home row that the id already has.
	FateStored
	// FateRejected refuses the intent, and writes nothing.
	FateRejected
	// FateDeferred moves the intent to a later group.
	FateDeferred
	// FateIsolated moves the intent to a lane of its own.
	FateIsolated
	// FateHeld lets the intent wait outside the lanes, as it touches a table that is held.
	FateHeld
)

// Aborts reports whether the fate writes a home row that says aborted.
func (f Fate) Aborts() bool { return f == FateWitness || f == FateAborted }

// Exclusion is one intent's fate.
type Exclusion struct {
	Intent int
	Fate   Fate
	Error  *Error  // for FateWitness, FateAborted, FateRejected and FateHeld
	Stored *Stored // for FateStored
}

// Prepared says that a shard's XA branch of a round will outlive a crash.
type Prepared struct {
	Shard string
	Epoch Position
	Round Round
}

// Verdict is what a decision says.
type Verdict uint8

// The verdicts. Their numbers are stored in the log.
const (
	// Commit commits the round as it ran.
	Commit Verdict = iota + 1
	// NextRound rolls the round back, and runs the group with a new plan.
	NextRound
	// Abort rolls the round back and ends the group. Its intents may join others.
	Abort
	// Split is Abort, with the advice to try smaller groups.
	Split
)

// Decision ends a round, if it is the first valid one in the log.
type Decision struct {
	Round   Round
	Verdict Verdict
	// Plan, for every verdict but Commit, replaces the group's plan.
	Plan Plan
	// Reason explains an abort to people.
	Reason string
	// Votes has the results of a round that committed in one phase.
	Votes []Vote
}

// Applied says that a shard has durably committed its part of a group.
type Applied struct {
	Shard string
	Epoch Position
	GTID  Position
}

// Release ends a group that every shard applied, once its outcomes are published.
type Release struct {
	GTID Position
}

// Snapshot asks every shard to open a view for each reader. The views show just
// the commits decided before it, or before the last earlier one-phase group is.
type Snapshot struct {
	Readers []Key
}
