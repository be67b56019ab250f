package doctor

import (
	"fmt"
	"io"
	"strings"
)

// Report has a subject for NATS, and one for each server of each shard.
type Report struct {
	Subjects []Subject `json:"subjects"`
}

// Subject is one thing that was checked.
type Subject struct {
	Name string `json:"name"`
	// Unreachable says why it could not be checked.
	Unreachable string `json:"unreachable,omitempty"`
	// Problems each name their fix.
	Problems []string `json:"problems,omitempty"`
	// Advice has what only some uses need, each with its fix.
	Advice []string `json:"advice,omitempty"`
	Notes  []string `json:"notes,omitempty"`
	// Grants has all that the account needs there, as statements.
	Grants []string `json:"grants,omitempty"`

	primary bool
}

func (s *Subject) add(problems ...error) {
	for _, err := range problems {
		if err != nil {
			s.Problems = append(s.Problems, err.Error())
		}
	}
}

// WriteText writes the findings for people.
func (r *Report) WriteText(w io.Writer) error {
	var text strings.Builder
	for _, s := range r.Subjects {
		switch {
		case s.Unreachable != "":
			fmt.Fprintf(&text, "%s: not checked: %s\n", s.Name, s.Unreachable)
		case len(s.Problems) > 0:
			fmt.Fprintf(&text, "%s: needs fixing\n  - %s\n", s.Name, strings.Join(s.Problems, "\n  - "))
		default:
			fmt.Fprintf(&text, "%s: ok\n", s.Name)
		}
		for _, advice := range s.Advice {
			fmt.Fprintf(&text, "  advice: %s\n", advice)
		}
		for _, note := range s.Notes {
			fmt.Fprintf(&text, "  (%s)\n", note)
		}
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// WriteGrants writes each server's grants as SQL.
func (r *Report) WriteGrants(w io.Writer) error {
	var text strings.Builder
	for _, s := range r.Subjects {
		if len(s.Grants) == 0 {
			continue
		}
		if fmt.Fprintf(&text, "-- %s\n", s.Name); s.Unreachable != "" {
			text.WriteString("-- It did not let the account in, so these are for MySQL. On MariaDB, run the first three and print again.\n")
		}
		for _, statement := range s.Grants {
			if strings.HasPrefix(statement, "SET ") {
				text.WriteString("-- Optional, and passed over if you may not grant it, as on some managed services.\n")
			}
			text.WriteString(statement + ";\n")
		}
	}
	_, err := io.WriteString(w, text.String())
	return err
}
