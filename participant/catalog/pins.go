package catalog

import (
	"errors"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
)

// Pins is Pin for a transaction whose statements come one at a time.
type Pins struct{ pinning }

// Pins starts with nothing held. aside is a connection outside the transaction,
// whose own view of information_schema may be older than its locks.
func (c *Catalog) Pins(q, aside Querier) *Pins {
	return &Pins{pinning{Catalog: c, q: q, aside: aside, held: map[key]*object{}}}
}

// Admission is the verdict on a statement of an interactive transaction.
type Admission struct {
	Traits
	// Refusal is set if the statement may not run at all, and Unrepeatable if it
	// may run only in a transaction that is never replayed.
	Refusal, Unrepeatable error
	// Tables has all that it can reach.
	Tables []string
	// Irreversible says why the binlog could not undo it, if so.
	Irreversible string
}

// Admit pins what a statement needs and the transaction lacks, and judges it.
func (p *Pins) Admit(st *admit.Statement, args []events.Value) (Admission, error) {
	view, err := p.pin("", []*admit.Statement{st})
	if err != nil {
		return Admission{}, err
	}
	v := view.verdicts[st]
	a := Admission{Tables: v.tables(), Irreversible: v.irreversible}
	if a.Traits, a.Refusal = v.bind(args); !errors.Is(a.Refusal, errUnrepeatable) {
		return a, nil
	}
	if a.Unrepeatable, a.Refusal = a.Refusal, nil; v.lax != nil {
		a.Traits, a.Refusal = v.lax.bind(args)
	} else {
		a.Traits, a.GeneratesID = v.traits, true // its arguments were at fault
	}
	return a, nil
}

// Tables lists all that a statement that was passed to Pin can reach.
func (v *View) Tables(st *admit.Statement) []string { return v.verdicts[st].tables() }

func (v *verdict) tables() (names []string) {
	for _, o := range v.uses {
		if o.kind == kindRelation {
			names = append(names, o.name)
		}
	}
	return names
}
