package events

import (
	"encoding/hex"
)

// Limits on an interactive transaction.
const (
	// MaxRedoBytes bounds the statements that the log keeps of one shard. A transaction with more prepares with XA.
	MaxRedoBytes = 128 << 20
	// MaxFrameBytes bounds the data of one Frame or Answer.
	MaxFrameBytes = 512 << 10
)

// Key names an interactive transaction from its start. It is random, and
// serves as the transaction's Digest in the log.
type Key = Digest

func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// Frame is a gateway's request to a shard's owner, about one transaction. It
// travels outside the log, and gets one Answer.
type Frame struct {
	Key Key
	// Seq counts the transaction's frames to the shard from 0, so that a loss shows.
	Seq int
	Op  Op
	// Data is a piece of an encoded Call, or of what an Answer has asked for.
	Data string
}

// Op is what a Frame asks for.
type Op uint8

// The ops.
const (
	// OpPart brings a piece of the data that the next OpCall or OpPull completes.
	OpPart Op = iota + 1
	OpCall
	// OpPull lets a call go on, with what its last Answer asked for.
	OpPull
	// OpPoll asks about frame Seq. It is answered only if that one never will be.
	OpPoll
	// OpEnd rolls back, whatever is running. Seq does not matter.
	OpEnd
)

// Isolation is one of MySQL's isolation levels.
type Isolation uint8

// The isolation levels.
const (
	Serializable Isolation = iota
	RepeatableRead
	ReadCommitted
	// ReadUncommitted also sees one-phase commits that may yet be undone.
	ReadUncommitted
)

// String spells the level as the variable transaction_isolation does.
func (i Isolation) String() string {
	return [...]string{"SERIALIZABLE", "REPEATABLE-READ", "READ-COMMITTED", "READ-UNCOMMITTED"}[i&3]
}

// Access is how a transaction reads, and whether it may write.
type Access struct {
	Isolation Isolation
	// Snapshot says that its plain reads use the view that a Snapshot event opened.
	Snapshot bool
	ReadOnly bool
}

// Call is one thing for a transaction to do on a shard.
type Call struct {
	Kind CallKind
	// Began, in microseconds since 1970, and Access describe the transaction.
	Began int64
	Access
	// Logged says that the transaction will commit through the log.
	Logged bool
	// Final says that it has no other call, and commits if this one passes.
	Final bool
	// Savepoint is the latest that the transaction has set; they count from 1.
	// For CallRollbackTo it is the one to go back to.
	Savepoint int
	// After is the last message of the log that the gateway has heard of. A direct commit follows it.
	After uint64
	// Client names the session whose state a shard may keep from one transaction to the next: temporary
	// tables, named locks and table locks. Pinned says that this shard should have some.
	Client Key
	Pinned bool
	// Holds is on how many shards the client has a connection or locks already. It queues ahead of those with fewer.
	Holds  int
	Sketch Sketch
	Query
}

// CallKind is the type of a Call.
type CallKind uint8

// The kinds of call.
const (
	CallStatement CallKind = iota + 1
	CallRollbackTo
	// CallCommit commits directly, without the log.
	CallCommit
	// CallReserve takes a connection for the view that a Snapshot event will open.
	CallReserve
	// CallAwaited asks whether anything waits for the transaction. Like any call, it also checks a pin.
	CallAwaited
	// CallDescribe prepares a statement, and runs nothing.
	CallDescribe
	// CallDDL runs a statement that commits by itself, once no open transaction has touched its tables.
	CallDDL
	// CallLock does LOCK TABLES for the sketch's tables, or for all if it has none, and CallUnlock undoes that.
	CallLock
	CallUnlock
	// CallLeave drops all that the shard keeps for the client.
	CallLeave
)

// Answer is the reply to a Frame.
type Answer struct {
	Seq int
	// Data is a piece of what goes to the client: packets, each after its kind and its length as varints.
	Data string
	// More asks for the next frame. That must bring the value of Variable, which starts with @, or the next piece of the Upload, if set.
	More     bool
	Variable string
	Upload   bool
	// Done is set once the call has ended. With neither it nor More, the shard
	// has no such transaction, or has lost its place in it.
	Done *Done
}

// Done is how a call ended.
type Done struct {
	// Rows says that the last result was rows, whose end has yet to be sent. Otherwise its OK packet has.
	Rows bool
	// Affected, InsertID, Status and Info are as in the server's last packet.
	Affected, InsertID uint64
	Status             uint16
	Info               string
	// LastInsertID is what LAST_INSERT_ID() gives from now on, and FoundRows what FOUND_ROWS() does, if Rows.
	LastInsertID, FoundRows uint64
	// Error is set if the call failed. Unless Ended, only its own effects are gone.
	Error *Condition
	// Ended says that the transaction is over on the shard.
	Ended bool
	// Seen is, after a commit, the last message of the log that the shard has read.
	Seen uint64
	// Wrote says that the transaction has written on the shard.
	Wrote bool
	// Unloggable, if set, says why the transaction can commit only directly.
	Unloggable string
	// Pinned says that the shard keeps state for the client, and Unpinned that it has lost some.
	Pinned, Unpinned bool
	// Awaited answers CallAwaited.
	Awaited bool
}

// Condition is an error, warning or note, as MySQL gives them.
type Condition struct {
	Level   string
	Errno   uint16
	State   string
	Message string
}

func (c *Condition) Error() string { return c.Message }

// The errors that Lockstep itself gives to MySQL clients.
const (
	ErrnoRetry   = 1213
	ErrnoUnknown = 1180
	ErrnoRefused = 1235
)

// Retry says that a transaction was rolled back, and may pass if run again.
func Retry(why string) *Condition {
	return &Condition{Level: "Error", Errno: ErrnoRetry, State: "40001", Message: why + "; try restarting transaction"}
}

// InDoubt says that a transaction may or may not have committed.
func InDoubt(why string) *Condition {
	return &Condition{Level: "Error", Errno: ErrnoUnknown, State: "HY000", Message: why}
}

// Refuse says that Lockstep cannot do what was asked.
func Refuse(why string) *Condition {
	return &Condition{Level: "Error", Errno: ErrnoRefused, State: "42000", Message: why}
}

// Lease names the transactions that a gateway has open, and its clients that have pinned state.
type Lease struct{ Keys []Key }
