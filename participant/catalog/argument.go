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
		var err error
		if !ok {
			value, err = s.converted(args[i])
		}
		if err != nil {
			message := fmt.Sprintf("argument %d %v", i, err)
			return Binding{Args: args}, &events.Error{Code: events.CodeInvalid, Message: message}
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
// An insert_id is not known yet, so no rule may tell one positive BIGINT from another.
func (s slot) literal(arg events.Value) (events.Value, bool) {
	switch {
	case !s.plain || s.use == admit.Computed && s.family != exact:
		return arg, false
	case s.use == admit.Counted:
		return arg, s.fits(arg.Text)
	case arg.IsNull():
		return arg, s.family != unknown
	case s.use == admit.Listed && s.integer && !s.fits(arg.Text):
		return arg, false // in a list of mixed types, the server may round a literal to the column's range
	case s.use == admit.Computed && !s.keepsSign(arg):
		return arg, false
	case arg.Kind == events.KindNumber && admit.IsTooFine(arg):
		return arg, false // a sum keeps such places of a literal, and not of a parameter
	case arg.Kind == events.KindNumber || arg.Kind == events.KindBool:
		return withoutBool(arg), s.family.isNumeric() || s.family.isString()
	case arg.Kind == events.KindBytes:
		return arg, s.family == binary
	case s.family == exact:
		number := events.Value{Kind: events.KindNumber, Text: arg.Text}
		return number, admit.IsPlainNumber(arg.Text)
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

// keepsSign reports whether a parameter would be signed or unsigned as its literal is,
// which decides where arithmetic overflows.
func (s slot) keepsSign(arg events.Value) bool {
	if arg.Kind == events.KindString {
		return strings.Contains(arg.Text, ".") || s.fits(arg.Text)
	}
	return !admit.IsUnsignedLiteral(arg)
}

// fits reports whether text spells a BIGINT whose sign the columns can have.
func (s slot) fits(text string) bool {
	n, err := strconv.ParseInt(text, 10, 64)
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
	isPlain := err == nil && len(text) <= len(longest) && !strings.Contains(text, ",")
	return isPlain && 1970 < at.Year() && at.Year() < 2038
}
