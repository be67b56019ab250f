package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/internal/sqltext"
)

// textModes change how text is read or definitions are shown, or imply modes that do.
var textModes = []string{
	"ANSI_QUOTES", "NO_BACKSLASH_ESCAPES", "PIPES_AS_CONCAT", "IGNORE_SPACE", "HIGH_NOT_PRECEDENCE",
	"EMPTY_STRING_IS_NULL", "NO_KEY_OPTIONS", "NO_TABLE_OPTIONS", "NO_FIELD_OPTIONS",
	"ANSI", "DB2", "MAXDB", "MSSQL", "MYSQL323", "MYSQL40", "ORACLE", "POSTGRESQL",
}

// SessionSQLMode gives the sql_mode for Lockstep's connections: the server's,
// without the modes that change how text is read.
func SessionSQLMode(serverMode string) string {
	kept := slices.DeleteFunc(splitMode(serverMode), func(mode string) bool { return slices.Contains(textModes, mode) })
	return strings.Join(kept, ",")
}

// ClientSQLMode gives the sql_mode for a client that has set none: the server's, but
// in MySQL's dialect, and with the quoting that the gateway has read the text by.
func ClientSQLMode(serverMode string, dialect events.Dialect) string {
	kept := slices.DeleteFunc(splitMode(serverMode), func(mode string) bool {
		switch mode {
		case "ANSI", "ANSI_QUOTES":
			return !dialect.ANSIQuotes
		case "NO_BACKSLASH_ESCAPES":
			return !dialect.NoBackslashEscapes
		}
		return mode == "" || slices.Contains(sqltext.ForeignModes, mode)
	})
	if dialect.ANSIQuotes && !slices.Contains(kept, "ANSI_QUOTES") {
		kept = append(kept, "ANSI_QUOTES")
	}
	if dialect.NoBackslashEscapes && !slices.Contains(kept, "NO_BACKSLASH_ESCAPES") {
		kept = append(kept, "NO_BACKSLASH_ESCAPES")
	}
	return strings.Join(kept, ",")
}

func splitMode(mode string) []string { return strings.Split(strings.ToUpper(mode), ",") }

// checkSpelling refuses text that the server's own sql_mode would read differently.
func checkSpelling(s admit.Spelling, modes []string) error {
	for _, rule := range []struct {
		used            bool
		mode, what, fix string
	}{
		{s.DoubleQuotes, "ANSI_QUOTES", "double quotes", "use single quotes for strings and backticks for names"},
		{s.Backslash, "NO_BACKSLASH_ESCAPES", "a backslash in a string", "pass the string as an argument"},
		{s.Pipes, "PIPES_AS_CONCAT", "||", "use CONCAT() or OR"},
		{s.EmptyString, "EMPTY_STRING_IS_NULL", "an empty string", "write NULL, or pass the string as an argument"},
		{s.BareNot, "HIGH_NOT_PRECEDENCE", "NOT before an operator", "put parentheses around its operand"},
	} {
		if rule.used && slices.Contains(modes, rule.mode) {
			return fmt.Errorf("the server's sql_mode has %s, which changes the meaning of %s; %s", rule.mode, rule.what, rule.fix)
		}
	}
	return nil
}
