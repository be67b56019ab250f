package catalog

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
)

// Binding is how to give a statement its arguments.
type Binding struct {
	// Args has the values to send.
	Args []events.Value
	// Prepared says that the server must bind them. Otherwise they are written as literals.
	Prepared bool
}

// Bind has the arguments of a statement that Admit has passed mean what they mean
// in a prepared statement of MySQL 8, or refuses them. It never changes args.
//
// There a parameter has the type of what stands beside it, so "0.1" in
// balance - ? is an exact DECIMAL, where the literal '0.1' would be a DOUBLE.
// Only literals can be fused, and they cost the server less. So a statement gets
// literals if each of its arguments has one that is known to mean the same, and
// otherwise the server prepares it. The rules in literal are narrow on purpose:
// all that a missing one costs is speed. The tests of package round hold them
// against real prepared statements.
//
// MariaDB takes a parameter for a literal, so preparing would not help. There, a
// string becomes a number wherever MySQL would make it one.
func (v *View) Bind(st *admit.Statement, args []events.Value) (Binding, *events.Error) {
	bound, shared := args, true
	for i, s := range v.verdicts[st].slots {
		value, ok := s.literal(args[i])
		if !ok && !v.mariaDB {
			return Binding{Args: args, Prepared: true}, nil
		}
		if !ok {
			var problem string
			if value, problem = s.converted(args[i]); problem != "" {
				return Binding{Args: args}, &events.Error{Code: events.CodeInvalid, Message: fmt.Sprint("argument ", i, " ", problem)}
			}
		}
		if value == args[i] {
			continue
		}
		if shared {
			bound, shared = slices.Clone(args), false
		}
		bound[i] = value
	}
	return Binding{Args: bound}, nil
}

// literal gives a value whose literal means on MySQL what the argument does, if one is known.
// It treats all whole numbers from 0 up alike, since an insert_id is not known yet.
func (s slot) literal(arg events.Value) (events.Value, bool) {
	switch {
	case !s.plain || s.use == admit.Computed && s.family != exact:
		return arg, false
	case s.use == admit.Counted:
		_, err := strconv.ParseInt(arg.Text, 10, 64)
		return arg, err == nil
	case arg.IsNull():
		return arg, s.family != unknown
	case arg.Kind == events.KindNumber || arg.Kind == events.KindBool:
		return withoutBool(arg), s.family.isNumeric() || s.family.isString()
	case arg.Kind == events.KindBytes:
		return arg, s.family == binary
	case s.family == exact:
		return events.Value{Kind: events.KindNumber, Text: arg.Text}, admit.IsPlainNumber(arg.Text) && s.keepsSign(arg.Text)
	}
	return arg, s.takesString(arg.Text)
}

// withoutBool gives a boolean as the number that a driver sends. JSON functions tell that from TRUE.
func withoutBool(arg events.Value) events.Value {
	switch {
	case arg.Kind != events.KindBool:
		return arg
	case arg.Text == "true":
		return events.Value{Kind: events.KindNumber, Text: "1"}
	}
	return events.Value{Kind: events.KindNumber, Text: "0"}
}

// keepsSign reports whether a string would be signed or unsigned as its literal is,
// which decides where arithmetic on integers overflows.
func (s slot) keepsSign(number string) bool {
	if s.use != admit.Computed || strings.Contains(number, ".") {
		return true
	}
	n, err := strconv.ParseInt(number, 10, 64)
	return err == nil && (n >= 0 || !s.unsigned)
}

// takesString reports whether the column treats a string alike as a parameter and as a literal.
// They differ in how they fail: on a character that the column lacks, or a date that is none.
func (s slot) takesString(text string) bool {
	switch s.family {
	case unicode, binary:
		return true
	case basic:
		return !strings.ContainsFunc(text, func(r rune) bool { return utf8.RuneLen(r) > 3 })
	case ascii:
		return isASCII(text)
	case dated:
		return s.use == admit.Assigned && isASCII(text) || isDate(text)
	case spelled:
		return s.use == admit.Assigned
	default:
		return false
	}
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

// isDate reports whether text is a date, with a time or without, that fits every type of date in any time zone.
func isDate(text string) bool {
	const longest = "2006-01-02 15:04:05.000000"
	layout := time.DateTime
	if len(text) == len(time.DateOnly) {
		layout = time.DateOnly
	}
	at, err := time.Parse(layout, text)
	return err == nil && len(text) <= len(longest) && !strings.Contains(text, ",") && 1970 < at.Year() && at.Year() < 2038
}

// converted gives the value to write for MariaDB, or says why there is none.
func (s slot) converted(arg events.Value) (value events.Value, problem string) {
	if s.use == 0 || arg.Kind != events.KindString && arg.Kind != events.KindBytes {
		return withoutBool(arg), ""
	}
	number, isNumber := admit.ReadNumber(arg.Text)
	wantsNumber := s.use == admit.Computed || s.family.isNumeric()
	// Where a string meets one value only, MariaDB converts it exactly by itself.
	isSafe := s.use == admit.Assigned || s.use == admit.Compared
	switch {
	case wantsNumber && isNumber && !admit.IsTooLong(number):
		return number, ""
	case isSafe:
		return arg, ""
	case wantsNumber && (isNumber || s.use != admit.Listed):
		return arg, "stands among numbers, but no DECIMAL can hold it, so MariaDB would round them or make them text; " +
			"pass a number, or write CAST(? AS CHAR) if text is meant"
	case isNumber && s.family == unknown:
		return arg, "is a string of digits beside a value whose type Lockstep cannot tell, and MariaDB would not compute " +
			"with it exactly; pass a number, or write CAST(? AS DECIMAL(65,30)), or CAST(? AS CHAR) if text is meant"
	}
	return arg, ""
}
