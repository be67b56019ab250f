package admit

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/lockstep/lockstep/events"
)

// Check parses each statement of an intent and checks its arguments. It gives
// the first refusal, or nil.
func Check(in *events.Intent) *events.Error {
	for i := range in.Statements {
		s := &in.Statements[i]
		st, args, err := Lift(s)
		if err == nil {
			err = st.CheckArgs(args)
		}
		if err == nil {
			err = checkInsertIDs(s, in.Statements[:i])
		}
		if err == nil {
			continue
		}
		code := events.CodeInvalid
		if errors.Is(err, ErrTooLarge) {
			code = events.CodeTooLarge
		}
		return &events.Error{Code: code, Shard: s.Shard, Statement: new(i), Message: fmt.Sprintf("statement %d: %v", i, err)}
	}
	return nil
}

func checkInsertIDs(s *events.Statement, earlier []events.Statement) error {
	for arg, index := range s.InsertIDs() {
		if index >= len(earlier) {
			return fmt.Errorf("argument %d is the insert_id of statement %d, which does not come earlier; statements count from 0", arg, index)
		}
		if st, _, _ := Lift(&earlier[index]); st.Verb == Select || st.Verb == Delete {
			return fmt.Errorf("argument %d is the insert_id of statement %d, but a %s generates no id", arg, index, st.Verb)
		}
	}
	return nil
}

// CheckArgs says why args do not fit the statement, if so.
func (s *Statement) CheckArgs(args []events.Value) error {
	if len(args) != s.Params {
		return fmt.Errorf("the SQL has %d ? marks, but there are %d arguments", s.Params, len(args))
	}
	for i, arg := range args {
		if err := checkValue(arg); err != nil {
			return fmt.Errorf("argument %d %w", i, err)
		}
	}
	for _, i := range s.counts {
		if n, _ := parseNumber(args[i].Text); args[i].Kind != events.KindNumber || !n.isCount() {
			return fmt.Errorf("argument %d stands in a LIMIT, and must be a whole number, 0 or more", i)
		}
	}
	return nil
}

func checkValue(v events.Value) error {
	switch v.Kind {
	case events.KindNull, events.KindBytes, events.KindInsertID:
	case events.KindBool:
		if v.Text != "true" && v.Text != "false" {
			return errors.New("is not a boolean")
		}
	case events.KindString:
		if !utf8.ValidString(v.Text) {
			return errors.New(`is not UTF-8; pass it as {"base64": "…"}`)
		}
	case events.KindNumber:
		if n, ok := parseNumber(v.Text); !ok {
			return errors.New("is not a number")
		} else if n.tooLong() {
			return fmt.Errorf("has more than the %d digits that MySQL keeps; pass it as a string", maxPrecision)
		}
	default:
		return errors.New("is of an unknown kind")
	}
	return nil
}
