package events

// FormerLog is the GTID in an outcome row that was written under an earlier log. No event has it.
const FormerLog Position = 1

// Note says who asked for an operator's event, and why.
type Note struct{ By, Reason string }

// BarrierMode is what becomes of new transactions on a table.
type BarrierMode string

// The modes.
const (
	Hold  BarrierMode = "hold"  // they wait
	Deny  BarrierMode = "deny"  // they are rejected
	Allow BarrierMode = "allow" // there is no barrier
)

// CodeDenied rejects an intent that touches a denied table.
const CodeDenied Code = "denied"

// Refuses reports whether a shard that reports the code has run nothing of the intent.
func (c Code) Refuses() bool { return c == CodeInvalid || c == CodeDenied || c == CodeUnavailable }

// Barrier sets the mode of some tables of a shard or, with no Tables, that of the whole shard.
type Barrier struct {
	Shard  string
	Tables []string
	Mode   BarrierMode
	// Lifts, if set, limits an Allow to what the Barrier at that position set.
	Lifts Position
	Note
}

// TableBarrier is a hold or a deny that stands.
type TableBarrier struct {
	// Table is empty for the whole shard.
	Table string
	Mode  BarrierMode
	// At is the Barrier's position, and Since its time in microseconds since 1970.
	At    Position
	Since int64
	// InForce says that no transaction that touches the table is open, prepared or can be undone.
	InForce bool
	Note
}

// Enforced says that what the Barrier at a position set is in force.
type Enforced struct {
	Shard   string
	Epoch   Position
	Barrier Position
}

// Loss says what a shard that has failed with CodeDataLost lacks. Without one, no Accept helps.
type Loss string

// The losses.
const (
	LossCommits   Loss = "commits"   // of the log, which cannot be replayed
	LossDirect    Loss = "direct"    // commits that the log never had
	LossHistory   Loss = "history"   // the log from the shard's floor on
	LossDecisions Loss = "decisions" // the log lacks commits that the shard has
)

// Accept lets a shard's recovery pass its failure. It is valid if GTID, Code and
// Loss are those of the failure that stands. It changes no decision.
type Accept struct {
	Shard string
	GTID  Position
	Code  Code
	Loss  Loss
	// All also covers the other groups that fail with that code in the same recovery.
	All bool
	// Floor is, for LossHistory, the checkpoint to go on from.
	Floor Position
	Note
}

// Wake asks a failed shard's participant to try again now.
type Wake struct {
	Shard string
	Note
}

// Retire stops keeping the log for a shard, until it is next heard of. It is
// valid if no open group names the shard.
type Retire struct {
	Shard string
	Note
	// KeepIDs makes it valid only if the other shards have all the shard's ids.
	KeepIDs bool `format:"2"`
}

func (*Barrier) tag() tag  { return tagBarrier }
func (*Enforced) tag() tag { return tagEnforced }
func (*Accept) tag() tag   { return tagAccept }
func (*Wake) tag() tag     { return tagWake }
func (*Retire) tag() tag   { return tagRetire }

// Topic implements Event.
func (*Barrier) Topic() string { return topicAdmin }

// Topic implements Event.
func (*Enforced) Topic() string { return topicAdmin }

// Topic implements Event.
func (*Accept) Topic() string { return topicAdmin }

// Topic implements Event.
func (*Wake) Topic() string { return topicAdmin }

// Topic implements Event.
func (*Retire) Topic() string { return topicAdmin }
