package catalog

import (
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/sqltext"
)

var grantLine = regexp.MustCompile("^(GRANT|REVOKE) (.*?) ON (\\*|`(?:[^`]|``)+`|[^`. ]+)\\.(\\*|`(?:[^`]|``)+`|[^`. ]+) (?:TO|FROM) ")

// Grants is what SHOW GRANTS says of an account, with its active roles.
type Grants struct {
	Rows     [][]events.Value
	NameCase sqltext.NameCase
}

// Give reports whether the account has a privilege on a table.
// With no table it must be on the schema, and with no schema on everything.
func (g Grants) Give(privilege, schema, table string) bool {
	fold := g.NameCase.Fold
	schema, table = fold(schema), fold(table)
	var global, revoked, direct bool
	// Of several grants whose patterns match a schema, the server heeds one, and prefers an exact name.
	var exact, patterns []bool
	for _, row := range g.Rows {
		m := grantLine.FindStringSubmatch(row[0].Text)
		if m == nil {
			continue
		}
		privileges := strings.Split(strings.ReplaceAll(m[2], ", ", ","), ",")
		on, onTable := fold(unquote(m[3])), fold(unquote(m[4]))
		has := slices.Contains(privileges, privilege) || slices.Contains(privileges, "ALL PRIVILEGES")
		switch {
		case m[1] == "REVOKE":
			revoked = revoked || has && on == schema
		case m[3] == "*":
			global = global || has
		case schema == "":
		case m[4] != "*":
			direct = direct || has && on == schema && onTable == table
		case on == schema || strings.ReplaceAll(on, `\`, "") == schema:
			exact = append(exact, has)
		case like(on).MatchString(schema):
			patterns = append(patterns, has)
		}
	}
	return global && !revoked || direct || slices.Contains(exact, true) ||
		len(exact) == 0 && len(patterns) > 0 && !slices.Contains(patterns, false)
}

var wildcards = strings.NewReplacer(`\\_`, "_", `\\%`, "%", "_", ".", "%", ".*")

func like(pattern string) *regexp.Regexp {
	return regexp.MustCompile("^" + wildcards.Replace(regexp.QuoteMeta(pattern)) + "$")
}
