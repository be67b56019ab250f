package events

import (
	"encoding/hex"
	"time"
)

// Limits on an interactive transaction.
const (
	// MaxRedoBytes bounds the statements that write on one shard, if the transaction is logged.
	MaxRedoBytes = 128 << 20
	// MaxFrameBytes bounds the data of one Frame or Answer.
	MaxFrameBytes = 512 << 10
	// LeaseInterval is how often a gateway names its open transactions, and
	// LeaseTime how long a participant keeps one that is not named.
	LeaseInterval = 500 * time.Millisecond
	LeaseTime     = 3 * time.Second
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
	// Data is a piece of an encoded Call.
	Data string
}

// Op is what a Frame asks for.
type Op uint8

// The ops.
const (
	// OpPart brings a piece of a call, and OpCall its last.
	OpPart Op = iota + 1
	OpCall
	// OpPull asks for more of a call's result.
	OpPull
	// OpPoll asks about frame Seq. It is answered only if that one never will be.
	OpPoll
	// OpEnd rolls back, whatever is running. Seq does not matter.
	OpEnd
)

// Isolation is how an interactive transaction reads.
type Isolation uint8

// The isolations. Writes lock alike in all of them.
const (
	Serializable Isolation = iota
	// RepeatableRead reads each shard without locks, as it was at the first read there.
	RepeatableRead
	// ReadUncommitted also sees one-phase commits that may yet be undone.
	ReadUncommitted
	// SnapshotRead uses the view that a Snapshot event opened, and cannot write.
	SnapshotRead
)

// Call is one thing for a transaction to do on a shard.
type Call struct {
	Kind CallKind
	// Began, in microseconds since 1970, and Isolation describe the transaction.
	Began     int64
	Isolation Isolation
	// Logged says that the transaction will commit through the log.
	Logged bool
	// Final says that it has no other call, and commits if this one passes.
	Final bool
	// Savepoint is the latest that the transaction has set; they count from 1.
	// For CallRollbackTo it is the one to go back to.
	Savepoint int
	// After is the last message of the log that the gateway has heard of. A direct commit follows it.
	After uint64
	// Binary asks for rows as prepared statements give them.
	Binary bool
	// Tables has, for CallDDL, the tables that it changes.
	Tables []string
	Query
}

// CallKind is the type of a Call.
type CallKind uint8

// The kinds of call. CallDescribe, CallInspect and CallDDL stand outside any
// transaction, and the shard takes their SQL on trust.
const (
	CallStatement CallKind = iota + 1
	CallRollbackTo
	// CallCommit commits directly, without the log.
	CallCommit
	// CallDescribe gives the columns that a statement would give, and runs nothing.
	CallDescribe
	// CallInspect runs a statement that only reads, such as SHOW TABLES.
	CallInspect
	// CallDDL runs a statement once no open transaction has touched its tables.
	CallDDL
)

// Query is a statement, with all of its connection's state that it may depend on.
type Query struct {
	SQL      string
	Args     []Value
	Settings []Setting
	// Clock is what NOW() gives, in microseconds since 1970, and Seed determines RAND().
	Clock        int64
	Seed         uint64
	LastInsertID uint64
}

// Setting is a session variable. Value is an SQL literal.
type Setting struct{ Name, Value string }

// Step is a statement that wrote, as the redo log has it.
type Step struct {
	Query
	Counts
	// Generated says that the server drew InsertID.
	Generated bool
}

// Counts is what a statement did to rows.
type Counts struct {
	// Matched differs from Affected for an UPDATE that left rows as they were.
	Affected, Matched uint64
	InsertID          uint64
}

// Answer is the reply to a Frame.
type Answer struct {
	Seq int
	// Data is a piece of the result: MySQL packets, each after its length as a
	// varint. The first Columns of them define columns, and the rest are rows.
	Columns int
	Data    string
	// More asks for the next frame, and Done is set once the call has ended.
	// With neither, the shard has no such transaction, or has lost its place in it.
	More bool
	Done *Done
}

// Done is how a call ended.
type Done struct {
	Counts
	// Info is the server's summary, such as "Rows matched: 1  Changed: 1  Warnings: 0".
	Info string
	// LastInsertID is what LAST_INSERT_ID() gives from now on.
	LastInsertID uint64
	Warnings     []Condition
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

// Lease names the transactions that a gateway has open.
type Lease struct{ Keys []Key }
