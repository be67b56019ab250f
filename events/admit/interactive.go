package admit

import (
	"strings"

	"github.com/lockstep/lockstep/events"
)

// ParseInteractive is Parse for a statement that has a connection to itself.
func ParseInteractive(sql string) (*Statement, error) { return Parse(sql) }

// Text is the statement with its ? marks.
func (s *Statement) Text() string { return strings.Join(s.parts, "?") }

// TableNames lists the tables and views that the text names.
func (s *Statement) TableNames() []string {
	names := make([]string, len(s.Tables))
	for i, table := range s.Tables {
		names[i] = table.Name
	}
	return names
}

// MaxInteractiveBytes bounds a statement from the gateway.
const MaxInteractiveBytes = 64 << 20

// LiftInteractive is Lift for ParseInteractive.
func LiftInteractive(sql string, args []events.Value) (*Statement, []events.Value, error) {
	return Lift(&events.Statement{SQL: sql, Args: args})
}
