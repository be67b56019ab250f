package events

import "slices"

// State says how far an intent got.
type State string

// The states of an outcome.
const (
	StateCommitted State = "committed" // final
	StateAborted   State = "aborted"   // final, no effect
	StateRejected  State = "rejected"  // this request was not run, and used up no id
	StatePending   State = "pending"   // no final answer yet
	StateFailed    State = "failed"    // needs an operator
	StateUnknown   State = "unknown"   // status only: no shard knows the id
)

// Code names the cause of an outcome that is not committed.
type Code string

// The codes of an Error.
const (
	CodeExpectRows     Code = "expect_rows"
	CodeSQL            Code = "sql"
	CodeTimeout        Code = "timeout"
	CodeExpired        Code = "expired"
	CodeTooLarge       Code = "too_large"
	CodeInvalid        Code = "invalid"
	CodeIDReused       Code = "id_reused"
	CodeUnavailable    Code = "unavailable"
	CodeOverloaded     Code = "overloaded"
	CodeReplayMismatch Code = "replay_mismatch"
	CodeUndoConflict   Code = "undo_conflict"
	CodeDataLost       Code = "data_lost"
)

// Outcome is the answer to an intent or to a status request.
type Outcome struct {
	ID    string `json:"id"`
	State State  `json:"state"`
	// Results has one entry a statement, for a commit that the log still holds.
	Results []Result `json:"results,omitempty"`
	Error   *Error   `json:"error,omitzero"`
}

// Result is what one statement did.
type Result struct {
	// RowsAffected is the count that ExpectRows is compared with.
	RowsAffected uint64 `json:"rows_affected"`
	LastInsertID uint64 `json:"last_insert_id,omitzero"`
	// Columns and Rows are not nil for a SELECT, even one that found nothing.
	Columns []string  `json:"columns,omitzero"`
	Rows    [][]Value `json:"rows,omitzero"`
}

// Error is the cause of an outcome that is not committed.
type Error struct {
	Code  Code   `json:"code"`
	Shard string `json:"shard,omitempty"`
	// Statement is the index of the statement at fault, if one is.
	Statement  *int   `json:"statement,omitzero"`
	MySQLErrno uint16 `json:"mysql_errno,omitzero"`
	Message    string `json:"message"`
	// FirstState is, for CodeIDReused, the state of the intent that has the id.
	FirstState State `json:"first_state,omitempty" format:"-"`
}

func (e *Error) Error() string { return string(e.Code) + ": " + e.Message }

// WithoutRows returns the outcome with no columns or rows in its results.
// The original is left as it is.
func (o Outcome) WithoutRows() Outcome {
	if !slices.ContainsFunc(o.Results, func(r Result) bool { return r.Columns != nil || r.Rows != nil }) {
		return o
	}
	o.Results = slices.Clone(o.Results)
	for i := range o.Results {
		o.Results[i].Columns, o.Results[i].Rows = nil, nil
	}
	return o
}
