package catalog

import (
	"errors"
	"slices"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
)

// Pins is Pin for a transaction whose statements come one at a time.
type Pins struct{ pinning }

// Pins starts with nothing held. aside is a connection outside the transaction,
// whose own view of information_schema may be older than its locks.
func (c *Catalog) Pins(q Querier, armed *Tripwires, aside Querier) *Pins {
	return &Pins{pinning{Catalog: c, q: q, armed: armed, aside: aside, held: map[key]*object{}}}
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
	return view.verdicts[st].admission(args), nil
}

// Guard is what makes a guess true. Its statements lock what the transaction
// lacks, and fail if any of that has changed, so a batch can go on to the user's.
type Guard struct {
	SQL     []string
	pins    *Pins
	objects []*object
}

// Guess is Admit without the round trip, for a statement that the connection is
// ready for and that was last found fit for any transaction. It gives no guard for others.
func (p *Pins) Guess(st *admit.Statement, args []events.Value) (Admission, *Guard) {
	v := p.cachedVerdict(st)
	if v == nil {
		return Admission{}, nil
	}
	a, g := v.admission(args), &Guard{pins: p}
	for _, o := range v.uses {
		switch held := p.held[o.key]; {
		case held == o || slices.Contains(g.objects, o):
		case held != nil || o.tripwire == "" || o.locks != nil:
			return a, nil
		default:
			g.objects = append(g.objects, o)
		}
	}
	g.objects = unvouched(g.objects)
	if a.Refusal != nil || a.Unrepeatable != nil || slices.ContainsFunc(g.objects, p.armed.lacks) {
		return a, nil
	}
	slices.SortFunc(g.objects, func(a, b *object) int { return a.compare(b.key) })
	for _, o := range g.objects {
		g.SQL = append(g.SQL, o.trip())
	}
	return a, g
}

// ErrTripped means that a guess did not hold. The transaction is sound, and Admit gives the verdict.
var ErrTripped = errors.New("a definition has changed")

// Passed notes that all of the guard's statements have.
func (g *Guard) Passed() {
	for _, o := range g.objects {
		g.pins.hold(o)
	}
}

// Failed explains the error of one of the guard's statements. Unless it gives
// ErrTripped, the transaction is of no use.
func (*Guard) Failed(err error) error {
	if fatal(err) == nil {
		return ErrTripped
	}
	return err
}

func (v *verdict) admission(args []events.Value) Admission {
	a := Admission{Tables: v.tables(), Irreversible: v.irreversible}
	if a.Traits, a.Refusal = v.bind(args); !errors.Is(a.Refusal, errUnrepeatable) {
		return a
	}
	if a.Unrepeatable, a.Refusal = a.Refusal, nil; v.lax != nil {
		a.Traits, a.Refusal = v.lax.bind(args)
	} else {
		a.Traits, a.GeneratesID = v.traits, true // its arguments were at fault
	}
	return a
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
