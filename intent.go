package lockstep

import (
	"strconv"

	"github.com/lockstep/lockstep/events"
)

type (
	// Intent is a whole transaction in one message.
	Intent = events.Intent
	// Statement is one SQL statement on one shard.
	Statement = events.Statement
	// Value is a statement's argument or a cell of a row.
	Value = events.Value
	// Outcome is the answer to an intent.
	Outcome = events.Outcome
	// Result is what one statement did.
	Result = events.Result
	// State says how far an intent got.
	State = events.State
	// Cause says why an intent is not committed; package events lists its codes.
	Cause = events.Error
)

// The states of an outcome.
const (
	Committed = events.StateCommitted
	Aborted   = events.StateAborted
	Rejected  = events.StateRejected
	Pending   = events.StatePending
	Failed    = events.StateFailed
	Unknown   = events.StateUnknown
)

// Message is what an intent publishes if it commits. Its Data is JSON text.
type Message = events.Publication

// NewIntent makes an intent. With an empty id, sending it makes one.
func NewIntent(id string, statements ...Statement) Intent {
	return Intent{ID: id, Statements: statements}
}

// SQL makes a statement, with one argument for each ? in it.
func SQL(shard, sql string, args ...Value) Statement {
	return Statement{Shard: shard, SQL: sql, Args: args}
}

// Int makes an argument of an integer of any type.
func Int[T ~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64](n T) Value {
	if n < 0 {
		return Decimal(strconv.FormatInt(int64(n), 10))
	}
	return Decimal(strconv.FormatUint(uint64(n), 10))
}

// Decimal makes an argument of a number such as "-12.50", exactly as written.
// An intent with one that is not a JSON number is rejected.
func Decimal(number string) Value { return Value{Kind: events.KindNumber, Text: number} }

// String makes an argument of UTF-8 text.
func String(text string) Value { return Value{Kind: events.KindString, Text: text} }

// Bytes makes an argument of binary data. Nil is empty, not NULL.
func Bytes(data []byte) Value { return Value{Kind: events.KindBytes, Text: string(data)} }

// Bool makes an argument of a boolean.
func Bool(b bool) Value { return Value{Kind: events.KindBool, Text: strconv.FormatBool(b)} }

// InsertID makes an argument of the id that an earlier statement of the intent
// generates, on whatever shard. Statements count from 0.
func InsertID(statement int) Value {
	return Value{Kind: events.KindInsertID, Text: strconv.Itoa(statement)}
}

// Null makes a NULL argument.
func Null() Value { return Value{} }
