package sqltext

import "strings"

// ReadOnlyServer is a condition that holds on a server that takes no writes.
// A reader that shares its writer's storage, as on Aurora, sets only innodb_read_only.
const ReadOnlyServer = "(CONCAT(@@read_only) NOT IN ('0', 'OFF') OR @@innodb_read_only)"

// NameCase says whether a server tells the names of schemas, tables and aliases apart by their case.
type NameCase bool

// The cases. IgnoresCase is lower_case_table_names of 1 or 2, which differ only in how names are stored.
const (
	HeedsCase   NameCase = false
	IgnoresCase NameCase = true
)

// NameCaseOf reads the value of lower_case_table_names.
func NameCaseOf(setting string) NameCase { return setting != "0" }

// Fold gives the one spelling of all names that the server takes for the same.
func (c NameCase) Fold(name string) string {
	if c == IgnoresCase {
		return strings.ToLower(name)
	}
	return name
}

// Same reports whether the server takes two names for the same.
func (c NameCase) Same(one, other string) bool { return c.Fold(one) == c.Fold(other) }
