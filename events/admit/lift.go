package admit

import (
	"github.com/lockstep/lockstep/events"
)

// Lift is Parse for a statement that is to run, and gives the arguments to run
// it with. A Point with its values inline has them lifted out as arguments, so
// that texts which differ only in values share one Statement.
func Lift(s *events.Statement) (*Statement, []events.Value, error) {
	if st := recent.get(s.SQL); st != nil {
		return st, s.Args, nil
	}
	if len(s.Args) == 0 {
		if sql, args := liftLiterals(s.SQL); len(args) > 0 {
			if st, err := Parse(sql); err == nil && st.Point != nil && st.Params == len(args) {
				return st, args, nil
			}
		}
	}
	st, err := Parse(s.SQL)
	return st, s.Args, err
}

// liftLiterals puts ? marks in place of the literals that follow an operator.
// After a word, a literal may be part of something else, as in DATE '2026-01-02'.
func liftLiterals(sql string) (string, []events.Value) {
	ts, err := new(lexer).split(sql)
	if err != nil || len(ts) > maxPointTokens {
		return "", nil
	}
	text, args := make([]byte, 0, 256), make([]events.Value, 0, 4)
	for i := 0; i < len(ts); i++ {
		t, before := ts[i], ts.at(i-1)
		if t.spaced || t.is("-") && before.is("-") {
			text = append(text, ' ')
		}
		value, plain := literal(t)
		if t.is("-") && before.is("(", ",", "=") && ts.at(i+1).kind == tokenNumber {
			if value, plain = literal(ts[i+1]); plain {
				value.Text, i = "-"+value.Text, i+1
			}
		}
		if plain && before.is("(", ",", "=", "<", ">", "+", "-", "*") {
			t.text, args = "?", append(args, value)
		}
		text = append(text, t.text...)
	}
	return string(text), args
}
