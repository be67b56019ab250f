package events

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"time"
)

var errBadID = fmt.Errorf("id must be 1 to %d characters of [A-Za-z0-9_:-]", MaxIDLength)

// DecodeIntent reads an intent and checks everything about it that needs no
// shard and no SQL parser. With an Error, the Intent holds only the message's
// id, if it has a valid one. Nothing returned aliases data.
func DecodeIntent(data []byte) (Intent, *Error) {
	in, err := DecodeDraft(data)
	if err == nil && in.ID == "" {
		return Intent{}, refusal(fmt.Errorf("the intent has no id: %w", errBadID))
	}
	return in, err
}

// DecodeDraft is DecodeIntent for an intent that may still lack its id.
func DecodeDraft(data []byte) (Intent, *Error) {
	var in Intent
	if err := in.decode(data); err != nil {
		return Intent{ID: FindID(data)}, refusal(err)
	}
	return in, nil
}

// FindID gives a request's id without decoding the rest, or "" if it has no valid one.
func FindID(data []byte) string { return findString(data, "id") }

// DecodeStatusRequest reads a status request. With an Error, the request
// holds the message's id if it has a valid one.
func DecodeStatusRequest(data []byte) (StatusRequest, *Error) {
	r := newJSONReader(data)
	defer r.release()
	var id string
	err := r.object("a status request", func(name []byte) (err error) {
		if string(name) != "id" {
			return fmt.Errorf("unknown field %.64q: a status request has only an id", name)
		}
		id, err = r.id()
		return err
	})
	if err == nil {
		err = r.end()
	}
	if err == nil && id == "" {
		err = errBadID
	}
	if err != nil {
		return StatusRequest{ID: FindID(data)}, refusal(err)
	}
	return StatusRequest{ID: id}, nil
}

func (in *Intent) decode(data []byte) error {
	if len(data) > MaxIntentBytes {
		return errIntentSize()
	}
	r := newJSONReader(data)
	defer r.release()
	if err := r.object("an intent", func(name []byte) error { return r.intentField(in, name) }); err != nil {
		return err
	}
	if len(in.Statements) == 0 {
		return errors.New("the intent has no statements")
	}
	return r.end()
}

func errIntentSize() *Error {
	return &Error{Code: CodeTooLarge, Message: fmt.Sprintf("the intent is larger than %d KiB: split it", MaxIntentBytes>>10)}
}

func (r *jsonReader) intentField(in *Intent, name []byte) (err error) {
	switch string(name) {
	case "id":
		in.ID, err = r.id()
	case "statements":
		in.Statements = make([]Statement, 0, 2)
		err = r.array("statements", func() error { return r.appendStatement(in) })
	case "mode":
		in.Mode, err = r.mode()
	case "not_after":
		in.NotAfter, err = r.notAfter()
	case "publish":
		err = r.array("publish", func() error { return r.appendPublication(in) })
	default:
		err = unknownField(name, "id, statements, publish, mode and not_after")
	}
	return err
}

func (r *jsonReader) id() (string, error) {
	if r.null() {
		return "", nil
	}
	id, err := r.text("id")
	if err == nil && !ValidID(id) {
		err = fmt.Errorf("%w, not %.140q", errBadID, id)
	}
	return id, err
}

func (r *jsonReader) mode() (Mode, error) {
	mode, err := r.text("mode")
	switch Mode(mode) {
	case "", ModeTwoPhase, ModeOnePhase:
		return Mode(mode), err
	default:
		return "", fmt.Errorf("unknown mode %.40q: use twopc or onephase", mode)
	}
}

func (r *jsonReader) notAfter() (time.Time, error) {
	var t time.Time
	if r.null() {
		return t, nil
	}
	text, err := r.text("not_after")
	if err != nil {
		return t, err
	}
	// RFC 3339 allows a lower-case t and z. The zero time would pass for no deadline.
	if t.UnmarshalText([]byte(strings.ToUpper(text))) != nil || t.IsZero() {
		return t, fmt.Errorf("not_after must be an RFC 3339 time such as 2030-01-31T12:00:00Z, not %.40q", text)
	}
	return t, nil
}

func (r *jsonReader) appendStatement(in *Intent) error {
	index := len(in.Statements)
	if index == MaxStatements {
		return &Error{Code: CodeTooLarge, Message: fmt.Sprintf("the intent has more than %d statements: split it", MaxStatements)}
	}
	source := r.rest()
	var s Statement
	err := r.object("a statement", func(name []byte) error { return r.statementField(&s, name) })
	switch {
	case err != nil:
	case s.Shard == "":
		err = errors.New("shard is missing or empty")
	case strings.TrimSpace(s.SQL) == "":
		err = errors.New("sql is missing or empty")
	default:
		in.Statements = append(in.Statements, s)
		return nil
	}
	return statementRefusal(index, findString(bytes.TrimLeft(source, ", \t\r\n"), "shard"), err)
}

func statementRefusal(index int, shard string, err error) *Error {
	refused := refusal(err)
	refused.Statement, refused.Shard = &index, shard
	refused.Message = fmt.Sprintf("statement %d: %s", index, refused.Message)
	return refused
}

func (r *jsonReader) statementField(s *Statement, name []byte) (err error) {
	switch string(name) {
	case "shard":
		s.Shard, err = r.text("shard")
	case "sql":
		s.SQL, err = r.text("sql")
	case "args":
		s.Args, err = r.values("args")
	case "expect_rows":
		if !r.null() {
			s.ExpectRows = new(uint64)
			*s.ExpectRows, err = r.count("expect_rows")
		}
	default:
		err = unknownField(name, "shard, sql, args and expect_rows")
	}
	return err
}
