package config

import (
	"slices"
	"strings"
)

// isolationLevels are spelled as MySQL's transaction_isolation has them.
var isolationLevels = []string{"SERIALIZABLE", "REPEATABLE-READ", "READ-COMMITTED", "READ-UNCOMMITTED"}

const isolationHint = "must be serializable, repeatable-read, read-committed or read-uncommitted"

var toHyphens = strings.NewReplacer(" ", "-", "_", "-")

// isolationLevel gives MySQL's spelling of a level. Empty text stays empty.
func isolationLevel(text string) (level string, ok bool) {
	level = toHyphens.Replace(strings.ToUpper(text))
	return level, level == "" || slices.Contains(isolationLevels, level)
}
