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

// Vote is what a shard found when it ran a round. Unless it stalled, the shard
// holds its transaction open until the decision. With its group, a vote is the
// redo log.
type Vote struct {
	Shard string
	Epoch Position
	Round Round
	// Stall, if set, says why the shard gave the round up.
	Stall Stall
	// Suspect is the intent that was running at the stall, or NoSuspect.
	Suspect int
	// Wrote says that the transaction holds a marker. One that only read has none.
	Wrote bool
	// XA says that the shard will prepare with XA, and report Prepared.
	XA bool
	// SQLMode and TimeZone are the settings that a replay must use.
	SQLMode, TimeZone string
	// Updated is how many rows the UPDATE statements changed, witnesses aside.
	Updated uint64
	// Reports, in ascending order, covers each intent that ran a statement on
	// the shard or that has a row there already.
	Reports []Report
	// Redo has the Steps of an interactive transaction.
	Redo string
	// TwoPhase, if set, says why the shard cannot commit a one-phase group in one phase.
	TwoPhase string
	// Slow says that the round took long, though it waited for no lock.
	Slow bool
}

// NoSuspect is the Suspect of a stall that no one intent caused.
const NoSuspect = -1

// Stall is why a shard gave up a round.
type Stall uint8

// The stalls. Their numbers are stored in the log.
const (
	NoStall Stall = iota
	// StallSlow means that a statement was slow, waited or ran out of resources.
	StallSlow
	// StallOversize means that the group took too long, or its vote would not fit.
	StallOversize
	// StallBusy means that the same work may pass a moment later.
	StallBusy
)

// Report is what one intent did on one shard.
type Report struct {
	Intent int
	// Results has an entry for each of the intent's statements on this shard
	// that passed, in order, up to the first that did not.
	Results []Result
	// Generated has the indexes of the Results whose LastInsertID the server
	// drew. A replay must draw the same.
	Generated []int
	// Borrowed has the values of those statements' insert_id arguments, in order.
	Borrowed []uint64
	// Failure is set if a statement failed, or was refused (CodeInvalid).
	Failure *Error
	// Stored is set if the id has a row already; then nothing ran.
	Stored *Stored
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
