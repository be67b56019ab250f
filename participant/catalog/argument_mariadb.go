package catalog

import (
	"errors"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
)

var (
	errNoNumber = errors.New("stands among numbers, but spells none that a DECIMAL can hold, so MariaDB would round " +
		"the others or make them text; pass a number, or write CAST(? AS CHAR) if text is meant")
	errUntyped = errors.New("is a string that spells a number, beside a value whose type Lockstep cannot tell, so " +
		"MariaDB might round it; pass a number, or write CAST(? AS DECIMAL(65,30)), or CAST(? AS CHAR) if text is meant")
)

// converted gives the value whose literal MariaDB takes as MySQL takes the argument, or says why there is none.
func (s slot) converted(arg events.Value) (events.Value, error) {
	if s.use == 0 || arg.Kind != events.KindString && arg.Kind != events.KindBytes {
		return withoutBool(arg), nil
	}
	number, isNumber := admit.ReadNumber(arg.Text)
	wantsNumber := s.use == admit.Computed || s.family.isNumeric()
	switch {
	case wantsNumber && isNumber && !admit.IsTooLong(number):
		return number, nil
	case s.use == admit.Assigned || s.use == admit.Compared:
		return arg, nil // where a string meets only one value, MariaDB converts it exactly
	case wantsNumber && (isNumber || s.use != admit.Listed):
		return arg, errNoNumber
	case isNumber && s.family == unknown:
		return arg, errUntyped
	}
	return arg, nil
}
