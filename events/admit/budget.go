package admit

import (
	"fmt"
	"slices"
)

// MaxTokens bounds the memory of a syntax tree, which takes up to 750 bytes a
// token. The rows of an INSERT take a third of that, and count as a third, which
// leaves room for the 65,535 arguments that MySQL allows a prepared statement.
const MaxTokens = 90_000

func checkBudget(ts tokens) error {
	count := len(ts)
	if count > MaxTokens && ts[0].is("INSERT", "REPLACE") && !slices.ContainsFunc(ts, func(t token) bool { return t.is("SELECT") }) {
		thirds := 0
		for _, t := range ts {
			if thirds++; t.kind != tokenNumber && t.kind != tokenString && !t.is("?", ",", "(", ")", "NULL") {
				thirds += 2
			}
		}
		count = thirds / 3
	}
	if count > MaxTokens {
		return fmt.Errorf("%w: it has %d words, values and symbols, and the limit is %d; split it", ErrTooLarge, count, MaxTokens)
	}
	return nil
}
