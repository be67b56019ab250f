package lockstep

import (
	"errors"
	"fmt"
)

// ErrClosed is the reason in the PendingError of a call to a closed Client.
var ErrClosed = errors.New("the client is closed")

// AbortedError reports an intent that had no effect, and never will under its id.
type AbortedError struct {
	ID    string
	Cause Cause
}

func (e *AbortedError) Error() string { return describe(e.ID, "was aborted", &e.Cause) }

// RejectedError reports a request that was not run, and used up no id.
type RejectedError struct {
	ID    string
	Cause Cause
}

func (e *RejectedError) Error() string { return describe(e.ID, "was rejected", &e.Cause) }

// FailedError reports an intent that needs an operator. Do not repeat it under another id.
type FailedError struct {
	ID    string
	Cause Cause
}

func (e *FailedError) Error() string { return describe(e.ID, "needs an operator", &e.Cause) }

// PendingError reports that the wait ended with no final answer. The intent
// may yet commit: send it again with this ID, or ask for its status.
type PendingError struct {
	ID string
	// Cause is the last known obstacle.
	Cause Cause
	// Err is why the wait ended: the context's error, or that of a closed connection.
	Err error
}

func (e *PendingError) Error() string {
	return describe(e.ID, fmt.Sprintf("may or may not commit (%v)", e.Err), &e.Cause)
}

func (e *PendingError) Unwrap() error { return e.Err }

func describe(id, fate string, cause *Cause) string {
	return fmt.Sprintf("lockstep: intent %s %s: %v", id, fate, cause)
}

// errorOf is nil for an outcome that is neither aborted, rejected nor failed.
func errorOf(o *Outcome) error {
	var cause Cause
	if o.Error != nil {
		cause = *o.Error
	}
	switch o.State {
	case Aborted:
		return &AbortedError{ID: o.ID, Cause: cause}
	case Rejected:
		return &RejectedError{ID: o.ID, Cause: cause}
	case Failed:
		return &FailedError{ID: o.ID, Cause: cause}
	default:
		return nil
	}
}
