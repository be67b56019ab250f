package admit

import "strings"

// Mask gives SQL with ? for each literal, and without its comments. It fails on
// text in which it cannot tell where they are.
func Mask(sql string) (string, error) {
	all, err := new(lexer).split(sql)
	var masked strings.Builder
	for i, t := range all {
		if t.spaced && i > 0 {
			masked.WriteByte(' ')
		}
		if t.kind == tokenString || t.kind == tokenNumber {
			t.text = "?"
		}
		masked.WriteString(t.text)
	}
	return masked.String(), err
}
